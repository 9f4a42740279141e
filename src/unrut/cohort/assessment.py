"""From what an actor produced to an attempt with its verdict."""

from unrut.cohort.brief import Brief, Draft
from unrut.cohort.duplicates import fingerprint
from unrut.cohort.judge import criticise, judge
from unrut.cohort.toolkit import Toolkit
from unrut.core.records import Artifact, Attempt, Verdict


async def assess(brief: Brief, draft: Draft, tools: Toolkit) -> Attempt:
    """Score a draft, unless it has its verdict already or the lineage has made it before."""
    artifact = draft.artifact
    mark = fingerprint(artifact, brief.task.language) if artifact else None
    if mark in brief.tried and not draft.verdict:
        verdict = _duplicate(brief.tried[mark])
    else:
        verdict = draft.verdict or await _score(brief, artifact or {}, tools)
    to_beat = brief.best.score if brief.best and brief.best.score is not None else brief.task.floor
    is_false_success = brief.task.reached_by(verdict.told) and not brief.task.reached_by(verdict.score)
    return Attempt(
        position=brief.position,
        intent=brief.intent_name,
        artifact=artifact,
        fingerprint=mark,
        verdict=verdict,
        improved=brief.task.improves(verdict.told, to_beat, brief.min_gain) and not is_false_success,
        prediction=brief.probe.prediction if brief.probe else None,
        trajectory=draft.trajectory,
        workspace=draft.workspace,
        own_tests=brief.own_tests,
    )


async def _score(brief: Brief, artifact: Artifact, tools: Toolkit) -> Verdict:
    evaluator = tools.config.evaluator
    if evaluator.kind == "judge":
        return await judge(brief, artifact, tools)
    verdict = await tools.evaluate(artifact, brief.own_tests)
    return await criticise(brief, artifact, verdict, tools) if evaluator.rubric and verdict.status == "ok" else verdict


def _duplicate(number: int) -> Verdict:
    original = f"your attempt {number}" if number else "the starting point"
    return Verdict(
        status="duplicate",
        feedback=f"No change: apart from comments, layout and local names this is {original}, so it was not evaluated.",
    )
