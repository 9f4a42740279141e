"""Scoring an artifact as often as it takes to trust the score."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from statistics import mean

from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import EvaluationClaim
from unrut.core.noise import FEWEST_UNDER_NOISE, combined
from unrut.core.records import Artifact, Verdict
from unrut.core.task import Task

_MOST_UNDER_NOISE = 5
_MOST_FAILURES = 2
_WORST_CASES = 5


async def measure(
    artifact: Artifact, task: Task, bar: float | None, context: AttemptContext, own_tests: str | None = None
) -> Verdict:
    """`bar` is the score that it has to beat. Under `repeats: auto`, only what beats it may be evaluated again."""
    repeats = context.config.evaluator.repeats
    again = partial(_if_in_doubt, task, bar) if repeats == "auto" else partial(up_to, repeats)
    return as_told(combined(await context.evaluate_repeatedly(artifact, again, own_tests)), task, context)


def up_to(times: int, so_far: Sequence[Verdict]) -> EvaluationClaim | None:
    return EvaluationClaim(is_optional=True) if len(so_far) < times and so_far[0].score is not None else None


def _if_in_doubt(task: Task, bar: float | None, so_far: Sequence[Verdict]) -> EvaluationClaim | None:
    told = [it.told for it in so_far if it.told is not None]
    if not told or len(so_far) - len(told) >= _MOST_FAILURES or len(so_far) >= _MOST_UNDER_NOISE:
        return None
    if not task.improves(mean(told), bar, min_gain=0):
        return None
    if len(so_far) >= FEWEST_UNDER_NOISE and task.improves(mean(told), bar, 0, combined(so_far).margin):
        return None
    score = mean(it.score for it in so_far if it.score is not None)
    return EvaluationClaim(is_optional=True, doubted=score, is_a_gain=bar is not None)


def as_told(verdict: Verdict, task: Task, context: AttemptContext) -> Verdict:
    """With what an agent may know of it beside its score and its feedback."""
    show = context.config.evaluator.show
    for note in unreported(verdict, task, show):
        context.note(note)
    cases = verdict.cases
    best = max(map(task.merit, cases.values()), default=0)
    behind = [it for it in cases if task.merit(cases[it]) < best] or (list(cases) if verdict.score == 0 else [])
    return verdict.but(
        shown=tuple(name for name in dict.fromkeys((*task.tradeoffs, *show)) if name in verdict.metrics),
        worst_cases=tuple(sorted(behind, key=lambda name: task.merit(cases[name]))[:_WORST_CASES]),
    )


def unreported(verdict: Verdict, task: Task, show: Sequence[str]) -> list[str]:
    """A note for each metric that the config names and a valid verdict lacks."""
    notes = []
    for setting, names in (("task.tradeoffs", task.tradeoffs), ("evaluator.show", show)):
        for name in (it for it in names if verdict.score is not None and it not in verdict.metrics):
            hint = "".join(f' Did you mean "{it}"?' for it in get_close_matches(name, verdict.metrics, n=1))
            result = " An attempt without it counts as the worst on it." * (names is task.tradeoffs)
            notes.append(f'{setting} names "{name}", but the evaluator gave a score with no such number.{hint}{result}')
    return notes
