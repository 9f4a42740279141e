"""One step of a Reflexion lineage (Shinn et al., arXiv 2303.11366)."""

from unrut.cohort.actor import act
from unrut.cohort.assessment import assess
from unrut.cohort.brief import Brief, Draft, Exhibit
from unrut.cohort.consult import consult
from unrut.cohort.own_tests import with_own_tests
from unrut.cohort.questions import question
from unrut.cohort.toolkit import Denied, Toolkit
from unrut.cohort.validation import validate
from unrut.core.records import Attempt
from unrut.core.text import clip
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.replies import visible_text

_REFLECTION_LIMIT = 2_000
_NO_FAULT_OF_ITS_OWN = ("empty", "context_overflow", "refused", "unconfirmed")


async def attempt(brief: Brief, tools: Toolkit) -> Attempt:
    """Act, evaluate, then question a success or reflect on a failure."""
    brief = await with_own_tests(brief, tools)
    draft = Draft(artifact=brief.probe.artifact) if brief.probe else await act(brief, tools)
    result = await assess(brief, await validate(brief, draft, tools), tools)
    if brief.task.reached_by(result.score):
        return result
    if result.improved:
        return await question(brief, result, tools)
    return await reflect(brief, result, tools)


async def reflect(brief: Brief, failure: Attempt, tools: Toolkit) -> Attempt:
    """The attempt with why it failed and what to change. It stands even if that can never be had."""
    if failure.verdict.status in _NO_FAULT_OF_ITS_OWN or brief.probe or not tools.config.cohort.memory:
        return failure
    try:
        reply = await consult("reflector", brief.but(attempt=Exhibit.of_attempt(failure)), tools)
    except (Denied, ContextOverflow, Refused):
        return failure
    return failure.but(reflection=clip(visible_text(reply), _REFLECTION_LIMIT) or None)
