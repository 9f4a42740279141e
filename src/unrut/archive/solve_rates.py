"""How many of a suite's problems were solved by each trial, and at what cost."""

import math

from unrut.core.records import Record, Usage
from unrut.core.state import RunState


class Trial(Record):
    """Each figure includes the trials before this one."""

    trial: int
    solved: int
    solve_rate: float
    """Over all of the suite's problems, also those that the budget did not reach."""
    attempts: int
    usage: Usage


class SuiteResult(Record):
    problems: int
    finished: int
    solved: dict[str, int]
    """The trial at which each solved problem was solved."""
    trials: list[Trial]


def suite_result(state: RunState) -> SuiteResult | None:
    if not (problems := state.started.problems):
        return None
    solved: dict[str, int] = {}
    costs: dict[int, list[Usage]] = {}
    for search in state.searches.values():
        for index, attempt in enumerate(search.attempts, start=1):
            # A lineage that began after a restart counts from 1 again, and the problem's trials do not.
            trial = max(attempt.position.attempt, math.ceil(index / state.config.cohort.size))
            costs.setdefault(trial, []).append(state.costs.get(attempt.position.job, Usage()))
            if search.task.reached_by(attempt.score):
                solved[search.problem] = min(trial, solved.get(search.problem, trial))
    trials = []
    for trial in range(1, max(costs, default=0) + 1):
        so_far = [usage for number, usages in costs.items() if number <= trial for usage in usages]
        number = sum(at <= trial for at in solved.values())
        trials.append(
            Trial(
                trial=trial,
                solved=number,
                solve_rate=number / problems,
                attempts=len(so_far),
                usage=sum(so_far, Usage()),
            )
        )
    return SuiteResult(problems=problems, finished=len(state.searches) - len(state.open), solved=solved, trials=trials)
