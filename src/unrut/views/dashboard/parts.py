"""The parts of which the page's views are made, by name."""

from collections.abc import Callable, Iterable

from unrut.views.dashboard import series, tables, tuning
from unrut.views.dashboard.history import History, Json
from unrut.views.dashboard.moment import Moment, about, header

Part = Callable[[Moment], object]


def _of_a_search(part: Callable[[Moment, History], object]) -> Part:
    return lambda moment: moment.history and part(moment, moment.history)


def _table(part: Part) -> Part:
    return lambda moment: moment.history and part(moment)


def _tuning(moment: Moment) -> Json | None:
    follower = moment.follower
    if not follower.histories:
        return None
    search = follower.history(moment.history.search.problem if moment.history else "").search
    return tuning.tuning(follower.state, search, {}) | {"advice": tuning.advice(follower.state)}


OF_THE_PRESENT: dict[str, Part] = {
    "about": about,
    "categories": _of_a_search(lambda _, history: series.categories(history)),
    "timeline": _of_a_search(lambda moment, history: series.timeline(history, moment.follower.state.config)),
    "decisions": _of_a_search(lambda _, history: series.decisions(history)),
    "attempts": _of_a_search(lambda _, history: series.attempts(history)),
    "tuning": _tuning,
    "controls": lambda moment: tuning.controls(moment.follower.state),
    "suite": lambda moment: None if moment.history else tables.suite(moment),
}
OF_A_MOMENT: dict[str, Part] = {
    "header": header,
    "yields": tables.yields,
    "sizes": _table(tables.sizes),
    "portfolio": _table(tables.portfolio),
    "approaches": _table(tables.approaches),
    "front": _table(tables.front),
    "archive": _table(tables.archive),
    "intents": _table(tables.intents),
    "ancestry": _table(tables.ancestry),
}


def parts_of(moment: Moment, names: Iterable[str]) -> Json:
    wanted = set(names)
    return {name: part(moment) for name, part in (OF_THE_PRESENT | OF_A_MOMENT).items() if name in wanted}
