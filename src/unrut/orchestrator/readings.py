"""When a reading is due, what it looks at, and how its doubts are settled."""

import asyncio
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from unrut.cohort.brief import Brief, Exhibit
from unrut.cohort.referee import referee
from unrut.cohort.toolkit import Denied, Interrupted
from unrut.core.events import Measured, Noted, Settled
from unrut.core.records import Attempt, Reading
from unrut.core.search import Search
from unrut.core.state import RunState
from unrut.metrics.reading import Instrument, Survey
from unrut.orchestrator.collapse import planned_concentration
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.findings import ignored_intents
from unrut.orchestrator.pacing import awaits_reading
from unrut.orchestrator.polish import polish_awaits_reading

_READINGS_PER_ROUND = 4


def reading_is_due(state: RunState, search: Search) -> bool:
    unread = len(search.attempts) - search.measured
    if unread >= max(1, state.config.cohort.size // _READINGS_PER_ROUND) or polish_awaits_reading(state, search):
        return True
    return unread > 0 and any(awaits_reading(state, lineage) for lineage in search.live.values())


class Reader:
    """Takes and records the readings of one search."""

    def __init__(self, search: Search, dispatcher: Dispatcher) -> None:
        self._search = search
        self._instrument = Instrument(search.task, dispatcher.recorder.state.config.instrument, dispatcher.purse())
        self._recorder = dispatcher.recorder
        self._dispatcher = dispatcher
        # A reading that is cancelled leaves its thread running, and the instrument takes one call at a time.
        self._one_at_a_time = threading.Lock()
        self._reviewed = 0

    async def read(self, *, closing: bool = False) -> None:
        """Read the cohort as it stands now. The lineages go on meanwhile."""
        search, config = self._search, self._recorder.state.config
        after, planned = len(search.attempts), planned_concentration(search)
        cohort = self._last_cohort() if closing else [it.latest for it in search.live.values() if it.latest]
        epoch = cohort[0].position.epoch if cohort else search.epoch.number
        unread = [attempt for attempt in search.attempts[search.measured :] if attempt.artifact is not None]

        survey = await self._survey(cohort, unread)
        if config.instrument.settle and await self._settle(cohort, survey, most=len(unread)):
            survey = await self._survey(cohort, unread)

        enough = survey.spread.is_evidence_for(config.cohort.size)
        reading = Reading(
            **dict(survey.spread),
            epoch=epoch,
            after=after,
            enough_evidence=enough,
            planned=planned,
            by_intent=self._by_intent(cohort, survey),
        )
        self._recorder.record(
            Measured(
                problem=search.problem,
                after=after,
                founded=survey.founded,
                assigned=survey.assigned,
                shadows=survey.shadows,
                reading=reading if enough or closing else None,
            )
        )
        # This looks at every attempt, so it is done ever more rarely.
        if closing or after >= 2 * self._reviewed:
            self._reviewed = after
            self._recorder.record(*(Noted(message=message) for message in ignored_intents(search)))

    async def _survey(self, cohort: Sequence[Attempt], others: Sequence[Attempt]) -> Survey:
        search = self._search
        known = {name: search.by_id[it.exemplar] if it.exemplar else None for name, it in search.categories.items()}

        def read() -> Survey:
            with self._one_at_a_time:
                return self._instrument.read(cohort, others, known, search.category_of, search.rulings)

        return await asyncio.to_thread(read)

    async def _settle(self, cohort: Sequence[Attempt], survey: Survey, *, most: int) -> int:
        """Ask the referee about up to `most` unsure pairs, and say how many it was.

        The most alike come first: each "same" also answers for every other pair across the two groups that it joins.
        """
        pairs = np.argwhere(np.triu(survey.unsure))
        asked = 0
        with suppress(Denied, Interrupted):
            for row, column in pairs[np.argsort(-survey.similarity[tuple(pairs.T)], kind="stable")]:
                if asked == most:
                    break
                if self._search.rulings.is_open(cohort[row].id, cohort[column].id):
                    await self._ask_referee(cohort[row], cohort[column])
                    asked += 1
        return asked

    async def _ask_referee(self, first: Attempt, second: Attempt) -> None:
        position = first.position.but(lineage=f"{first.id}~{second.id}", attempt=0)
        shown = (Exhibit.of_attempt(first), Exhibit.of_attempt(second))
        brief = Brief(position=position, task=self._search.task, shown=shown)
        same = await self._dispatcher.perform(position, partial(referee, brief))
        self._recorder.record(Settled(position=position, pair=(first.id, second.id), same=same))

    def _by_intent(self, cohort: Sequence[Attempt], survey: Survey) -> dict[str, dict[str, int]]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for attempt in cohort:
            if attempt.intent:
                counts[attempt.intent][survey.assigned.get(attempt.id) or self._search.category_of[attempt.id]] += 1
        return dict(counts)

    def _last_cohort(self) -> list[Attempt]:
        """The live lineages' latest artifacts. For a slot that was only just dealt, one that it replaced stands in."""
        search = self._search
        ended = (lineage for lineage in reversed(search.lineages.values()) if lineage.id not in search.live)
        latest = [lineage.latest for lineage in (*search.live.values(), *ended) if lineage.latest]
        epoch = max((attempt.position.epoch for attempt in latest), default=0)
        return [it for it in latest if it.position.epoch == epoch][: self._recorder.state.config.cohort.size]
