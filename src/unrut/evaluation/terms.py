"""What a sandbox is asked for, and how it says that it cannot be had."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_LEAST_SECONDS_TO_LOAD = 120


@dataclass(frozen=True)
class Terms:
    """The limits on each job, and what it is granted."""

    seconds: float
    megabytes: int
    python: Path
    env: Mapping[str, str] = field(repr=False)
    network: bool
    read: Sequence[Path]
    hidden: Sequence[Path]
    settings: Mapping[str, str] = field(default_factory=dict)
    """Variables that, unlike `env`, are no secret."""
    container: Sequence[str] = ()
    """The command that holds the sandbox, if any. `python` and `read` are then paths within it."""

    @property
    def seconds_to_load(self) -> float:
        return max(self.seconds, _LEAST_SECONDS_TO_LOAD)


class NotLoaded(Exception):
    """The program could not be loaded. The message is what the sandbox said of it."""
