"""From the journals of a study's runs to its findings. `Comparison` is also the study's JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median_high
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import stats

from unrut.core.config.run import Budget
from unrut.core.events import AttemptFinished
from unrut.core.records import Attempt, Record, Usage
from unrut.core.state.run import RunState
from unrut.core.task import Task
from unrut.core.text import clip
from unrut.metrics.concentration import concentration
from unrut.orchestrator.policy.budget import budget_name, share_spent, spent
from unrut.orchestrator.policy.pacing import ending
from unrut.orchestrator.spec import changed_files
from unrut.study.design import StudyRun, unit_of

Measure = Literal["best", "rank", "good_approaches", "concentration"]
UNCLEAR = "no clear difference"
_WORDS: dict[Measure, tuple[str, str]] = {
    "best": ("worse", "better"),
    "rank": ("worse", "better"),
    "good_approaches": ("fewer", "more"),
    "concentration": ("lower", "higher"),
}
FEWEST_PAIRS = 3
_RESAMPLES = 10_000
_TAIL = 0.025
_NEARLY_ALL = 0.9


class Step(NamedTuple):
    """A finished attempt, with what the run had spent by then in the unit that is made equal."""

    spent: float
    score: float | None
    category: str | None


@dataclass(frozen=True)
class Outcome:
    """What one run came to, read from its journal."""

    task_name: str
    strategy: str
    seed: int
    task: Task
    budget: Budget
    steps: list[Step]
    usage: Usage
    share_spent: float
    """Of the limit that is made equal."""
    baseline: float | None = None
    starts: tuple[float | None, ...] = ()
    """The scores of the intents' own starting programs."""
    decisions: Counter[str] = field(default_factory=Counter)
    notes: tuple[str, ...] = ()
    """Why it may not be what its strategy stands for."""

    @classmethod
    def read(cls, run: StudyRun) -> Self:
        arm, budget = run.arm, run.arm.spec.config.budget
        unit = unit_of(budget)
        with run.folder.read() as journal:
            state, spending = RunState(journal.first()), []
            for entry in journal.outline(0):
                state.apply(entry.event, entry.elapsed)
                if isinstance(entry.event, AttemptFinished):
                    spending.append(state.finished if unit == "attempts" else spent(state)[unit])
        share = spent(state)[unit] / budget.limits[unit]
        outcome = cls(arm.task, arm.strategy, run.seed, arm.spec.task, budget, [], state.usage, share)
        if not (search := state.searches.get("")):
            return outcome
        steps = [
            Step(so_far, _rounded(attempt), search.category_of.get(attempt.id))
            for so_far, attempt in zip(spending, search.attempts, strict=True)
        ]
        return replace(
            outcome,
            steps=steps,
            baseline=_rounded(search.baseline),
            starts=tuple(map(_rounded, search.starts.values())),
            decisions=Counter[str](decision.kind for decision in search.decisions),
            notes=(*_shortfall(state, share), *_notes(run, state)),
        )

    @property
    def best(self) -> float | None:
        return max((self.baseline, *self.starts, *(step.score for step in self.steps)), key=self.task.merit)

    def best_by(self, spend: float) -> float | None:
        scores = (step.score for step in self.steps if step.spent <= spend)
        return max((self.baseline, *self.starts, *scores), key=self.task.merit)


def _rounded(attempt: Attempt | None) -> float | None:
    """Its score to ten digits, so that rounding in an evaluator makes no difference and breaks no tie."""
    return None if attempt is None or attempt.score is None else float(f"{attempt.score:.10g}")


def _shortfall(state: RunState, share: float) -> Iterator[str]:
    """Why a run that the budget ended had less than its equal part, if it had."""
    budget, reason = state.config.budget, state.ended.reason if state.ended else ""
    ended_by = next(
        (unit for unit, limit in budget.limits.items() if reason.startswith(budget_name(unit, limit))), None
    )
    if ended_by and ended_by != (unit := unit_of(budget)) and share < 1:
        yield f"budget.{ended_by} ended it before it reached budget.{unit}, so it had less than its equal part."
    elif ended_by and share < _NEARLY_ALL:
        yield (
            f"It left over a tenth of budget.{ended_by} unspent, since a call is made only if its worst case fits. "
            "Raise the budget, or lower model.max_tokens."
        )


def _notes(run: StudyRun, state: RunState) -> Iterator[str]:
    if state.unusable and ending(state) and share_spent(state) < 1:
        yield "It ended early, as too many replies in a row gave nothing to evaluate."
    if not all(state.searches[""].plans.values()):
        yield "The planner gave it no intents."
    if changed := changed_files(state, run.arm.spec.digests):
        yield f"These files have changed since it ran: {clip(', '.join(changed), 200)}."


class RunFigures(Record):
    task: str
    strategy: str
    seed: int
    best: float | None
    rank: float
    """The share of the task's other runs whose best it beats. A tie counts half."""
    good_approaches: int
    concentration: float | None
    """The chance that two of its artifacts take the same approach."""
    attempts: int
    reassignments: int
    restarts: int
    reveals: int
    usage: Usage
    notes: tuple[str, ...]


class Finding(Record):
    """A strategy's mean, and its paired difference from the reference's. With a run that has no value, neither."""

    task: str | None
    """None for all tasks together."""
    strategy: str
    measure: Measure
    mean: float | None
    seeds: int
    """How many it shares with the reference."""
    difference: float | None = None
    interval: tuple[float, float] | None = None
    verdict: str | None = None


class Comparison(Record):
    reference: str
    """The strategy with which each of the others is compared."""
    planned_runs: int
    good_scores: dict[str, float | None]
    """By task, the score from which an attempt counts as good."""
    runs: list[RunFigures]
    findings: list[Finding]


def compare(outcomes: Sequence[Outcome], reference: str, planned_runs: int) -> Comparison:
    tasks = dict.fromkeys(it.task_name for it in outcomes)
    by_task = {task: [it for it in outcomes if it.task_name == task] for task in tasks}
    good_scores = {task: _good_score(theirs) for task, theirs in by_task.items()}
    runs = [_figures(it, theirs, good_scores[task]) for task, theirs in by_task.items() for it in theirs]
    findings: list[Finding] = []
    for task, theirs in by_task.items():
        own = [run for run in runs if run.task == task]
        findings += _findings(task, own, reference, "best", sign=theirs[0].task.merit(1))
    # Ranks can be pooled over tasks, and give a place to a run that has no result.
    if len(tasks) > 1 or any(run.best is None for run in runs):
        findings += _findings(None, runs, reference, "rank", sign=1)
    return Comparison(
        reference=reference, planned_runs=planned_runs, good_scores=good_scores, runs=runs, findings=findings
    )


def _gains(outcome: Outcome) -> list[Step]:
    """The attempts that are valid and beat the starting program."""
    merit = outcome.task.merit
    return [step for step in outcome.steps if merit(step.score) > merit(outcome.baseline)]


def _good_score(outcomes: Sequence[Outcome]) -> float | None:
    """The median of the different scores that all strategies' gains have, so that repeats do not move it."""
    merit = outcomes[0].task.merit
    scores = {merit(step.score): step.score for outcome in outcomes for step in _gains(outcome)}
    return scores[median_high(scores)] if scores else None


def _figures(outcome: Outcome, all_of_task: Sequence[Outcome], good_score: float | None) -> RunFigures:
    merit = outcome.task.merit
    own, others = merit(outcome.best), [merit(it.best) for it in all_of_task if it is not outcome]
    good = {step.category for step in _gains(outcome) if step.category and merit(step.score) >= merit(good_score)}
    return RunFigures(
        task=outcome.task_name,
        strategy=outcome.strategy,
        seed=outcome.seed,
        best=outcome.best,
        rank=fmean([(own > other) + (own == other) / 2 for other in others] or [0.5]),
        good_approaches=len(good),
        concentration=concentration(Counter(step.category for step in outcome.steps if step.category).values()),
        attempts=len(outcome.steps),
        reassignments=outcome.decisions["reassign"],
        restarts=outcome.decisions["restart"],
        reveals=outcome.decisions["reveal"],
        usage=outcome.usage,
        notes=outcome.notes,
    )


def _findings(
    task: str | None, runs: Sequence[RunFigures], reference: str, score: Measure, sign: float
) -> Iterator[Finding]:
    partners = {(run.task, run.seed): run for run in runs if run.strategy == reference}
    for strategy in dict.fromkeys(run.strategy for run in runs):
        own = [run for run in runs if run.strategy == strategy]
        pairs = [(run, partners[run.task, run.seed]) for run in own if (run.task, run.seed) in partners]
        seeds = len({run.seed for run, _ in pairs})
        for measure in (score, "good_approaches", "concentration"):
            values = [getattr(run, measure) for run in own]
            mean = None if None in values else fmean(values)
            finding = Finding(task=task, strategy=strategy, measure=measure, mean=mean, seeds=seeds)
            yield finding if strategy == reference else _set_against(finding, pairs, sign if measure == score else 1)


def _set_against(finding: Finding, pairs: Sequence[tuple[RunFigures, RunFigures]], sign: float) -> Finding:
    # Like tasks get like replies from one seed, so the pairs that share a seed count as one.
    by_seed: defaultdict[int, list[float]] = defaultdict(list)
    for own, other in pairs:
        if None in (values := [getattr(run, finding.measure) for run in (own, other)]):
            return finding
        by_seed[own.seed].append(values[0] - values[1])
    if not (differences := list(map(fmean, by_seed.values()))):
        return finding
    bounds, difference = interval(differences), fmean(differences)
    is_clear = bounds is not None and not bounds[0] <= 0 <= bounds[1]
    verdict = _WORDS[finding.measure][sign * difference > 0] if is_clear else UNCLEAR
    return finding.but(difference=difference, interval=bounds, verdict=verdict)


def interval(differences: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of the mean of paired differences, or None if they are too few.

    It is the percentile bootstrap's, stretched about the mean by sqrt(n / (n - 1)) * t / z. Left as it is, that
    interval would call a difference clear in one of four comparisons of three pairs that differ only by chance.
    """
    if (n := len(differences)) < FEWEST_PAIRS:
        return None
    sample = np.asarray(differences, dtype=float)
    means = np.random.default_rng(0).choice(sample, (_RESAMPLES, n)).mean(axis=1)
    stretch = np.sqrt(n / (n - 1)) * stats.t.ppf(1 - _TAIL, n - 1) / stats.norm.ppf(1 - _TAIL)
    low, high = sample.mean() + stretch * (np.quantile(means, [_TAIL, 1 - _TAIL]) - sample.mean())
    return float(low), float(high)
