"""One problem's search as the page draws it, built up event by event so that a poll costs only what is new."""

import cmath
import math
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from unrut.core import events
from unrut.core.events import Event
from unrut.core.search import Search
from unrut.core.state import RunState
from unrut.dashboard.verdict import moment_of

Json = dict[str, Any]

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_ISLAND_RADIUS = 0.34
_NUDGE = 0.14


@dataclass
class _Feed:
    """Items in the order of the cursors at which they came."""

    cursors: list[int] = field(default_factory=list)
    items: list[Json] = field(default_factory=list)

    def add(self, cursor: int, item: Json) -> None:
        self.cursors.append(cursor)
        self.items.append(item)

    def since(self, cursor: int) -> list[Json]:
        return self.items[bisect_right(self.cursors, cursor) :]


class Story:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.finished_at: dict[str, int] = {}
        """The cursor of the event that holds each attempt."""
        self.ended_at: dict[str, int] = {}
        """For each archived lineage, how many attempts the search had by then."""
        self._index: dict[str, int] = {}
        self._changed_at: dict[str, int] = {}
        self._places: dict[str, tuple[float, float]] = {}
        self._islands: dict[str, tuple[float, float, float, float]] = {}
        self._moments, self.decisions, self._categories = _Feed(), _Feed(), _Feed()

    def follow(self, cursor: int, event: Event, state: RunState) -> None:
        """Take in an event that the state has just taken in."""
        match event:
            case events.ProblemOpened():
                self.finished_at |= dict.fromkeys(self.search.by_id, cursor)
            case events.AttemptFinished(attempt=attempt):
                self.finished_at[attempt.id] = self._changed_at[attempt.id] = cursor
                self._index[attempt.id] = len(self._index)
            case events.Measured():
                self._measured(cursor, event)
                self._moments.add(cursor, moment_of(state, self.search))
            case events.Decided(decision=decision):
                self.decisions.add(cursor, decision.model_dump() | {"shown": event.shown})
                if decision.kind not in ("reveal", "stop"):
                    self._end(decision.lineages)
                    self._moments.add(cursor, moment_of(state, self.search))
            case events.Retired():
                self._end(event.lineages)

    def since(self, cursor: int) -> Json:
        changed = takewhile(lambda item: item[1] > cursor, reversed(self._changed_at.items()))
        return {
            "attempts": [self._row(name) for name, _ in changed],
            "moments": self._moments.since(cursor),
            "decisions": self.decisions.since(cursor),
            "categories": self._categories.since(cursor),
        }

    def _row(self, name: str) -> tuple[object, ...]:
        """A list, since there can be tens of thousands. `static/store.js` names its columns."""
        attempt = self.search.by_id[name]
        facts = (attempt.position.lineage, attempt.intent, attempt.verdict.status, attempt.score)
        return (self._index[name], name, *facts, self.search.category_of.get(name), self._places.get(name))

    def _end(self, lineages: tuple[str, ...]) -> None:
        self.ended_at |= dict.fromkeys(lineages, len(self.search.attempts))

    def _measured(self, cursor: int, event: events.Measured) -> None:
        """Each category gets an island, on a spiral by age, and nothing that has a place ever moves."""
        colors = self.search.colors if event.founded else {}
        for category in event.founded:
            radius, angle = math.sqrt(len(self._islands)), _GOLDEN_ANGLE * len(self._islands)
            centre = (radius * math.cos(angle), radius * math.sin(angle))
            self._islands[category.name] = (*centre, *event.shadows.get(category.exemplar or "", (0, 0)))
            self._categories.add(cursor, {"name": category.name, "color": colors[category.name], "centre": centre})
        for name, category_name in event.assigned.items():
            if name not in self._places:
                x, y, x0, y0 = self._islands[category_name]
                dx, dy = event.shadows.get(name, (x0, y0))
                distance = math.hypot(dx - x0, dy - y0)
                scale = _ISLAND_RADIUS * math.tanh(distance) / (distance or 1)
                # Copies would hide each other, so each is nudged in a direction of its own.
                turn = self._index[name]
                nudge = cmath.rect(_NUDGE * math.sqrt(turn * math.sqrt(2) % 1), _GOLDEN_ANGLE * turn)
                place = complex(x, y) + complex(dx - x0, dy - y0) * scale + nudge
                self._places[name] = (round(place.real, 3), round(place.imag, 3))
            self._changed_at.pop(name, None)
            self._changed_at[name] = cursor
