"""When a reading is due, what it looks at, and the event that it becomes."""

import asyncio
from collections import Counter, defaultdict

from unrut.core.events import Measured
from unrut.core.records import Attempt, Reading
from unrut.core.search import Search
from unrut.core.state import RunState
from unrut.metrics.reading import Instrument
from unrut.orchestrator.collapse import planned_concentration
from unrut.orchestrator.controller import awaits_reading

_FEWEST_ARTIFACTS = 3
_READINGS_PER_ROUND = 4


def reading_is_due(state: RunState, search: Search) -> bool:
    unread = len(search.attempts) - search.measured
    if unread >= max(1, state.config.cohort.size // _READINGS_PER_ROUND):
        return True
    return unread > 0 and any(awaits_reading(state, lineage) for lineage in search.live.values())


async def take_reading(state: RunState, search: Search, instrument: Instrument, *, closing: bool = False) -> Measured:
    """Read the cohort as it stands now. The lineages go on meanwhile."""
    size, after, planned = state.config.cohort.size, len(search.attempts), planned_concentration(search)
    cohort = _last_cohort(search, size) if closing else [it.latest for it in search.live.values() if it.latest]
    epoch = cohort[0].position.epoch if cohort else search.epoch.number
    members = {attempt.id for attempt in cohort}
    others = [it for it in search.attempts[search.measured :] if it.artifact is not None and it.id not in members]
    known = {name: search.by_id[category.exemplar] for name, category in search.categories.items()}

    survey = await asyncio.to_thread(instrument.read, cohort, others, known, search.category_of)

    by_intent: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for attempt in cohort:
        if attempt.intent:
            by_intent[attempt.intent][survey.assigned.get(attempt.id) or search.category_of[attempt.id]] += 1
    enough = len(cohort) >= max(_FEWEST_ARTIFACTS, size / 2)
    reading = Reading(
        **dict(survey.spread), epoch=epoch, after=after, enough_evidence=enough, planned=planned, by_intent=by_intent
    )
    return Measured(
        problem=search.problem,
        after=after,
        founded=survey.founded,
        assigned=survey.assigned,
        reading=reading if enough or closing else None,
    )


def _last_cohort(search: Search, size: int) -> list[Attempt]:
    """The live lineages' latest artifacts. A slot that was only just dealt is stood in for by one that it replaced."""
    ended = (lineage for lineage in reversed(search.lineages.values()) if lineage.id not in search.live)
    latest = [lineage.latest for lineage in (*search.live.values(), *ended) if lineage.latest]
    epoch = max((attempt.position.epoch for attempt in latest), default=0)
    return [attempt for attempt in latest if attempt.position.epoch == epoch][:size]
