"""The one place where a brief is built, and so the one door between a lineage and the rest of the run."""

from unrut.archive.visibility import visible_to
from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.memory import remember
from unrut.core.events import AttemptBegun
from unrut.core.records import Artifact, Attempt, Position
from unrut.core.search import Lineage, Search
from unrut.core.state import RunState

# After so many failures in a row, the questioner is taken to be too weak, and is not paid again.
_MOST_UNANSWERED = 8
_LONG_PROGRAM_LINES = 150


def begin_attempt(state: RunState, search: Search, lineage: Lineage) -> AttemptBegun:
    """Fix what a lineage's next attempt sees of the others."""
    position = Position(
        problem=search.problem, epoch=lineage.epoch, lineage=lineage.id, attempt=len(lineage.attempts) + 1
    )
    shown = visible_to(search, lineage, state.config.cohort.sees)
    return AttemptBegun(position=position, shown=tuple(attempt.id for attempt in shown))


def build_brief(state: RunState, begun: AttemptBegun) -> Brief:
    """The same brief for as long as the attempt is unfinished, whatever the other lineages do meanwhile."""
    search = state.searches[begun.position.problem]
    lineage = search.lineages[begun.position.lineage]
    # A judge's opinion that a second look did not confirm must not be inherited.
    own = [attempt for attempt in lineage.attempts if attempt.verdict.status != "unconfirmed"]
    last = next((attempt for attempt in reversed(own) if not attempt.prediction), None)
    answers = lineage.attempts[-1].answers if lineage.attempts else None
    asks = state.config.controller.questions and not lineage.line and state.unanswered < _MOST_UNANSWERED
    reflections = [attempt.reflection for attempt in lineage.attempts if attempt.reflection]
    tried = {it.fingerprint: it.position.attempt for it in reversed(own) if it.fingerprint}
    if lineage.start and lineage.start.fingerprint:
        tried[lineage.start.fingerprint] = 0
    return Brief(
        position=begun.position,
        task=search.task,
        intent_name=lineage.intent_name,
        intent=lineage.intent,
        best=Exhibit.of_attempt(lineage.best) if lineage.best else None,
        best_is_own=lineage.best is not lineage.start,
        last=Exhibit.of_attempt(last) if last and last is not lineage.best and not last.improved else None,
        reflections=tuple(reflections[max(0, len(reflections) - state.config.cohort.memory) :]),
        memory=remember(own) if asks else None,
        workspace=_workspace(search, lineage) if state.config.has_workspace else None,
        own_tests=own[-1].own_tests if own else None,
        probe=answers.probe if answers else None,
        shown=tuple(Exhibit.of_attempt(search.by_id[name]) for name in begun.shown),
        polishing=lineage.line is not None,
        edits=_wants_edits(state.config.actor.edits, lineage.best),
        tried=tried,
        min_gain=state.config.controller.min_gain,
    )


def _workspace(search: Search, lineage: Lineage) -> Artifact:
    latest = next((it.workspace for it in reversed(lineage.attempts) if it.workspace is not None), None)
    if latest is not None:
        return latest
    start = lineage.start
    return (start.workspace or start.artifact if start else search.task.initial) or {}


def _wants_edits(setting: str, best: Attempt | None) -> bool:
    if setting == "whole" or best is None or best.artifact is None:
        return False
    return setting == "replace" or sum(text.count("\n") for text in best.artifact.values()) > _LONG_PROGRAM_LINES
