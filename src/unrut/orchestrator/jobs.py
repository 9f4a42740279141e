"""Carrying out on the workers what the search core asks for: an attempt, a plan, and the scores around a search."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from unrut.cohort import reflexion
from unrut.cohort.assessment import assess
from unrut.cohort.brief import Brief, Draft
from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Denied
from unrut.cohort.planner import propose
from unrut.core.errors import UnrutError
from unrut.core.events import AttemptDropped, AttemptFinished, Noted, Planned, ProblemOpened, Rechecked
from unrut.core.records import Artifact, Attempt, Position, Verdict
from unrut.metrics.encoders import near_duplicates
from unrut.metrics.instrument import Groundwork
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.earlier_work import inherit
from unrut.orchestrator.policy.planning import PlanRequest
from unrut.orchestrator.policy.search_core import OpeningRequest
from unrut.orchestrator.reader import Reader, lay_groundwork
from unrut.orchestrator.runtime.worker import JobFailed
from unrut.orchestrator.spec import refuse_a_broken_evaluator


async def make_attempt(brief: Brief, dispatcher: Dispatcher, reader: Reader) -> AttemptFinished | AttemptDropped:
    position = brief.position
    live = dispatcher.state.searches[position.problem].live
    # What fails may be the review. The second try then replays the recorded steps, and the score is not lost.
    for work in (reflexion.attempt, reflexion.unreviewed):
        try:
            job = partial(_with_groundwork, work, brief)
            attempt, groundwork = await dispatcher.perform(position, job, wanted=lambda: position.lineage in live)
        except Denied:
            if position.lineage in live:  # The run is over, and the attempt stays open.
                raise
            return AttemptDropped(position=position)
        except JobFailed as failure:
            dispatcher.record(Noted(message=f"An attempt was cut short, and the run went on. {failure}"))
            attempt = _failed(brief, Draft(), failure)
        else:
            if groundwork:
                reader.offer(groundwork)
            break
    return AttemptFinished(attempt=attempt)


async def make_plan(request: PlanRequest, dispatcher: Dispatcher) -> tuple[Planned, list[str]]:
    """The plan, and what the user should hear of it."""
    work = partial(propose, request.brief, [*request.tried, *request.ruts])
    try:
        proposed = await dispatcher.perform(request.brief.position, work)
    except JobFailed as failure:
        proposed = str(failure)
    if isinstance(proposed, str):
        return (planned := request.failed(proposed)), [planned.reason]
    settings, budget = dispatcher.state.config.instrument, dispatcher.embedding_budget()
    try:
        task = request.brief.task
        repeats = await asyncio.to_thread(near_duplicates, proposed, request.tried, task, settings, budget)
    except UnrutError as error:
        return request.planned(proposed, ()), [f"Planned intents are not checked for near-duplicates. {error}"]
    return request.planned(proposed, repeats), []


async def open_problem(
    request: OpeningRequest, starts: Mapping[str, Artifact], dispatcher: Dispatcher
) -> ProblemOpened:
    """`starts` are the starting programs of the intents that have their own."""
    problem, task = request.problem, request.task

    async def scored(artifact: Artifact, intent: str | None = None) -> Attempt:
        position = Position(problem=problem, epoch=0, lineage=f"initial-{intent}" if intent else "initial", attempt=0)
        brief = Brief(position=position, task=task, intent_name=intent)
        try:
            return await dispatcher.perform(position, partial(assess, brief, Draft(artifact=artifact)))
        except JobFailed as failure:
            dispatcher.record(Noted(message=f"A starting program could not be scored. {failure}"))
            return _failed(brief, Draft(artifact=artifact), failure)

    baseline = await scored(task.initial) if task.initial else None
    if baseline:
        refuse_a_broken_evaluator(dispatcher.state.config, task, baseline.verdict)
    own = {name: await scored(files, name) for name, files in starts.items()}
    inherited = await inherit(task, dispatcher)
    return ProblemOpened(problem=problem, task=task, baseline=baseline, starts=own, inherited=tuple(inherited))


async def evaluate_again(attempt: Attempt, dispatcher: Dispatcher) -> Verdict:
    """Always anew, since the point is how the evaluator behaves now."""
    name = f"recheck-{dispatcher.state.evaluations.number}-{attempt.id}"
    position = attempt.position.but(lineage=name, attempt=0)
    verdict = await dispatcher.perform(position, partial(_evaluate, attempt.artifact or {}))
    dispatcher.record(Rechecked(position=position, attempt=attempt.id, verdict=verdict))
    return verdict


async def _with_groundwork(
    work: Callable[[Brief, AttemptContext], Awaitable[Attempt]], brief: Brief, context: AttemptContext
) -> tuple[Attempt, Groundwork | None]:
    attempt = await work(brief, context)
    return attempt, await lay_groundwork(attempt, brief, context.config.instrument)


def _failed(brief: Brief, draft: Draft, failure: JobFailed) -> Attempt:
    return brief.conclude(draft, Verdict(status="error", feedback=str(failure)))


async def _evaluate(artifact: Artifact, context: AttemptContext) -> Verdict:
    return await context.evaluate(artifact)
