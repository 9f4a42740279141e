"""From what an actor produced to an attempt with its verdict."""

from unrut.cohort.brief import Brief
from unrut.cohort.duplicates import fingerprint
from unrut.cohort.toolkit import Toolkit
from unrut.core.records import Artifact, Attempt, Verdict


async def assess(brief: Brief, produced: Artifact | Verdict, tools: Toolkit) -> Attempt:
    """Score an artifact, unless the lineage has made it before."""
    if isinstance(produced, Verdict):
        artifact, mark, verdict = None, None, produced
    else:
        artifact, mark = produced, fingerprint(produced, brief.task.language)
        verdict = _duplicate(brief.tried[mark]) if mark in brief.tried else await score(brief, artifact, tools)
    return Attempt(
        position=brief.position,
        intent=brief.intent_name,
        artifact=artifact,
        fingerprint=mark,
        verdict=verdict,
        improved=brief.task.improves(verdict.told, brief.best.score if brief.best else None, brief.min_gain),
        prediction=brief.probe.prediction if brief.probe else None,
        own_tests=brief.own_tests,
    )


async def score(brief: Brief, artifact: Artifact, tools: Toolkit) -> Verdict:
    return await tools.evaluate(artifact)


def _duplicate(number: int) -> Verdict:
    original = f"your attempt {number}" if number else "the starting point"
    return Verdict(
        status="duplicate",
        feedback=f"No change: apart from comments, layout and local names this is {original}, so it was not evaluated.",
    )
