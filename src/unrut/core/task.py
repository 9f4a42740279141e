"""The task as the agents meet it, and the order of its scores."""

from typing import Literal, Self

from unrut.core.config import TaskConfig
from unrut.core.errors import ConfigError
from unrut.core.languages import suffix_of
from unrut.core.records import Artifact, Record, Text
from unrut.core.text import read_text

_INITIAL_LIMIT = 1_000_000


class Task(Record):
    prompt: Text
    language: str = "python"
    initial: Artifact | None = None
    direction: Literal["maximize", "minimize"] = "maximize"
    target: float | None = None

    @classmethod
    def read(cls, config: TaskConfig) -> Self:
        """Read the starting files, which keep their places relative to each other."""
        paths = [path.resolve() for path in config.initial]
        if len(set(paths)) < len(paths):
            raise ConfigError("task.initial names a file twice.")
        texts = {path: read_text(path, limit=_INITIAL_LIMIT) for path in paths}
        initial = None
        if paths:
            root = next(folder for folder in paths[0].parents if all(path.is_relative_to(folder) for path in paths))
            initial = {path.relative_to(root).as_posix(): text for path, text in texts.items()}
        return cls(**config.model_dump(exclude={"initial"}), initial=initial)

    @property
    def main_file(self) -> str:
        """The file that a reply's code replaces unless it names another."""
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
