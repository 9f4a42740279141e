"""What one run of a study came to, read from its journal."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from unrut.core.events import AttemptFinished
from unrut.core.records import Usage
from unrut.core.state import RunState
from unrut.core.task import Task
from unrut.orchestrator.budget import spent
from unrut.study.design import Trial


class Step(NamedTuple):
    """A finished attempt, with what the run had spent by then in each of the budget's units."""

    spent: Mapping[str, float]
    score: float | None
    category: str | None


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    baseline: float | None
    steps: list[Step]
    usage: Usage
    decisions: Counter[str]

    @classmethod
    def read(cls, trial: Trial) -> Self:
        with trial.folder.read() as journal:
            state, spending = RunState(journal.first()), []
            for entry in journal.outline(0):
                state.apply(entry.event, entry.elapsed)
                if isinstance(entry.event, AttemptFinished):
                    spending.append(spent(state) | {"attempts": state.finished})
        if not (search := state.searches.get("")):
            return cls(trial, None, [], state.usage, Counter())
        steps = [
            Step(so_far, attempt.score, search.category_of.get(attempt.id))
            for so_far, attempt in zip(spending, search.attempts, strict=True)
        ]
        decisions = Counter[str](decision.kind for decision in search.decisions)
        return cls(trial, search.baseline.score if search.baseline else None, steps, state.usage, decisions)

    @property
    def task(self) -> Task:
        return self.trial.arm.charter.task

    @property
    def best(self) -> float | None:
        return max((self.baseline, *(step.score for step in self.steps)), key=self.task.merit)

    def best_by(self, unit: str, spend: float) -> float | None:
        scores = (step.score for step in self.steps if step.spent[unit] <= spend)
        return max((self.baseline, *scores), key=self.task.merit)
