"""The model that a run's settings choose for embedding text, and what it says of intents."""

from collections.abc import Mapping, Sequence

import numpy as np

from unrut.core.config import InstrumentConfig
from unrut.metrics.embedding import Encoder
from unrut.metrics.local_encoder import LocalEncoder
from unrut.models.embeddings import HostedEncoder, Purse

_PARAPHRASE = 0.85


def encoder_for(settings: InstrumentConfig, purse: Purse | None = None) -> Encoder:
    model = settings.embedder
    if model is None:
        return LocalEncoder()
    return LocalEncoder(model.local) if model.local else HostedEncoder(model, purse)


def near_duplicates(briefs: Mapping[str, str], earlier: Sequence[str], encoder: Encoder) -> list[str]:
    """The names of the briefs that only reword one before them, or one of the `earlier` ones."""
    vectors = encoder.encode([*earlier, *briefs.values()])
    kept, repeats = list(range(len(earlier))), []
    for row, name in enumerate(briefs, start=len(earlier)):
        if np.any(vectors[kept] @ vectors[row] >= _PARAPHRASE):
            repeats.append(name)
        else:
            kept.append(row)
    return repeats
