"""The front: the attempts that are worth keeping for something else than the best score."""

from dataclasses import dataclass, field

from unrut.core.records import Attempt
from unrut.core.task import Task


@dataclass(slots=True)
class Front:
    """Of equals, it keeps the first."""

    _unbeaten: dict[tuple[float, ...], Attempt] = field(default_factory=dict)
    """By their standing. No other is as good on the score and on every tradeoff, and better on one."""
    _leaders: dict[str, tuple[tuple[float, ...], Attempt]] = field(default_factory=dict)
    """By case: the best on it, and among those the best overall."""

    @property
    def members(self) -> list[Attempt]:
        attempts = (*self._unbeaten.values(), *(leader for _, leader in self._leaders.values()))
        return list({attempt.id: attempt for attempt in attempts}.values())

    def add(self, attempt: Attempt, task: Task) -> None:
        if attempt.score is None or not (task.tradeoffs or attempt.verdict.cases):
            return
        standing = task.standing(attempt.score, attempt.verdict.metrics)
        if task.tradeoffs and not any(_covers(other, standing) for other in self._unbeaten):
            kept = {other: it for other, it in self._unbeaten.items() if not _covers(standing, other)}
            self._unbeaten = kept | {standing: attempt}
        for case, score in attempt.verdict.cases.items():
            on_the_case = (task.merit(score), *standing)
            if case not in self._leaders or on_the_case > self._leaders[case][0]:
                self._leaders[case] = on_the_case, attempt


def _covers(standing: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return all(own >= its for own, its in zip(standing, other, strict=True))
