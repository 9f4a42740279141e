"""Code as both its structure and a language model see it."""

import math
from collections.abc import Sequence

import numpy as np

from unrut.core.records import Artifact
from unrut.core.task import Task
from unrut.metrics.code import CodeEmbedder
from unrut.metrics.embedding import Embedding, Encoder


class BlendedEmbedder:
    def __init__(self, task: Task, encoder: Encoder, share: float) -> None:
        self._code = CodeEmbedder(task)
        self._encoder = encoder
        self._share = share
        self.cut, self.doubt = self._code.cut, self._code.doubt

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        return [self._blend(*pair) for pair in zip(artifacts, self._code.embed(artifacts), strict=True)]

    def _blend(self, artifact: Artifact, structure: Embedding) -> Embedding:
        meaning = self._encoder.encode(self._encoder.split("\n".join(artifact.values()))).mean(axis=0)
        parts = (structure.vector * math.sqrt(1 - self._share), meaning * math.sqrt(self._share / (meaning @ meaning)))
        return Embedding(np.concatenate(parts), structure.words)
