"""Looking back over a search: when it gained, where it was stuck, and whether it was still climbing at the end."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from statistics import mode
from typing import NamedTuple, Self

from unrut.core.config import Config
from unrut.core.records import Attempt, Decision, Reading
from unrut.core.state.search import Search

_LATE = 1 / 3
_WORTHWHILE = 0.05


@dataclass(frozen=True)
class Progress:
    """The best score, attempt by attempt. A start counts as attempt 0."""

    numbers: list[int]
    scores: list[float]
    """The records, and the numbers of the attempts that set them."""
    gains: list[int]
    """The numbers of those that are more than rounding, luck or `min_gain`."""
    attempts: int

    @classmethod
    def of(cls, search: Search, min_gain: float) -> Self:
        sign, numbers, scores, gains = search.task.merit(1), [], [], []
        best = bar = _starting_score(search)
        if best is not None:
            numbers, scores = [0], [best]
        for number, attempt in enumerate(search.attempts, start=1):
            if (score := attempt.verdict.score) is not None and (best is None or sign * score > sign * best):
                numbers.append(number)
                scores.append(best := score)
                if _is_a_gain(search, attempt, bar, min_gain):
                    gains.append(number)
                    bar = score
        return cls(numbers, scores, gains, len(search.attempts))

    def score_after(self, attempts: int) -> float | None:
        records = bisect_right(self.numbers, attempts)
        return self.scores[records - 1] if records else None

    @property
    def stale(self) -> int:
        """Attempts since the last gain."""
        return self.attempts - max(self.gains, default=0)

    @property
    def late(self) -> int:
        """How many of the last attempts the outlook goes by."""
        return round(_LATE * self.attempts)

    @property
    def is_climbing(self) -> bool:
        """`benchmarks/outlook.py` measures how well this foretells a further gain."""
        before = self.score_after(self.attempts - self.late)
        return self.stale < self.late and (before is None or self.is_worthwhile(before, self.scores[-1]))

    def is_worthwhile(self, before: float, after: float) -> bool:
        """Beside the rise so far or, as for an error that falls tenfold again and again, beside the score itself."""
        return abs(after - before) > _WORTHWHILE * min(abs(before - self.scores[0]), abs(before))


class Rut(NamedTuple):
    """Attempts in a row that brought their epoch no gain, for most of which its lineages were on one approach."""

    first: int
    last: int
    category: str

    @property
    def length(self) -> int:
        return self.last - self.first + 1


def ruts_of(search: Search, config: Config, shortest: int, *, unsure: bool = False) -> list[Rut]:
    """With `unsure`, also those that rest on close calls. A reading or two that dip do not end a rut."""
    stretches: list[list[tuple[int, str]]] = []
    lead = 0  # Of the concentrated attempts over the others, in the latest stretch.
    for number, (has_gained, category) in enumerate(_as_read(search, config, unsure), start=1):
        if has_gained or not category:
            lead = 0 if has_gained else max(0, lead - 1)
            continue
        if not lead:
            stretches.append([])
        stretches[-1].append((number, category))
        lead += 1
    ruts = (Rut(it[0][0], it[-1][0], mode(category for _, category in it)) for it in stretches)
    return [rut for rut in ruts if rut.length >= shortest]


def last_reading(readings: Sequence[Reading], decisions: Sequence[Decision]) -> Reading | None:
    """The one that stands for a search."""
    return next(reversed(_telling(readings, decisions)), None)


def _telling(readings: Sequence[Reading], decisions: Sequence[Decision]) -> list[Reading]:
    """The polish concentrates a cohort on purpose, which says nothing of how the search went."""
    polished = {it.epoch: it.after for it in reversed(decisions) if it.kind == "polish"}
    return [it for it in readings if it.enough_evidence and it.after <= polished.get(it.epoch, it.after)]


def _as_read(search: Search, config: Config, unsure: bool) -> Iterator[tuple[bool, str | None]]:
    """For each attempt: whether its epoch gained, and any approach on which that was concentrated.

    A reading holds until the epoch's next one, and its first one from the start.
    """
    read: defaultdict[int, list[tuple[int, str | None]]] = defaultdict(list)
    for reading in _telling(search.readings, search.decisions):
        concentration = (reading.concentration or 0) if unsure else reading.least_concentration
        is_high = concentration > config.controller.concentration
        read[reading.epoch].append((reading.after, search.taxonomy.present_name(reading.leading) if is_high else None))
    if not any(rut for own in read.values() for _, rut in own):
        return
    start, bars = _starting_score(search), dict[int, float | None]()
    for number, attempt in enumerate(search.attempts, start=1):
        epoch, rut = attempt.position.epoch, None
        if has_gained := _is_a_gain(search, attempt, bars.get(epoch, start), config.controller.min_gain):
            bars[epoch] = attempt.score
        elif (own := read[epoch]) and not search.lineages[attempt.position.lineage].line:
            _, rut = own[max(0, bisect_right(own, number, key=itemgetter(0)) - 1)]
        yield has_gained, rut


def _is_a_gain(search: Search, attempt: Attempt, bar: float | None, min_gain: float) -> bool:
    task, verdict = search.task, attempt.verdict
    if task.merit(verdict.score) <= task.merit(bar):  # Nearly all are, and this is much quicker.
        return False
    return task.improves(verdict.score, bar, min_gain, verdict.margin) and task.level(verdict.score) > task.level(bar)


def _starting_score(search: Search) -> float | None:
    return max((start.score for start in search.starting_programs), key=search.task.merit, default=None)
