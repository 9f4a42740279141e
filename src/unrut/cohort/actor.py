"""The actor that answers with a single reply."""

from unrut.cohort.brief import Brief, Draft
from unrut.cohort.consult import consult
from unrut.cohort.toolkit import Toolkit
from unrut.core.records import Verdict
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import read_artifact


async def act(brief: Brief, tools: Toolkit) -> Draft:
    try:
        reply = await consult("actor", brief, tools)
    except ContextOverflow as error:
        return Draft(verdict=Verdict(status="context_overflow", feedback=str(error)))
    except Refused as error:
        return Draft(verdict=Verdict(status="refused", feedback=str(error)))
    base = brief.best.artifact if brief.best else None
    read = read_artifact(reply, brief.task, base, stopped=bool(tools.config.model_for("actor", brief.intent).stop))
    return Draft(verdict=read) if isinstance(read, Verdict) else Draft(artifact=read)
