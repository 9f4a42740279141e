"""The work on a problem that belongs to no lineage: scoring what it starts from, and its winner once more."""

from collections.abc import Mapping
from functools import partial

from unrut.cohort.assessment import assess
from unrut.cohort.brief import Brief, Draft
from unrut.cohort.toolkit import Toolkit
from unrut.core.events import Noted, ProblemOpened, Rechecked
from unrut.core.records import Artifact, Attempt, Position, Verdict
from unrut.core.search import Search
from unrut.core.task import Task
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.findings import unrepeated
from unrut.orchestrator.preflight import refuse_a_broken_evaluator


async def open_problem(problem: str, task: Task, starts: Mapping[str, Artifact], dispatcher: Dispatcher) -> None:
    """Score the starting programs, before any lineage is dealt."""

    async def scored(name: str, artifact: Artifact) -> Attempt:
        brief = Brief(position=Position(problem=problem, epoch=0, lineage=name, attempt=0), task=task)
        return await dispatcher.perform(brief.position, partial(assess, brief, Draft(artifact=artifact)))

    baseline = await scored("initial", task.initial) if task.initial else None
    if baseline:
        refuse_a_broken_evaluator(dispatcher.recorder.state.config, task, baseline.verdict)
    own = {name: await scored(f"initial-{name}", files) for name, files in starts.items()}
    dispatcher.recorder.record(ProblemOpened(problem=problem, task=task, baseline=baseline, starts=own))


async def recheck(search: Search, dispatcher: Dispatcher) -> None:
    """Evaluate the winner again. A judge's score has had its second look already."""
    winner, controller = search.best, dispatcher.recorder.state.config.controller
    if (
        not (controller.recheck and winner and winner.artifact)
        or winner.verdict.judged
        or winner.id in search.rechecked
    ):
        return
    position = winner.position.but(lineage=f"recheck-{winner.id}", attempt=0)
    verdict = await dispatcher.perform(position, partial(_evaluate, winner.artifact))
    warnings = (Noted(message=message) for message in unrepeated(winner, verdict, controller.min_gain))
    dispatcher.recorder.record(Rechecked(position=position, attempt=winner.id, verdict=verdict), *warnings)


async def _evaluate(artifact: Artifact, tools: Toolkit) -> Verdict:
    return await tools.evaluate(artifact)
