"""One step of a Reflexion lineage (Shinn et al., arXiv 2303.11366): act, evaluate, and reflect on a failure."""

from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.duplicates import fingerprint
from unrut.cohort.toolkit import Denied, Toolkit
from unrut.core.config import Role
from unrut.core.records import Artifact, Attempt, Reply, Verdict
from unrut.core.text import clip
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import read_artifact, visible_text

_REFLECTION_LIMIT = 2_000
_NOTHING_TO_LEARN_FROM = ("empty", "context_overflow", "refused")


async def attempt(brief: Brief, tools: Toolkit) -> Attempt:
    """Act, evaluate, then reflect unless the attempt improved."""
    produced = await act(brief, tools)
    result = await evaluate(brief, produced, tools)
    if result.improved or brief.task.reached_by(result.score):
        return result
    return result.but(reflection=await reflect(brief, result, tools))


async def act(brief: Brief, tools: Toolkit) -> Artifact | Verdict:
    """The actor's artifact, or the verdict that there is none."""
    try:
        reply = await consult("actor", brief, tools)
    except ContextOverflow as error:
        return Verdict(status="context_overflow", feedback=str(error))
    except Refused as error:
        return Verdict(status="refused", feedback=str(error))
    base = brief.best.artifact if brief.best else None
    return read_artifact(reply, brief.task, base, stopped=bool(tools.config.model_for("actor").stop))


async def evaluate(brief: Brief, produced: Artifact | Verdict, tools: Toolkit) -> Attempt:
    """Score an artifact, unless the lineage has made it before."""
    if isinstance(produced, Verdict):
        artifact, mark, verdict = None, None, produced
    else:
        artifact, mark = produced, fingerprint(produced, brief.task.language)
        verdict = _duplicate(brief.tried[mark]) if mark in brief.tried else await tools.evaluate(artifact)
    return Attempt(
        position=brief.position,
        intent=brief.intent_name,
        artifact=artifact,
        fingerprint=mark,
        verdict=verdict,
        improved=brief.task.improves(verdict.score, brief.best.score if brief.best else None, brief.min_gain),
    )


async def reflect(brief: Brief, failure: Attempt, tools: Toolkit) -> str | None:
    """Why the attempt failed and what to change. The attempt stands even if this cannot be had."""
    if not tools.config.cohort.memory or failure.verdict.status in _NOTHING_TO_LEARN_FROM:
        return None
    try:
        reply = await consult("reflector", brief.but(attempt=Exhibit.of_attempt(failure)), tools)
    except (Denied, ContextOverflow, Refused):
        return None
    return clip(visible_text(reply), _REFLECTION_LIMIT) or None


async def consult(role: Role, brief: Brief, tools: Toolkit) -> Reply:
    """Put the brief to a role's model, and once more in compact form if it does not fit."""
    try:
        return await tools.ask(role, tools.prompts.messages(role, brief))
    except ContextOverflow:
        return await tools.ask(role, tools.prompts.messages(role, brief.compacted()))


def _duplicate(number: int) -> Verdict:
    original = f"your attempt {number}" if number else "the starting point"
    return Verdict(
        status="duplicate",
        feedback=f"No change: apart from comments, layout and local names this is {original}, so it was not evaluated.",
    )
