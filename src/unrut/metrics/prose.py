"""Embeds prose by its meaning, less the meaning of the task, which every reply shares."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from unrut.core.records import Artifact
from unrut.core.task import Task
from unrut.metrics.embedding import Embedding, Encoder, Floats

# Leaves a reply that only repeats the task with a direction of its own, where it would have rounding noise.
_TASK_KEPT = 0.05
_WORD = re.compile(r"[^\W\d_]{3,20}")
_CANDIDATE_WORDS = 12
_KEY_WORDS = 4


class ProseEmbedder:
    cut = 0.35
    doubt = (0.1, 0.1)

    def __init__(self, task: Task, encoder: Encoder) -> None:
        self._encoder = encoder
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
        return _unit(self._encoder.encode(self._encoder.split(text)).mean(axis=0))

    def _key_words(self, text: str, vector: Floats) -> tuple[str, ...]:
        """The words closest in meaning to the whole. Length stands in for a list of stop words, in any language."""
        counts = Counter(word for word in _WORD.findall(text.lower()) if word not in self._task_words)
        words = sorted(counts, key=lambda word: -len(word) * counts[word] ** 0.25)[:_CANDIDATE_WORDS]
        if not words:
            return (" ".join(text.split())[:20] or "empty",)
        closest = np.argsort(-(self._encoder.encode(words) @ vector), kind="stable")
        return tuple(words[index] for index in closest[:_KEY_WORDS])


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector))
