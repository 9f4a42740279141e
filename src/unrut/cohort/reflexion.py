"""One step of a Reflexion lineage (Shinn et al., arXiv 2303.11366)."""

import ast
from contextlib import suppress

from unrut.cohort.actors import act
from unrut.cohort.asking import consult
from unrut.cohort.assessment import assess, validate
from unrut.cohort.brief import Brief, Draft, Exhibit, Findings, Review
from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Denied
from unrut.cohort.questions import note_giving_up, question
from unrut.core.records import BLAMELESS, Attempt
from unrut.core.syntax import python_tree
from unrut.core.text import clip
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.parsing.replies import visible_text

_REFLECTION_LIMIT = 2_000
_MOST_TESTS = 8
_LONGEST_TEST = 1_000


async def attempt(brief: Brief, context: AttemptContext) -> Attempt:
    """Act, evaluate, then question a gain or reflect on a failure, unless that is left to the attempt that needs it."""
    brief = await _prepared(brief, context)
    if brief.review:
        return await _review_then_act(brief, brief.review, context)
    result = await unreviewed(brief, context)
    if brief.is_reviewed_later or brief.task.reached_by(result.score):
        return result
    subject = Exhibit.of_attempt(result)
    if result.improved and brief.asks:
        return (await question(brief.but(memory=brief.memory.with_attempt(result)), subject, context)).added_to(result)
    return result if result.improved or brief.probe else (await reflect(brief, subject, context)).added_to(result)


async def _review_then_act(brief: Brief, review: Review, context: AttemptContext) -> Attempt:
    findings, before = Findings(), context.beforehand()
    match review.form:
        case "reflection":
            findings = await reflect(brief, review.subject, before)
        case "questions":
            findings = await question(brief, review.subject, before)
        case "questions_given_up":
            note_giving_up(context)
    if probe := findings.answers and findings.answers.probe:
        # Its verdict is among the review's steps, so it cannot be taken for the actor's should the review be left out.
        return findings.added_to(await unreviewed(brief.but(probe=probe), before), review)
    return findings.added_to(await unreviewed(brief.knowing(findings), context), review)


async def unreviewed(brief: Brief, context: AttemptContext) -> Attempt:
    """Act and evaluate, with no call for a review."""
    brief = await _prepared(brief, context)
    draft = Draft(artifact=brief.probe.artifact) if brief.probe else await act(brief, context)
    return await assess(brief, await validate(brief, draft, context), context)


async def reflect(brief: Brief, failure: Exhibit, context: AttemptContext) -> Findings:
    """Why it failed and what to change, if that can be had."""
    if failure.status in BLAMELESS or not brief.most_reflections:
        return Findings()
    try:
        reply = await consult("reflector", brief.but(attempt=failure), context)
    except (Denied, ContextOverflow, Refused):
        return Findings()
    return Findings(reflection=clip(visible_text(reply), _REFLECTION_LIMIT) or None)


async def _prepared(brief: Brief, context: AttemptContext) -> Brief:
    if brief.model and brief.member is not None:
        context.keep_to(brief.model, brief.member)
    return await _with_own_tests(brief, context)


async def _with_own_tests(brief: Brief, context: AttemptContext) -> Brief:
    if not context.config.evaluator.self_written or brief.own_tests is not None:
        return brief
    text = ""
    with suppress(ContextOverflow, Refused):
        text = visible_text(await consult("tester", brief, context))
    asserts = list(dict.fromkeys(filter(_is_assert, map(str.strip, text.splitlines()))))
    if not asserts:
        context.note(
            f"{context.config.model_for('tester').name} wrote no usable test, so a lineage went without its own."
        )
    return brief.but(own_tests="\n".join(asserts[:_MOST_TESTS]))


def _is_assert(line: str) -> bool:
    if not line.startswith("assert") or len(line) > _LONGEST_TEST:
        return False
    try:
        return [type(statement) for statement in python_tree(line).body] == [ast.Assert]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
