"""What one run of a study came to, read from its journal."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from unrut.core.events import AttemptFinished
from unrut.core.records import Attempt, Usage
from unrut.core.state import RunState
from unrut.core.task import Task
from unrut.core.text import clip
from unrut.orchestrator.budget import share_spent, spent
from unrut.orchestrator.pacing import ending
from unrut.orchestrator.preflight import changed_files
from unrut.study.design import Trial


class Step(NamedTuple):
    """A finished attempt, with what the run had spent by then in each of the budget's units."""

    spent: Mapping[str, float]
    score: float | None
    category: str | None


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    steps: list[Step]
    usage: Usage
    baseline: float | None = None
    starts: tuple[float | None, ...] = ()
    """The scores of the intents' own starting programs."""
    decisions: Counter[str] = field(default_factory=Counter)
    notes: tuple[str, ...] = ()
    """Why it may not be what its strategy stands for."""

    @classmethod
    def read(cls, trial: Trial) -> Self:
        with trial.folder.read() as journal:
            state, spending = RunState(journal.first()), []
            for entry in journal.outline(0):
                state.apply(entry.event, entry.elapsed)
                if isinstance(entry.event, AttemptFinished):
                    spending.append(spent(state) | {"attempts": state.finished})
        if not (search := state.searches.get("")):
            return cls(trial, [], state.usage)
        steps = [
            Step(so_far, _rounded(attempt), search.category_of.get(attempt.id))
            for so_far, attempt in zip(spending, search.attempts, strict=True)
        ]
        decisions = Counter[str](decision.kind for decision in search.decisions)
        starts = tuple(map(_rounded, search.starts.values()))
        return cls(trial, steps, state.usage, _rounded(search.baseline), starts, decisions, tuple(_notes(trial, state)))

    @property
    def task(self) -> Task:
        return self.trial.arm.charter.task

    @property
    def best(self) -> float | None:
        return max((self.baseline, *self.starts, *(step.score for step in self.steps)), key=self.task.merit)

    def best_by(self, unit: str, spend: float) -> float | None:
        scores = (step.score for step in self.steps if step.spent[unit] <= spend)
        return max((self.baseline, *self.starts, *scores), key=self.task.merit)


def _rounded(attempt: Attempt | None) -> float | None:
    """Its score to ten digits, so that rounding in an evaluator makes no difference and breaks no tie."""
    return None if attempt is None or attempt.score is None else float(f"{attempt.score:.10g}")


def _notes(trial: Trial, state: RunState) -> Iterator[str]:
    if state.unusable and ending(state) and share_spent(state) < 1:
        yield "It ended early, as too many replies in a row gave nothing to evaluate."
    if not all(state.searches[""].plans.values()):
        yield "The planner gave it no intents."
    if changed := changed_files(state, trial.arm.charter.digests):
        yield f"These files have changed since it ran: {clip(', '.join(changed), 200)}."
