"""What each attempt cost, and what it did for the best score. It holds for any scale and direction of the score."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median_low

from unrut.core.records import Attempt, Move, Usage
from unrut.core.state.run import RunState
from unrut.core.state.search import Search

_NOTHING = Usage()


@dataclass(frozen=True, slots=True)
class Credit:
    attempt: Attempt
    move: Move | None
    model: str | None
    usage: Usage
    """With the reflection or the questions that led to it, whichever attempt paid for those."""
    unused_reflection: Usage
    """The cost of a reflection on it that no attempt followed. It is no part of `usage`."""
    paid: bool
    is_record: bool
    rise: float
    """Its share of the rise in its problem's best score."""


def credits_of(state: RunState, search: Search) -> Iterator[Credit]:
    """For each finished attempt, in their order."""
    rises, winners = _rises(search), {attempt.id for attempt in winning_line(search)}
    has_score = {it.id for it in search.lineages.values() if it.start and _is_made(search, it.start)}
    handed_on: dict[str, Usage] = {}
    for attempt in search.attempts:
        lineage, job = search.lineages[attempt.position.lineage], attempt.position.job
        usage, unused = state.costs.get(job, _NOTHING), _NOTHING
        if earlier := handed_on.pop(lineage.id, None):
            usage += earlier
        if not attempt.reviewed and (review := state.reviewing.get(job)):
            if attempt is not lineage.attempts[-1]:
                usage, handed_on[lineage.id] = less(usage, review), review
            elif not attempt.improved:
                usage, unused = less(usage, review), review
        # A lineage's first score improves on nothing, so it has to prove itself against the other lineages.
        has_gained = attempt.improved if lineage.id in has_score else attempt.id in winners
        if attempt.score is not None:
            has_score.add(lineage.id)
        made, is_record = search.provenance[attempt.id], attempt.id in rises
        rise = rises.get(attempt.id, 0.0)
        yield Credit(attempt, made.move, made.model, usage, unused, has_gained or is_record, is_record, rise)


def winning_line(search: Search) -> list[Attempt]:
    """The first best attempt, the one it built on, and so on. It is empty if no attempt achieved anything."""
    line: list[Attempt] = []
    has_achieved = search.best and search.task.level(search.best.score) > _starting_level(search)
    attempt = next(iter(joint_best(search)), search.best) if has_achieved else None
    while attempt and not attempt.is_start:
        line.append(attempt)
        parents = (search.by_id[name] for name in search.provenance[attempt.id].parents)
        attempt = next((parent for parent in parents if not parent.is_start), None)
    return line


def joint_best(search: Search) -> list[Attempt]:
    """The attempts that have the best score but for rounding, in order. A race or a tradeoff leaves no tie."""
    task, best = search.task, search.best
    if best is None or search.race or task.tradeoffs:
        return [best] if best and not best.is_start else []
    top, score = task.level(best.score), best.score or 0
    near = (it for it in search.attempts if it.score is not None and math.isclose(it.score, score))
    return [it for it in near if task.level(it.score) == top]


def total(usages: Iterable[Usage]) -> Usage:
    return sum((usage for usage in usages if usage is not _NOTHING), _NOTHING)


def less(whole: Usage, part: Usage) -> Usage:
    return whole.but(
        calls=whole.calls - part.calls,
        input_tokens=whole.input_tokens - part.input_tokens,
        output_tokens=whole.output_tokens - part.output_tokens,
        usd=None if whole.usd is None or part.usd is None else max(0.0, round(whole.usd - part.usd, 12)),
    )


def _is_made(search: Search, attempt: Attempt) -> bool:
    """By a lineage, of this run or of an earlier one."""
    return not attempt.is_start or attempt.id in search.inherited


def _rises(search: Search) -> dict[str, float]:
    """The attempts that set a record, each with its share of the way from the starting level to the best."""
    start = _starting_level(search)
    levels, records = [start], []
    for attempt in search.attempts:
        if (merit := search.task.level(attempt.score)) > levels[-1]:
            levels.append(merit)
            records.append(attempt.id)
    if math.isinf(way := levels[-1] - start):
        return {name: float(name == records[-1]) for name in records}
    return {name: (levels[index + 1] - levels[index]) / way for index, name in enumerate(records)}


def _starting_level(search: Search) -> float:
    """The merit that was to be had without a search: the starting program's, or else that of a middling first try.

    The run's very first score will not do. One wild miss would give the next attempt nearly all of the rise.
    """
    merit = search.task.level
    starts = (start.score for start in search.starting_programs)
    if given := [merit(score) for score in (*starts, search.task.floor) if score is not None]:
        return max(given)
    best = merit(search.best.score if search.best else None)
    firsts = (next((it.score for it in own.attempts if it.score is not None), None) for own in search.lineages.values())
    return median_low([it for it in map(merit, firsts) if -math.inf < it < best] or [-math.inf])
