"""Scoring work that is paid for already: a run's own under a mended evaluator, or an earlier run's."""

from contextlib import suppress
from functools import partial

from unrut.cohort.assessment import assess, fault_of
from unrut.cohort.brief import Brief, Draft, Exhibit
from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Denied
from unrut.cohort.measuring import measure
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Noted, Rescored
from unrut.core.records import UNSCORED, Artifact, Attempt, Position, Verdict
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.task import Task
from unrut.core.text import clip, count
from unrut.orchestrator.dispatch import Dispatcher, together
from unrut.orchestrator.policy.budget import affordable_evaluations
from unrut.orchestrator.runtime.worker import JobFailed

_MOST_INHERITED = 24
_SHARE_TO_INHERIT = 0.3
"""Of the evaluations that the budget can pay for."""
_UNCHANGED = "The old scores stand, and `unrut resume` goes on with the rescoring."


async def rescore(dispatcher: Dispatcher) -> None:
    """Each verdict has a position, so what was scored before a stop is not scored again."""
    state, verdicts = dispatcher.state, {}
    for problem, search in state.searches.items():
        try:
            verdicts[problem] = await _rescore(search, dispatcher)
        except Denied:
            raise UnrutError(f"The budget cannot pay for the evaluator's usage. Raise it. {_UNCHANGED}") from None
    new = [verdict for by_id in verdicts.values() for verdict in by_id.values()]
    if any(search.best for search in state.searches.values()) and all(verdict.score is None for verdict in new):
        raise UnrutError(
            f"The evaluator now gives none of {count(len(new), 'artifact')} a score, so the old scores stand. "
            f"Mend it, and use `unrut resume --rescore` again.\n{clip(new[0].feedback, 1_000)}"
        )
    message = f"After attempt {state.finished}, {count(len(new), 'artifact')} got new scores from the evaluator."
    dispatcher.record(Rescored(verdicts=verdicts), Noted(message=message))


async def _rescore(search: Search, dispatcher: Dispatcher) -> dict[str, Verdict]:
    """The old best sets the bar, so that under noise only those that now beat it are measured again."""
    kept = [it for it in search.by_id.values() if it.artifact and it.verdict.status in ("ok", "invalid", *UNSCORED)]
    if not kept:
        return {}
    first = search.best or kept[0]
    verdict = await _rescored(search, dispatcher, first, None)
    rest = {it.id: _rescored(search, dispatcher, it, verdict.told) for it in kept if it is not first}
    return {first.id: verdict} | dict(zip(rest, await together(list(rest.values())), strict=True))


def to_inherit(earlier: RunState, task: Task) -> tuple[Attempt, ...]:
    """An earlier run's portfolio, over all of its epochs, and its front."""
    if earlier.config.is_suite:
        raise ConfigError("--from takes a run of one task, not of a suite.")
    search = earlier.searches.get("")
    if not (search and search.best):
        raise ConfigError("The run to start from has no scored work. If its evaluator was at fault, use --rescore.")
    if bool(search.task.repo) != bool(task.repo):
        raise ConfigError("--from cannot mix a task on a repository with a task on loose files.")
    if search.task.language != task.language:
        raise ConfigError(f"The run to start from is in {search.task.language}, and this task in {task.language}.")
    kept = {it.id: it for it in (*search.portfolio(), *search.inherited.values(), *search.front.members)}
    return tuple(
        Attempt(
            position=Position(epoch=0, lineage=f"earlier-{number}", attempt=0),
            intent=attempt.intent,
            artifact=task.laid_over(attempt.artifact or {}),
            fingerprint=None,
            verdict=attempt.verdict,
            idea=attempt.idea,
        )
        for number, attempt in enumerate(search.ranked(kept.values())[:_MOST_INHERITED], start=1)
    )


async def inherit(task: Task, dispatcher: Dispatcher) -> list[Attempt]:
    """The earlier run's verdicts are never believed, since its evaluator and its rules may have been others."""
    state, scored = dispatcher.state, list[Attempt]()
    with suppress(Denied):
        if state.earlier:
            scored.append(await _inherited(task, dispatcher, state.earlier[0], None))
            number = int(min(_SHARE_TO_INHERIT * affordable_evaluations(state), len(state.earlier)))
            rest = state.earlier[1 : max(1, number)]
            scored += await together([_inherited(task, dispatcher, it, scored[0]) for it in rest])
    if len(scored) < len(state.earlier):
        note = f"To spare the budget, only the best {len(scored)} of the earlier run's {len(state.earlier)} are taken."
        dispatcher.record(Noted(message=note))
    return scored


async def _inherited(task: Task, dispatcher: Dispatcher, attempt: Attempt, bar: Attempt | None) -> Attempt:
    best = Exhibit.of_attempt(bar) if bar and not bar.verdict.judged else None
    brief = Brief(position=attempt.position, task=task, intent_name=attempt.intent, best=best)
    draft = Draft(artifact=attempt.artifact, idea=attempt.idea)
    try:
        return await dispatcher.perform(attempt.position, partial(_assess, brief, draft))
    except JobFailed as failure:
        return brief.conclude(draft, Verdict(status="error", feedback=str(failure)))


async def _rescored(search: Search, dispatcher: Dispatcher, attempt: Attempt, bar: float | None) -> Verdict:
    position = Position(problem=search.problem, epoch=0, lineage=f"rescore-{attempt.id}", attempt=0)
    try:
        return await dispatcher.perform(position, partial(_measure, attempt, search.task, bar))
    except JobFailed as failure:
        return Verdict(status="error", feedback=str(failure))


async def _assess(brief: Brief, draft: Draft, context: AttemptContext) -> Attempt:
    return await assess(brief, draft.but(verdict=await _invalid(draft.artifact or {}, brief.task, context)), context)


async def _measure(attempt: Attempt, task: Task, bar: float | None, context: AttemptContext) -> Verdict:
    artifact = attempt.artifact or {}
    invalid = None if attempt.id.startswith("initial") else await _invalid(artifact, task, context)
    return invalid or await measure(artifact, task, bar, context, attempt.own_tests)


async def _invalid(artifact: Artifact, task: Task, context: AttemptContext) -> Verdict | None:
    fault = await fault_of(artifact, task, context)
    return Verdict(status="invalid", feedback=fault) if fault else None
