"""A run as its user gets it: the result, in Python and in JSON, and the best artifact as files."""

import hashlib
import re
import shutil
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

from pydantic import PlainSerializer

from unrut.archive.folder import RunFolder
from unrut.archive.solve_rates import SuiteResult, suite_result
from unrut.core.errors import UnrutError
from unrut.core.records import Answers, Artifact, Attempt, Decision, Isolation, Reading, Record, Usage
from unrut.core.state import RunState
from unrut.core.text import for_system, from_system

StateName = Literal["running", "finished", "failed", "interrupted", "crashed"]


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
    metrics: dict[str, float]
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


class Result(Record):
    """What a run has produced so far, and what that cost."""

    path: Annotated[Path, PlainSerializer(lambda path: from_system(str(path)), when_used="json")]
    state: StateName
    stop_reason: str | None
    best: AttemptResult | None
    baseline: AttemptResult | None
    portfolio: list[AttemptResult]
    """The best attempt of each category, best first."""
    attempts: list[AttemptResult]
    colors: dict[str, str]
    """Each category's colour in every view, as #rrggbb."""
    readings: list[Reading]
    decisions: list[Decision]
    suite: SuiteResult | None
    evaluations: int
    false_positive_rate: float | None
    """Of the attempts that passed all of their self-written tests, the share that failed a deciding one."""
    usage: Usage
    seconds: float
    isolation: Isolation
    notes: list[str]

    def __repr__(self) -> str:
        score = self.best.score if self.best else None
        return f"<Result {self.state}: best {score} in {len(self.attempts)} attempts, at {self.path}>"

    __str__ = __repr__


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
    return Result(
        path=folder.path,
        state=state_name(state, live=live),
        stop_reason=state.ended.reason if state.ended else None,
        best=_outward(state, max(bests, key=lambda it: it[0])[1]) if bests else None,
        baseline=next((_outward(state, search.baseline) for search in searches if search.baseline), None),
        portfolio=[_outward(state, it) for search in searches for it in search.best_per_category(search.attempts)],
        attempts=[_outward(state, it) for search in searches for it in search.attempts],
        colors={name: colour for search in searches for name, colour in search.colors.items()},
        readings=[reading for search in searches for reading in search.readings],
        decisions=[decision for search in searches for decision in search.decisions],
        false_positive_rate=fmean(passed_own) if passed_own else None,
        suite=suite_result(state),
        evaluations=state.evaluations,
        usage=state.usage,
        seconds=state.elapsed,
        isolation=state.started.isolation,
        notes=state.notes,
    )


def write_best(folder: RunFolder, state: RunState) -> None:
    shutil.rmtree(folder.best, ignore_errors=True)
    try:
        for search in state.searches.values():
            write_files(search.best.artifact if search.best else None, folder.best / folder_name(search.problem))
    except OSError as error:
        shutil.rmtree(folder.best, ignore_errors=True)  # Half an artifact must not pass for the best one.
        raise UnrutError(
            f"{folder.best} cannot be written: {error.strerror}. The run itself is recorded, "
            "and `unrut export --to DIR` writes its files elsewhere."
        ) from None


def folder_name(name: str) -> str:
    """A name that is safe as one part of a path. No two names get the same."""
    safe = re.sub(r"[^\w-]", lambda match: f"%{ord(match[0]):02X}", name, flags=re.ASCII)
    return safe if len(safe) <= 100 else f"{safe[:80]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def write_files(artifact: Artifact | None, root: Path) -> None:
    for name, text in (artifact or {}).items():
        path = root / for_system(name)
        if not path.resolve().is_relative_to(root.resolve()):  # A journal may come from anyone.
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")


def _answers(answers: Answers) -> dict[str, str | None]:
    rest = answers.model_dump(include={"check", "decision", "hypothesis"})
    return {"for": answers.supporting, "against": answers.opposing, **rest}


def _outward(state: RunState, attempt: Attempt) -> AttemptResult:
    artifact, search = attempt.artifact, state.searches[attempt.position.problem]
    return AttemptResult(
        id=attempt.id,
        problem=search.problem or None,
        epoch=attempt.position.epoch,
        lineage=attempt.position.lineage,
        intent=attempt.intent,
        category=search.category_of.get(attempt.id),
        status=attempt.verdict.status,
        score=attempt.score,
        metrics=attempt.verdict.metrics,
        artifact=next(iter(artifact.values())) if artifact and len(artifact) == 1 else artifact,
        feedback=attempt.verdict.feedback,
        reflection=attempt.reflection,
        judged=attempt.verdict.judged,
        answers=_answers(attempt.answers) if attempt.answers else None,
        prediction=attempt.prediction,
        trajectory=attempt.trajectory,
        usage=state.costs.get(attempt.position.job, Usage()),
    )
