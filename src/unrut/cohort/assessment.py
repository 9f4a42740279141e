"""From what an actor produced to an attempt with its verdict: check it, mend it if need be, and score it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from unrut.cohort.asking import consult, with_source
from unrut.cohort.brief import Brief, Draft, Exhibit
from unrut.cohort.context import AttemptContext
from unrut.cohort.duplicates import fingerprint, fingerprint_of_patch
from unrut.cohort.judge import criticise, judge
from unrut.cohort.measuring import measure
from unrut.cohort.reading import artifact_from
from unrut.core.languages import language_of
from unrut.core.patch import patch_in
from unrut.core.records import Artifact, Attempt, Verdict
from unrut.core.task import Task
from unrut.core.trial import LONG, is_doubtful
from unrut.models.errors import ContextOverflow, Refused
from unrut.repository.store import BadChange, Store

T = TypeVar("T")

_MOST_ADDED = 2_000_000
"""The characters of code that an artifact may add to its starting files. Data is bounded by `actor.workspace_mb`."""


async def parsing(files: Artifact, work: Callable[[], T]) -> T:
    """Do `work`, which parses `files`. Only if that may take long is it worth a thread, which costs as much again."""
    is_quick = sum(map(len, files.values())) <= LONG and not any(map(is_doubtful, files.values()))
    return work() if is_quick else await asyncio.to_thread(work)


async def validate(brief: Brief, draft: Draft, context: AttemptContext) -> Draft:
    """The draft, mended if need be, or with the verdict that it is invalid."""
    if draft.verdict or draft.artifact is None:
        return draft
    artifact, repairs = draft.artifact, context.config.validation.repairs
    files, task = _files(artifact, brief.task, context.resources.store)
    if excess := _excess(files, task):  # A repair would have to quote it all.
        return draft.but(artifact=None, workspace=None, verdict=Verdict(status="invalid", feedback=excess))
    # A grammar is no compiler. What it objects to earns a repair, and then the evaluator has the last word.
    if repairs and (suspicion := await parsing(files, partial(context.checks.suspicion, files, task))):
        artifact, repairs = await _repair(brief, artifact, suspicion, context), repairs - 1
    while (fault := await fault_of(artifact, brief.task, context)) and repairs:
        artifact, repairs = await _repair(brief, artifact, fault, context), repairs - 1
    return draft.but(artifact=artifact, verdict=Verdict(status="invalid", feedback=fault) if fault else None)


async def fault_of(artifact: Artifact, task: Task, context: AttemptContext) -> str | None:
    store = context.resources.store
    try:
        if store and (fault := store.trespass(patch_in(artifact))):
            return fault
    except BadChange as error:  # An earlier run's patch may be of another base.
        return str(error)
    files, task = _files(artifact, task, store)
    fault = _excess(files, task) or await parsing(files, partial(context.checks.fault, files, task))
    return fault or await context.apply_rule(artifact)


def _excess(files: Artifact, task: Task) -> str | None:
    code = (path for path in files if path == task.main_file or language_of(path) not in (None, "text"))
    added = {path: len(files[path]) - len((task.initial or {}).get(path, "")) for path in code}
    if (total := sum(added.values())) <= _MOST_ADDED:
        return None
    return (
        f"This adds {total:,} characters of code, above all to {max(added, key=added.__getitem__)}, and the limit is "
        f"{_MOST_ADDED:,}. Write less: compute large tables in place of writing them out."
    )


def _files(artifact: Artifact, task: Task, store: Store | None) -> tuple[Artifact, Task]:
    """To check a patch is to check the source files that it changes, against what they were."""
    if not store:
        return artifact, task
    files = {path: text for path, text in store.version(patch_in(artifact)).changed_texts.items() if language_of(path)}
    return files, task.but(initial={path: store.base.get(path, "") for path in files})


async def _repair(brief: Brief, artifact: Artifact, fault: str, context: AttemptContext) -> Artifact:
    subject = Exhibit.of(artifact, Verdict(status="invalid", feedback=fault))
    with suppress(ContextOverflow, Refused):
        reply = await consult("repairer", await with_source(brief.but(attempt=subject), artifact, context), context)
        stopped = bool(context.config.model_for("repairer").stop)
        mended = artifact_from(reply, brief.task, artifact, context, stopped=stopped)
        if not isinstance(mended, Verdict):
            return mended
    return artifact


async def assess(brief: Brief, draft: Draft, context: AttemptContext) -> Attempt:
    """Score a draft, unless it has its verdict already or the lineage has made it before."""
    artifact = draft.artifact
    rule = context.config.evaluator.duplicates
    mark = None
    if artifact and rule != "off":
        work = partial(_fingerprint, artifact, brief.task, context, exact=rule == "exact")
        mark = await (asyncio.to_thread(work) if context.resources.store else parsing(artifact, work))
    if mark in brief.tried and not draft.verdict:
        verdict = _duplicate(brief.tried[mark], exact=rule == "exact")
    else:
        verdict = draft.verdict or await _score(brief, artifact or {}, context)
    return brief.conclude(draft, verdict, mark)


def _fingerprint(artifact: Artifact, task: Task, context: AttemptContext, *, exact: bool) -> str:
    if (store := context.resources.store) and not exact:
        with suppress(BadChange):
            return fingerprint_of_patch(patch := patch_in(artifact), store.base, store.version(patch))
    return fingerprint(artifact, task.language, exact=exact)


async def _score(brief: Brief, artifact: Artifact, context: AttemptContext) -> Verdict:
    evaluator = context.config.evaluator
    if evaluator.kind == "judge":
        return await judge(brief, artifact, context)
    verdict = await measure(artifact, brief.task, brief.best.score if brief.best else None, context, brief.own_tests)
    return (
        await criticise(brief, artifact, verdict, context) if evaluator.rubric and verdict.status == "ok" else verdict
    )


def _duplicate(number: int, *, exact: bool) -> Verdict:
    original = f"your attempt {number}" if number else "the starting point"
    apart = "" if exact else "apart from comments, layout and local names "
    return Verdict(status="duplicate", feedback=f"No change: {apart}this is {original}, so it was not evaluated.")
