"""What the referee has said of pairs of attempts, and what follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(slots=True)
class Rulings:
    """Sameness carries over: if A is as B and B is as C, then A is as C, and differs from whatever C differs from."""

    _parents: dict[str, str] = field(default_factory=dict)
    _apart: list[tuple[str, str]] = field(default_factory=list)
    asked: set[frozenset[str]] = field(default_factory=set)

    def add(self, first: str, second: str, *, same: bool | None) -> None:
        self.asked.add(frozenset((first, second)))
        if same is False:
            self._apart.append((first, second))
        elif same and self.group(first) != self.group(second):
            self._parents[self.group(second)] = self.group(first)

    def group(self, attempt: str) -> str:
        """One name for all the attempts that were ruled the same as this one."""
        while attempt in self._parents:
            attempt = self._parents[attempt]
        return attempt

    def apart(self) -> Iterator[tuple[str, str]]:
        """The pairs of groups that were ruled different."""
        return ((self.group(first), self.group(second)) for first, second in self._apart)

    def is_open(self, first: str, second: str) -> bool:
        """Whether asking about this pair could tell anything new."""
        groups = {self.group(first), self.group(second)}
        known = len(groups) == 1 or any(set(pair) == groups for pair in self.apart())
        return not known and frozenset((first, second)) not in self.asked
