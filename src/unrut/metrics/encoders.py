"""The language models that embed text, local or hosted. torch is loaded only with a local one."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import numpy as np

from unrut.core.config import InstrumentConfig
from unrut.core.errors import ConfigError
from unrut.core.task import Task
from unrut.metrics.similarity import Floats
from unrut.models.embeddings import Budget, HostedEncoder

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_PARAPHRASE = 0.85
_WORD = re.compile(r"\w+")
_STEM = 6
_FILLERS = frozenset("a an the and then of to in on by with it its is are that this use using".split())  # noqa: SIM905


class Encoder(Protocol):
    """A model that embeds the meaning of text."""

    def split(self, text: str) -> list[str]:
        """One or more pieces that together are the text, each short enough to be read whole."""

    def encode(self, texts: Sequence[str]) -> Floats:
        """A row of length 1 for each text. A call may be a paid request, so make few."""


class LocalEncoder:
    def __init__(self, name: str = _DEFAULT) -> None:
        self._model = _load(name)

    def split(self, text: str) -> list[str]:
        tokenizer = self._model.tokenizer
        room = (self._model.max_seq_length or 128) - tokenizer.num_special_tokens_to_add()
        spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
        if len(spans) <= room:
            return [text]
        return [text[part[0, 0] : part[-1, 1]] for part in np.array_split(np.array(spans), -(-len(spans) // room))]

    def encode(self, texts: Sequence[str]) -> Floats:
        vectors = self._model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)


@lru_cache(maxsize=1)
def _load(name: str) -> "SentenceTransformer":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()  # type: ignore[no-untyped-call]
        model: SentenceTransformer
        try:
            model = SentenceTransformer(name, local_files_only=True)
        except (OSError, ValueError):
            model = SentenceTransformer(name)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f'The embedder "{name}", which compares prose, cannot be loaded: {reason}\n'
            f"It is downloaded once. Run again with access to Hugging Face, or copy it into the cache under HF_HOME."
        ) from None
    return model


def encoder_for(settings: InstrumentConfig, budget: Budget | None = None) -> Encoder:
    model = settings.embedder
    if model is None:
        return LocalEncoder()
    return LocalEncoder(model.local) if model.local else HostedEncoder(model, budget)


def near_duplicates(
    briefs: Mapping[str, str],
    earlier: Sequence[str],
    task: Task,
    settings: InstrumentConfig,
    budget: Budget | None = None,
) -> list[str]:
    """The names of the briefs that only reword one before them, or one of the `earlier` ones.

    A run that has no other use for a language model loads none for this, and goes by the words alone.
    """
    texts, has_a_model = [*earlier, *briefs.values()], task.language == "text" or settings.embedder or settings.blend
    vectors = encoder_for(settings, budget).encode(texts) if has_a_model else _by_words(texts)
    kept, repeats = list(range(len(earlier))), []
    for row, name in enumerate(briefs, start=len(earlier)):
        if np.any(vectors[kept] @ vectors[row] >= _PARAPHRASE):
            repeats.append(name)
        else:
            kept.append(row)
    return repeats


def _by_words(texts: Sequence[str]) -> Floats:
    """Unit vectors of the words that each text has. A word goes by its start, so that its ending does not matter."""
    stems = [{word[:_STEM] for word in _WORD.findall(text.casefold())} - _FILLERS for text in texts]
    vocabulary = list(set().union(*stems))
    vectors = np.array([[stem in own for stem in vocabulary] for own in stems], dtype=np.float32)
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1)
    return unit
