"""What the page needs of one search beyond its state: its past moments, and where its attempts lie on the map."""

import cmath
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from unrut.core import events
from unrut.core.events import Event
from unrut.core.state.rewinding import Mark
from unrut.core.state.search import Search

Json = dict[str, Any]

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_ISLAND_RADIUS = 0.34
_NUDGE = 0.14


class Island(NamedTuple):
    """A category's part of the map. They lie on a spiral by age, and one that is renamed stays where it is."""

    number: int
    shadow: complex
    """Its founder's."""

    @property
    def centre(self) -> complex:
        return cmath.rect(math.sqrt(self.number - 1), _GOLDEN_ANGLE * (self.number - 1))


class History:
    def __init__(self, search: Search, cursor: int) -> None:
        self.search = search
        self.marks: list[Mark] = []
        """The last moment with no attempt, that with one, and so on."""
        self.finished_at = dict.fromkeys(search.by_id, cursor)
        """The cursor of the event that holds each attempt."""
        self.changed_at: dict[str, int] = {}
        """That of the latest event to give it a score or a category."""
        self.read_at: list[int] = []
        """That of each reading."""
        self.decided: list[tuple[int, events.Decided]] = []
        self.ended_at: dict[str, int] = {}
        """For each archived lineage, how many attempts the search had by then."""
        self.revised: set[str] = set()
        """The attempts whose verdict is no longer the one that they finished with."""
        self.islands: dict[str, Island] = {}
        self._founded = 0
        self._shadows: dict[str, tuple[float, float]] = {}

    def follow(self, cursor: int, event: Event) -> None:
        """Take in an event that the search has just taken in."""
        match event:
            case events.AttemptFinished(attempt=attempt):
                self.finished_at[attempt.id] = self.changed_at[attempt.id] = cursor
            case events.Measured():
                self._measure(cursor, event)
            case events.Decided(decision=decision):
                self.decided.append((cursor, event))
                if decision.kind not in ("reveal", "replan", "stop"):
                    self._end(decision.lineages)
            case events.Retired(outranked=False):
                self._end(event.lineages)
            case events.Raced():
                self._revise(cursor, event.verdicts)
            case events.Rescored():
                self._revise(cursor, event.verdicts[self.search.problem])

    def place_of(self, attempt: str, number: int) -> tuple[float, float] | None:
        """An attempt moves only with its category. Copies would hide each other, so each is nudged its own way."""
        if not (island := self.islands.get(self.search.category_of.get(attempt, ""))):
            return None
        offset = complex(*self._shadows[attempt]) - island.shadow if attempt in self._shadows else 0j
        nudge = cmath.rect(_NUDGE * math.sqrt(number * math.sqrt(2) % 1), _GOLDEN_ANGLE * number)
        place = island.centre + cmath.rect(_ISLAND_RADIUS * math.tanh(abs(offset)), cmath.phase(offset)) + nudge
        return round(place.real, 3), round(place.imag, 3)

    def _measure(self, cursor: int, event: events.Measured) -> None:
        self.read_at += [cursor] * bool(event.reading)
        self.changed_at |= dict.fromkeys(event.assigned, cursor)
        self._shadows |= event.shadows
        heirs = {new: old for old, new in reversed(event.merged.items())}
        for category in event.founded:
            former = self.islands.get(category.name) or self.islands.get(heirs.get(category.name, ""))
            self._founded += former is None
            shadow = complex(*event.shadows.get(category.exemplar or "", (0, 0)))
            self.islands[category.name] = Island(former.number if former else self._founded, shadow)

    def _revise(self, cursor: int, attempts: Iterable[str]) -> None:
        self.revised.update(attempts)
        self.changed_at |= dict.fromkeys(attempts, cursor)

    def _end(self, lineages: Iterable[str]) -> None:
        self.ended_at |= dict.fromkeys(lineages, len(self.search.attempts))
