"""From a study's outcomes to its findings. These records are also its JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median_high
from typing import Literal

from unrut.core.records import Record, Usage
from unrut.metrics.concentration import concentration
from unrut.study.intervals import interval
from unrut.study.outcome import Outcome, Step

Measure = Literal["best", "rank", "good_approaches", "concentration"]
UNCLEAR = "no clear difference"
_WORDS: dict[Measure, tuple[str, str]] = {
    "best": ("worse", "better"),
    "rank": ("worse", "better"),
    "good_approaches": ("fewer", "more"),
    "concentration": ("lower", "higher"),
}


class Run(Record):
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
    runs: list[Run]
    findings: list[Finding]


def compare(outcomes: Sequence[Outcome], reference: str, planned_runs: int) -> Comparison:
    tasks = dict.fromkeys(it.trial.arm.task for it in outcomes)
    by_task = {task: [it for it in outcomes if it.trial.arm.task == task] for task in tasks}
    good_scores = {task: _good_score(theirs) for task, theirs in by_task.items()}
    runs = [_run(it, theirs, good_scores[task]) for task, theirs in by_task.items() for it in theirs]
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


def _run(outcome: Outcome, all_of_task: Sequence[Outcome], good_score: float | None) -> Run:
    merit, trial = outcome.task.merit, outcome.trial
    own, others = merit(outcome.best), [merit(it.best) for it in all_of_task if it is not outcome]
    good = {step.category for step in _gains(outcome) if step.category and merit(step.score) >= merit(good_score)}
    return Run(
        task=trial.arm.task,
        strategy=trial.arm.strategy,
        seed=trial.seed,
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


def _findings(task: str | None, runs: Sequence[Run], reference: str, score: Measure, sign: float) -> Iterator[Finding]:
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


def _set_against(finding: Finding, pairs: Sequence[tuple[Run, Run]], sign: float) -> Finding:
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
