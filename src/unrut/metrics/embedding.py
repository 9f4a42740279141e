"""What the instrument needs of any way to compare artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass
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


class Embedder(Protocol):
    """An artifact's embedding depends on it and on the task alone: anything fitted on a cohort would hide collapse."""

    @property
    def cut(self) -> float:
        """The similarity from which artifacts take the same approach."""

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]: ...
