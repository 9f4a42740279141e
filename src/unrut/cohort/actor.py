"""The actors: one reply, a ReAct agent with tools or in an environment, and a command-line agent."""

from unrut.cohort.brief import Brief, Draft
from unrut.cohort.command_agent import run_command_agent
from unrut.cohort.consult import consult
from unrut.cohort.environment_world import EnvironmentWorld
from unrut.cohort.react import react
from unrut.cohort.tool_world import ToolWorld
from unrut.cohort.toolkit import Toolkit
from unrut.core.records import Verdict
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import read_artifact


async def act(brief: Brief, tools: Toolkit) -> Draft:
    if environment := tools.equipment.environment:
        async with environment.episode(tools.problem.data if tools.problem else None) as episode:
            return await react(brief, EnvironmentWorld(brief, episode, tools), tools)
    match tools.config.actor.kind:
        case "react":
            world = ToolWorld(brief, tools)
            return await world.or_best_trial(await react(brief, world, tools))
        case "command":
            return await run_command_agent(brief, tools)
        case "reply":
            return await _reply(brief, tools)


async def _reply(brief: Brief, tools: Toolkit) -> Draft:
    try:
        reply = await consult("actor", brief, tools)
    except ContextOverflow as error:
        return Draft(verdict=Verdict(status="context_overflow", feedback=str(error)))
    except Refused as error:
        return Draft(verdict=Verdict(status="refused", feedback=str(error)))
    base = brief.best.artifact if brief.best else None
    read = read_artifact(reply, brief.task, base, stopped=bool(tools.config.model_for("actor", brief.intent).stop))
    return Draft(verdict=read) if isinstance(read, Verdict) else Draft(artifact=read)
