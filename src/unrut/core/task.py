"""The task as the agents meet it, and the order of its scores."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from unrut.core.config import Config
from unrut.core.languages import suffix_of
from unrut.core.records import Artifact, Record, Text
from unrut.core.text import read_text

_INITIAL_LIMIT = 1_000_000


class Task(Record):
    prompt: Text
    language: str = "python"
    initial: Artifact | None = None
    artifact: str | None = None
    """The file or folder of a workspace that is evaluated."""
    direction: Literal["maximize", "minimize"] = "maximize"
    target: float | None = None
    floor: float | None = None
    """The score of achieving nothing, where there is one. Reaching it is no gain."""

    @classmethod
    def read(cls, config: Config) -> Self:
        task = cls(**config.task.model_dump(exclude={"initial", "suite"}), initial=read_files(config.task.initial))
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

    def merit(self, score: float | None) -> float:
        """A sort key by which higher is better, and by which a failure never outranks a score."""
        if score is None:
            return float("-inf")
        return score if self.direction == "maximize" else -score

    def improves(self, score: float | None, best: float | None, min_gain: float) -> bool:
        """Whether `score` is valid and beats `best` by more than the share `min_gain` of it."""
        return self.merit(score) > self.merit(best) + min_gain * abs(best or 0)

    def reached_by(self, score: float | None) -> bool:
        return self.target is not None and self.merit(score) >= self.merit(self.target)


def read_files(files: Sequence[Path]) -> Artifact | None:
    """Read starting files, which keep their places relative to each other."""
    texts = {path: read_text(path, limit=_INITIAL_LIMIT) for path in (file.resolve() for file in files)}
    if not texts:
        return None
    root = next(folder for folder in next(iter(texts)).parents if all(path.is_relative_to(folder) for path in texts))
    return {path.relative_to(root).as_posix(): text for path, text in texts.items()}
