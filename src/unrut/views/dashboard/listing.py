"""The runs of a folder, sorted so that they can be compared: by task, then by strategy, the best first."""

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import PurePosixPath
from statistics import fmean

from unrut.archive.hindsight import Progress
from unrut.core.errors import UnrutError
from unrut.core.palette import colors_of
from unrut.core.scores import digits_for
from unrut.views import words
from unrut.views.dashboard.following import Follower, Runs
from unrut.views.dashboard.history import Json
from unrut.views.dashboard.moment import Moment

_CURVE_POINTS = 200
_TITLE_WIDTH = 100
_SEED = re.compile(r"seed-\d+")


def listing(runs: Runs) -> Json:
    tasks: defaultdict[tuple[str, str], defaultdict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for name in runs.names():
        try:
            with runs.following(name) as follower:
                run = {"name": name, **_facts(follower, follower.version)}
        except UnrutError as error:
            run = {"name": name, "state": "unreadable", "error": str(error), "task": "", "direction": "", "best": None}
        path = PurePosixPath(name)  # `unrut compare` puts a run into TASK/STRATEGY/seed-N.
        is_of_a_study = path.parent.name and _SEED.fullmatch(path.name)
        task = str(path.parent.parent) if is_of_a_study and path.parent.parent.name else run["task"]
        tasks[task, run["direction"]][path.parent.name if is_of_a_study else name].append(run)
    colors = colors_of(name for groups in tasks.values() for name in groups)
    listed = [_task(*key, tasks[key], colors) for key in sorted(tasks, key=lambda it: not it[1])]
    return {"tasks": listed, "runs": [run for task in listed for group in task["groups"] for run in group["runs"]]}


def _task(title: str, direction: str, groups: dict[str, list[Json]], colors: dict[str, str]) -> Json:
    def rank(score: float | None) -> tuple[bool, float]:
        return score is None, (score or 0) * (1 if direction == "minimize" else -1)

    rows: list[Json] = []
    for name, runs in groups.items():
        scores = [run["best"] for run in runs if run["best"] is not None]
        ranked = [run | {"color": colors[name]} for run in sorted(runs, key=lambda run: rank(run["best"]))]
        rows.append({"name": name, "color": colors[name], "mean": fmean(scores) if scores else None, "runs": ranked})
    rows.sort(key=lambda group: rank(group["mean"]))
    return {
        "key": f"{direction} {title}",
        "title": words.one_line(title, _TITLE_WIDTH),
        "direction": direction,
        "digits": digits_for(it for runs in groups.values() for run in runs for _, it in run.get("scores", ())[-3:]),
        "groups": rows,
    }


@lru_cache(maxsize=1024)
def _facts(follower: Follower, version: str) -> Json:
    """Worked out again only for a new `version`."""
    state, search = follower.state, follower.state.searches.get("")
    best = search.best.score if search and search.best else None
    if state.config.is_suite:
        best = sum(it.is_solved for it in state.searches.values()) / state.started.problems
    progress = search and Progress.of(search, 0)
    records = list(zip(progress.numbers, progress.scores, strict=True)) if progress else []
    readings = [(it.after, it.concentration) for it in search.readings if it.enough_evidence] if search else []
    return {
        "state": follower.state_name,
        "task": "Suites, by solve rate" if state.config.is_suite else state.config.task.prompt,
        "direction": state.config.task.direction,
        "model": state.config.model.name,
        "verdict": next(iter(follower.waits), None) or Moment.of(follower, "", None).standing.headline,
        "best": best,
        "spend": words.spend(state.finished, state.usage),
        "scores": [*records[:: 1 + len(records) // _CURVE_POINTS], (state.finished, best)] if records else [],
        "concentrations": readings[:: 1 + len(readings) // _CURVE_POINTS],
    }
