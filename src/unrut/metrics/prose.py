"""Embeds prose by its meaning, less the meaning of the task, which every reply shares."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from unrut.core.errors import ConfigError
from unrut.core.records import Artifact
from unrut.core.task import Task
from unrut.metrics.embedding import Embedding, Floats

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# Leaves a reply that only repeats the task with a direction of its own, where it would have rounding noise.
_TASK_KEPT = 0.05
_WORD = re.compile(r"[^\W\d_]{3,20}")
_CANDIDATE_WORDS = 12
_KEY_WORDS = 4


class ProseEmbedder:
    cut = 0.35

    def __init__(self, task: Task) -> None:
        self._model = _load(MODEL)
        self._task = self._meaning(task.prompt)
        self._task_words = set(_WORD.findall(task.prompt.lower()))

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        # One at a time: a batch's padding would make a vector depend, in its last digits, on its neighbours.
        return [self._embed("\n\n".join(artifact[path] for path in sorted(artifact))) for artifact in artifacts]

    def _embed(self, text: str) -> Embedding:
        meaning = self._meaning(text)
        vector = _unit(meaning - self._task * np.float32((1 - _TASK_KEPT) * (meaning @ self._task)))
        return Embedding(vector, self._key_words(text, vector))

    def _meaning(self, text: str) -> Floats:
        """The mean over chunks, since the model silently stops reading at its limit."""
        tokenizer = self._model.tokenizer
        room = (self._model.max_seq_length or 128) - tokenizer.num_special_tokens_to_add()
        spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
        if len(spans) <= room:
            return _unit(self._encode([text])[0])
        parts = np.array_split(np.array(spans), -(-len(spans) // room))
        return _unit(self._encode([text[part[0, 0] : part[-1, 1]] for part in parts]).mean(axis=0))

    def _key_words(self, text: str, vector: Floats) -> tuple[str, ...]:
        """The words closest in meaning to the whole. Length stands in for a list of stop words, in any language."""
        counts = Counter(word for word in _WORD.findall(text.lower()) if word not in self._task_words)
        words = sorted(counts, key=lambda word: -len(word) * counts[word] ** 0.25)[:_CANDIDATE_WORDS]
        if not words:
            return (" ".join(text.split())[:20] or "empty",)
        closest = np.argsort(-(self._encode(words) @ vector), kind="stable")
        return tuple(words[index] for index in closest[:_KEY_WORDS])

    def _encode(self, texts: list[str]) -> Floats:
        vectors = self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector))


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
