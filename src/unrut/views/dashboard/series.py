"""What runs along the axis of attempts, up to the present. The page cuts each of these off at its moment."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from unrut.archive.hindsight import Progress
from unrut.core.config import Config
from unrut.core.records import Reading
from unrut.views.dashboard.history import History, Json

_MOST_READINGS = 300


def timeline(history: History, config: Config) -> Json:
    search = history.search
    progress, last = Progress.of(search, config.controller.min_gain), len(search.readings) - 1
    thinned = reversed(range(last, -1, -1 - max(0, last) // _MOST_READINGS))
    kept = {index: search.readings[index] for index in thinned if search.readings[index].enough_evidence}
    return {
        "readings": [
            {"index": index, "at": reading.after, "concentration": reading.concentration, "shares": shares}
            for (index, reading), shares in zip(kept.items(), _shares(history, kept.values()), strict=True)
        ],
        "records": list(zip(progress.numbers, progress.scores, strict=True)),
    }


def _shares(history: History, readings: Iterable[Reading]) -> Iterator[list[tuple[str, float]]]:
    """By today's categories, as in every other view. A reading's own counts may be of guesses that were corrected."""
    search, read = history.search, 0
    latest: dict[str, str | None] = {}
    for reading in readings:
        for attempt in (it for it in search.attempts[read : reading.after] if it.artifact is not None):
            latest.pop(lineage := attempt.position.lineage, None)
            latest[lineage] = search.category_of.get(attempt.id)
        read = reading.after
        at_work = (it for name, it in reversed(latest.items()) if history.ended_at.get(name, read) >= read)
        cohort = Counter(filter(None, islice(at_work, reading.n)))
        yield [(name, round(number / cohort.total(), 4)) for name, number in cohort.most_common()]


def decisions(history: History, since: int = 0) -> list[Json]:
    return [dict(it.decision, shown=it.shown) for cursor, it in history.decided if cursor > since]


def attempts(history: History, since: int = 0) -> list[tuple[object, ...]]:
    """Lists, since there can be tens of thousands. `static/views/lineages.js` names their columns."""
    search = history.search
    return [
        (
            *(index, name, attempt.position.lineage, attempt.intent, attempt.verdict.status, attempt.score),
            *(search.category_of.get(name), history.place_of(name, index)),
            next(iter(search.provenance[name].parents), None),
        )
        for index, attempt in enumerate(search.attempts)
        if history.changed_at[name := attempt.id] > since
    ]


def categories(history: History) -> list[Json]:
    taxonomy = history.search.taxonomy
    return [
        {
            "name": name,
            "number": island.number,
            "color": taxonomy.colors[name],
            "description": taxonomy.descriptions.get(name),
            "centre": (island.centre.real, island.centre.imag),
        }
        for name, island in history.islands.items()
        if name in taxonomy.categories
    ]
