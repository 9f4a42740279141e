"""The validation loop: a deterministic check, and a cheap turn to mend what it finds, before an evaluation is spent."""

from contextlib import suppress

from unrut.cohort.brief import Brief, Draft, Exhibit
from unrut.cohort.consult import consult
from unrut.cohort.toolkit import Toolkit
from unrut.core.records import Artifact, Verdict
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import read_artifact


async def validate(brief: Brief, draft: Draft, tools: Toolkit) -> Draft:
    """The draft, mended if need be, or with the verdict that it is invalid."""
    if draft.verdict or draft.artifact is None:
        return draft
    artifact, repairs = draft.artifact, tools.config.validation.repairs
    # A grammar is no compiler. What it objects to earns a repair, and then the evaluator has the last word.
    if repairs and (suspicion := tools.checks.suspicion(artifact, brief.task)):
        artifact, repairs = await _repair(brief, artifact, suspicion, tools), repairs - 1
    while (fault := await _fault(brief, artifact, tools)) and repairs:
        artifact, repairs = await _repair(brief, artifact, fault, tools), repairs - 1
    return draft.but(artifact=artifact, verdict=Verdict(status="invalid", feedback=fault) if fault else None)


async def _fault(brief: Brief, artifact: Artifact, tools: Toolkit) -> str | None:
    return tools.checks.fault(artifact, brief.task) or await tools.apply_rule(artifact)


async def _repair(brief: Brief, artifact: Artifact, fault: str, tools: Toolkit) -> Artifact:
    subject = Exhibit.of(artifact, Verdict(status="invalid", feedback=fault))
    with suppress(ContextOverflow, Refused):
        reply = await consult("repairer", brief.but(attempt=subject), tools)
        mended = read_artifact(reply, brief.task, artifact, stopped=bool(tools.config.model_for("repairer").stop))
        if not isinstance(mended, Verdict):
            return mended
    return artifact
