"""sentence-transformers' one home."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from unrut.core.errors import ConfigError
from unrut.metrics.embedding import Floats

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class LocalEncoder:
    def __init__(self, name: str = DEFAULT) -> None:
        self.name = name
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
def _load(name: str) -> SentenceTransformer:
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
