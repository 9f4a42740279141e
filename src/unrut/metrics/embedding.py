"""What the instrument needs of any way to compare artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from unrut.core.records import Artifact

Floats = NDArray[np.float32]


@dataclass(frozen=True, slots=True, eq=False)
class Embedding:
    vector: Floats
    """Of length 1, so that a dot product is a similarity."""
    words: tuple[str, ...]
    """What marks the artifact out, the most telling first. There is at least one."""

    @property
    def shadow(self) -> tuple[float, float]:
        """The vector on a plane that is the same for all, so that a point never moves when others arrive."""
        x, y = (self.vector @ _plane(len(self.vector))).tolist()
        return round(x, 3), round(y, 3)


@cache
def _plane(width: int) -> Floats:
    return np.random.default_rng(0).standard_normal((width, 2), dtype=np.float32)


class Encoder(Protocol):
    """A model that embeds the meaning of text."""

    @property
    def name(self) -> str: ...

    def split(self, text: str) -> list[str]:
        """One or more pieces that together are the text, each short enough to be read whole."""

    def encode(self, texts: Sequence[str]) -> Floats:
        """A row of length 1 for each text. A call may be a paid request, so make few."""


class Embedder(Protocol):
    """An artifact's embedding depends on it and on the task alone: anything fitted on a cohort would hide collapse."""

    @property
    def cut(self) -> float:
        """The similarity from which artifacts take the same approach."""

    @property
    def doubt(self) -> tuple[float, float]:
        """How far below the cut a pair is clearly different, and how far above it clearly the same."""

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]: ...
