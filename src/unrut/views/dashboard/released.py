"""Two routes that were released, and that the page has no more use for."""

from bisect import bisect_right
from collections.abc import Sequence

from unrut.core.records import Reading
from unrut.views.dashboard import series
from unrut.views.dashboard.following import Follower
from unrut.views.dashboard.history import Json
from unrut.views.dashboard.moment import Moment, about, header
from unrut.views.dashboard.parts import parts_of

_MOST_ATTEMPTS_READ = 200_000


def updates(follower: Follower, problem: str, cursor: int) -> Json:
    update: Json = {"cursor": follower.cursor, "state": follower.state_name}
    if cursor >= follower.cursor:
        return update
    moment = _moment(follower, problem, None) if follower.histories else Moment.of(follower, "", None)
    now = header(moment)
    update["about"] = about(moment) | {name: now[name] for name in ("reason", "time", "notes")}
    if not (history := moment.history):
        return update
    readings = history.search.readings
    return update | {
        "now": (_read(readings[-1]) if readings else {}) | now,
        "attempts": [row[:-1] for row in series.attempts(history, cursor)],
        "moments": _moments(follower, problem, readings[bisect_right(history.read_at, cursor) :]),
        "decisions": series.decisions(history, cursor),
        "categories": series.categories(history),
    }


def _moments(follower: Follower, problem: str, readings: Sequence[Reading]) -> list[Json]:
    """A verdict takes a look at every attempt before it, so in a long run only the latest moments have theirs."""
    first = len(readings) - max(1, _MOST_ATTEMPTS_READ // max(1, follower.state.finished))
    return [
        _read(it) | (header(_moment(follower, problem, it.after)) if number >= first else {})
        for number, it in enumerate(readings)
    ]


def _read(reading: Reading) -> Json:
    return {
        "at": reading.after,
        "epoch": reading.epoch,
        "concentration": reading.concentration,
        "approaches": reading.effective_approaches,
        "lineages": reading.n,
        "shares": [(name, number / reading.n) for name, number in reading.counts.items()],
    }


def tables(follower: Follower, problem: str, at: int | None) -> Json:
    moment = _moment(follower, problem, at)
    parts = parts_of(moment, ("intents", "tuning", "approaches", "portfolio", "archive", "front"))
    tradeoffs, members = list(moment.search.task.tradeoffs), parts["front"]["members"]
    return parts | {"at": len(moment.search.attempts), "tradeoffs": tradeoffs, "front": members}


def _moment(follower: Follower, problem: str, at: int | None) -> Moment:
    """Of the first problem, unless another is named."""
    return Moment.of(follower, follower.history(problem if problem in follower.histories else "").search.problem, at)
