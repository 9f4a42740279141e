"""A run as it stood after so many attempts. It is a state like any other, so all that reads a state can read the past.

Scores and categories are today's: a rescored attempt has its new score, and a renamed category its new name.
"""

from collections import Counter
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Self

from unrut.core.config import Config
from unrut.core.records import Decision, Reading, Usage
from unrut.core.state.calls import Calls
from unrut.core.state.front import Front
from unrut.core.state.run import RunState
from unrut.core.state.search import Epoch, Search


class Mark(NamedTuple):
    """What a later state no longer tells. Of a list that only grows, that is its length."""

    config: Config
    elapsed: float
    usage: Usage
    finished: int
    notes: int
    attempts: int
    lineages: int
    readings: int
    decisions: int
    epoch: int
    reading: Reading | None
    polish: Decision | None

    @classmethod
    def of(cls, state: RunState, search: Search) -> Self:
        run = state.config, state.elapsed, state.usage, state.finished, len(state.notes)
        lengths = len(search.attempts), len(search.lineages), len(search.readings), len(search.decisions)
        return cls(*run, *lengths, search.epoch.number, search.reading, search.polish)


def rewound(state: RunState, search: Search, mark: Mark) -> RunState:
    """With this search as its only one. It shares much with the present, so it must not take events."""
    past = copy(state)
    past.searches = past.open = {search.problem: _rewound_search(search, mark)}
    past.config, past.elapsed, past.usage, past.finished = mark.config, mark.elapsed, mark.usage, mark.finished
    past.notes, past.unfinished, past.calls, past.ended = state.notes[: mark.notes], {}, Calls(), None
    return past


def _rewound_search(search: Search, mark: Mark) -> Search:
    past = copy(search)
    past.attempts = search.attempts[: mark.attempts]
    past.readings, past.decisions = search.readings[: mark.readings], search.decisions[: mark.decisions]
    past.epoch, past.reading, past.polish = Epoch(mark.epoch), mark.reading, mark.polish
    made = Counter(attempt.position.lineage for attempt in past.attempts)
    lineages = islice(search.lineages.values(), mark.lineages)
    past.lineages = {it.id: replace(it, attempts=it.attempts[: made[it.id]]) for it in lineages}
    past.best, past.front, past.race, past.held_out = None, Front(), None, {}
    for attempt in (*past.starting_programs, *past.attempts):
        past.rank(attempt)
    return past
