"""The task as the agents meet it, and the order of its scores."""

import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field

from unrut.core.config import Config
from unrut.core.config.task import Direction
from unrut.core.languages import suffix_of
from unrut.core.patch import PATCH
from unrut.core.records import Artifact, Record, Text
from unrut.core.text import read_text

_INITIAL_LIMIT = 1_000_000
_BITS = 36


class Repo(Record):
    """The repository that a task works on."""

    tree: str
    """Git's name for the base: the work tree as it stood when the run began."""
    commit: str | None
    """HEAD at that time."""
    is_committed: bool
    """Whether the work tree had no changes of its own."""
    edit: tuple[str, ...]
    submodules: tuple[str, ...]
    editable_bytes: int = 0


class Task(Record):
    prompt: Text
    language: str = "python"
    initial: Artifact | None = None
    repo: Repo | None = Field(None, exclude_if=lambda it: it is None)
    """With one, every artifact is a patch, and `initial` is the empty one."""
    artifact: str | None = None
    """The file or folder of a workspace that is evaluated."""
    direction: Direction = "maximize"
    tradeoffs: dict[str, Direction] = Field({}, exclude_if=lambda it: not it)
    """Left out when empty, since a stored suite is known by the JSON of its tasks."""
    target: float | None = None
    floor: float | None = None
    """The score of achieving nothing, where there is one. Reaching it is no gain."""

    @classmethod
    def read(cls, config: Config) -> Self:
        """But for `repo`, which is known once the repository is packed."""
        initial = {PATCH: ""} if config.task.repo else read_files(config.task.initial)
        task = cls(**config.task.model_dump(exclude={"initial", "suite", "repo", "edit"}), initial=initial)
        if config.evaluator.kind == "tests":  # Passing every test is success, unless the user asks for less.
            return task.but(floor=0.0, target=1.0 if task.target is None else task.target)
        if config.evaluator.kind == "environment":  # The artifact is what was done, and a reward of nothing no gain.
            return task.but(language="actions", floor=0.0)
        return task

    @property
    def main_file(self) -> str:
        """The file that a reply's code replaces unless it names another."""
        if self.artifact and (self.artifact in (self.initial or ()) or PurePosixPath(self.artifact).suffix):
            return self.artifact
        return next(iter(self.initial)) if self.initial else f"solution{suffix_of(self.language)}"

    def laid_over(self, files: Artifact) -> Artifact:
        """The starting files with these in their place. One file replaces the main one, whatever it is called."""
        return (self.initial or {}) | ({self.main_file: next(iter(files.values()))} if len(files) == 1 else files)

    def merit(self, score: float | None) -> float:
        """A sort key by which higher is better, and by which a failure never outranks a score."""
        return _merit(score, self.direction)

    def standing(self, score: float | None, metrics: Mapping[str, float]) -> tuple[float, ...]:
        """A sort key: the merit and then those of the tradeoffs, which so decide a tie."""
        if not self.tradeoffs:
            return (_merit(score, self.direction),)
        counted = {} if score is None else metrics
        return self.merit(score), *(_merit(counted.get(name), way) for name, way in self.tradeoffs.items())

    def level(self, score: float | None) -> float:
        """The merit to about eleven digits. Beyond those, programs that find one optimum differ by rounding alone."""
        fraction, exponent = math.frexp(merit := self.merit(score))
        if math.isinf(merit) or exponent == sys.float_info.max_exp:
            return merit
        return math.ldexp(round(fraction * 2**_BITS), exponent - _BITS)

    def improves(self, score: float | None, best: float | None, min_gain: float, margin: float = 0) -> bool:
        """Whether `score` is valid and beats `best` by more than the share `min_gain` of it, and than `margin`."""
        return self.merit(score) > self.merit(best) + max(min_gain * abs(best or 0), margin)

    def reached_by(self, score: float | None, margin: float = 0) -> bool:
        return self.target is not None and self.merit(score) >= self.merit(self.target) + margin


def _merit(value: float | None, direction: Direction) -> float:
    if value is None:
        return -math.inf
    return value if direction == "maximize" else -value


def read_files(files: Sequence[Path]) -> Artifact | None:
    """Read starting files, which keep their places relative to each other."""
    texts = {path: read_text(path, limit=_INITIAL_LIMIT) for path in (file.resolve() for file in files)}
    if not texts:
        return None
    root = next(folder for folder in next(iter(texts)).parents if all(path.is_relative_to(folder) for path in texts))
    return {path.relative_to(root).as_posix(): text for path, text in texts.items()}
