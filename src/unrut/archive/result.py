"""A run as its user gets it: the result, in Python and in JSON."""

import math
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import PlainSerializer

from unrut.archive.folder import RunFolder
from unrut.archive.standing import standing_of, waits
from unrut.archive.table import table_of
from unrut.archive.yields import Yield, yields_of
from unrut.core.records import Answers, Attempt, Decision, Isolation, Reading, Record, Usage
from unrut.core.state.run import RunState
from unrut.core.state.search import Provenance
from unrut.core.text import from_system

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped]

StateName = Literal["running", "finished", "failed", "interrupted", "crashed"]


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


class AttemptResult(Record):
    """A finished attempt, or the starting program, whose `id` is `initial.0`."""

    id: str
    problem: str | None
    """In a suite."""
    epoch: int
    lineage: str
    intent: str | None
    category: str | None
    status: str
    """`ok` for a scored attempt. Any other names the failure, and `score` is then None."""
    score: float | None
    interval: tuple[float, float] | None
    """For the winner of a race: the 99% interval of its mean score, from measurements that did not select it."""
    measurements: list[float | None]
    """The scores of which `score` is the mean, if it was evaluated more than once. None is a failure."""
    holdout: float | None
    """Its score on the holdout, if it was given to that and got one."""
    metrics: dict[str, float]
    cases: dict[str, float]
    artifact: str | dict[str, str] | None
    """The text itself, a map of paths to texts when there are several files, or None if the reply held none."""
    feedback: str
    reflection: str | None
    judged: bool
    """The score is a model's opinion."""
    answers: dict[str, str | None] | None
    """To the three questions: `for`, `against`, `check`, `decision` and `hypothesis`."""
    prediction: str | None
    """What its lineage expected of it, if it is a probe."""
    trajectory: str | None
    """What an agent that acts did and saw, in short."""
    usage: Usage
    move: str | None
    """`fresh`, `refine`, `reflect`, `combine` or `probe`. None for a starting program, or if it was not recorded."""
    parents: list[str]
    """The ids of the attempts whose artifacts it was given, the one that it builds on first."""
    model: str | None
    """The model that answered as its actor. None for a probe, a command-line agent and a starting program."""
    seconds: float | None
    """Running time from its beginning to its end, waits included. None for a starting program."""
    idea: str | None
    """What its author says that it tries, in one line."""


class Result(Record):
    """What a run has produced so far, and what that cost."""

    path: Annotated[Path, PlainSerializer(lambda path: from_system(str(path)), when_used="json")]
    state: StateName
    stop_reason: str | None
    waiting: list[str]
    """While it runs and does not move: why, and since when."""
    verdict: list[str]
    """How the search stands, in a line. Once it is over, sentences follow on its ruts, remedies, winner and outlook."""
    best: AttemptResult | None
    baseline: AttemptResult | None
    portfolio: list[AttemptResult]
    """The best attempt of each category, best first. A starting program is there if it is the best of all."""
    front: list[AttemptResult]
    """Best first: those that no other beats on the score and all `task.tradeoffs`, and the best on each case."""
    tradeoffs: dict[str, str]
    attempts: list[AttemptResult]
    moves: list[Yield]
    """What each move cost and yielded. It is empty for a run that recorded no moves."""
    intents: list[Yield]
    """The same for each intent that made an attempt. Those that did most for the best score come first."""
    models: list[Yield]
    """The same for each model that answered as an actor."""
    colors: dict[str, str]
    """Each category's colour in every view, as #rrggbb."""
    descriptions: dict[str, str]
    """A line on the mechanism of each category that the referee named."""
    merged: dict[str, str]
    """The names in past readings and decisions that are no longer in use, each with the category that took it in."""
    readings: list[Reading]
    decisions: list[Decision]
    suite: SuiteResult | None
    evaluations: int
    false_positive_rate: float | None
    """Of the attempts that passed all of their self-written tests, the share that failed a deciding one."""
    usage: Usage
    evaluator_usage: Usage
    """The part of `usage` that the evaluator and the holdout reported."""
    cut_off_usage: Usage
    """The part that is a charge for calls which brought no reply, but may have been billed."""
    seconds: float
    isolation: Isolation
    notes: list[str]

    def __repr__(self) -> str:
        score = self.best.score if self.best else None
        return f"<Result {self.state}: best {score} in {len(self.attempts)} attempts, at {self.path}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from unrut.archive.card import card_of  # Jinja is slow to import, and `unrut status` has no use for it.

        return card_of(self)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each of `attempts`, with a column `metrics.NAME` for each metric. It needs pandas."""
        return table_of(self.attempts)


def read_result(folder: RunFolder) -> Result:
    state, live = read_state(folder)
    return result_of(folder, state, live=live)


def read_state(folder: RunFolder) -> tuple[RunState, bool]:
    """A run's state, and whether a driver is at work on it."""
    live = folder.is_live()  # Asked first: a run that ends in between must not look as if it had crashed.
    with folder.read() as journal:
        return journal.fold(), live


def state_name(state: RunState, *, live: bool) -> StateName:
    return state.ended.state if state.ended else "running" if live else "crashed"


def result_of(folder: RunFolder, state: RunState, *, live: bool) -> Result:
    searches = state.searches.values()
    verdicts = (attempt.verdict for search in searches for attempt in search.attempts)
    bests = [(search.task.merit(search.best.score), search.best) for search in searches if search.best]
    self_tested = state.config.evaluator.self_written
    passed_own = [it.score != 1 for it in verdicts if self_tested and it.metrics.get("own") == 1]
    yields, is_running = yields_of(state), live and not state.ended
    standing = standing_of(state, is_over=not is_running)
    return Result(
        path=folder.path,
        state=state_name(state, live=live),
        stop_reason=state.ended.reason if state.ended else None,
        waiting=waits(state, folder.written) if is_running else [],
        verdict=[standing.headline, *standing.findings.values()],
        best=attempt_result(state, max(bests, key=lambda it: it[0])[1]) if bests else None,
        baseline=next((attempt_result(state, search.baseline) for search in searches if search.baseline), None),
        portfolio=[attempt_result(state, it) for search in searches for it in search.portfolio()],
        front=[attempt_result(state, it) for search in searches for it in search.unbeaten],
        tradeoffs=dict(state.config.task.tradeoffs),
        attempts=[attempt_result(state, it) for search in searches for it in search.attempts],
        moves=yields.moves,
        intents=yields.intents,
        models=yields.models,
        colors={name: colour for search in searches for name, colour in search.taxonomy.colors.items()},
        descriptions={name: line for it in searches for name, line in it.taxonomy.described.items()},
        merged={name: it.taxonomy.present_name(name) for it in searches for name in it.taxonomy.merged},
        readings=[reading for search in searches for reading in search.readings],
        decisions=[decision for search in searches for decision in search.decisions],
        false_positive_rate=fmean(passed_own) if passed_own else None,
        suite=suite_result(state),
        evaluations=state.evaluations.number,
        usage=state.usage,
        evaluator_usage=state.evaluations.usage,
        cut_off_usage=state.calls.cut_off,
        seconds=state.elapsed,
        isolation=state.started.isolation,
        notes=state.notes if live else [*state.notes, *folder.losses(state)],
    )


def _answers(answers: Answers) -> dict[str, str | None]:
    rest = answers.model_dump(include={"check", "decision", "hypothesis"})
    return {"for": answers.supporting, "against": answers.opposing, **rest}


def attempt_result(state: RunState, attempt: Attempt) -> AttemptResult:
    artifact, search = attempt.artifact, state.searches[attempt.position.problem]
    provenance = search.provenance.get(attempt.id, Provenance())
    review = search.review_of(attempt)
    return AttemptResult(
        id=attempt.id,
        problem=search.problem or None,
        epoch=attempt.position.epoch,
        lineage=attempt.position.lineage,
        intent=attempt.intent,
        category=search.category_of.get(attempt.id),
        status=attempt.verdict.status,
        score=attempt.score,
        interval=search.interval if attempt is search.best else None,
        measurements=list(attempt.verdict.measurements),
        holdout=search.holdout_of(attempt),
        metrics=attempt.verdict.metrics,
        cases=attempt.verdict.cases,
        artifact=next(iter(artifact.values())) if artifact and len(artifact) == 1 else artifact,
        feedback=attempt.verdict.feedback,
        reflection=review.reflection,
        judged=attempt.verdict.judged,
        answers=_answers(review.answers) if review.answers else None,
        prediction=attempt.prediction,
        trajectory=attempt.trajectory,
        usage=state.costs.get(attempt.position.job, Usage()),
        move=provenance.move,
        parents=list(provenance.parents),
        model=provenance.model,
        seconds=provenance.seconds,
        idea=attempt.idea,
    )
