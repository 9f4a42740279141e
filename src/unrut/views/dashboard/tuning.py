"""Changing a live run from the page: what a change would do, and the YAML that makes it last."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

import yaml

from unrut.archive.advice import advise
from unrut.core import events
from unrut.core.config import Config, Intent
from unrut.core.config.loading import load_config
from unrut.core.errors import ConfigError
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.text import count
from unrut.orchestrator.policy.budget import spent
from unrut.orchestrator.policy.collapse import leaders
from unrut.orchestrator.policy.dealing import deal, intents_of
from unrut.orchestrator.policy.search_core import SearchCore
from unrut.orchestrator.steering import steered
from unrut.views.dashboard.history import Json

_NAMES_LISTED = 6


def tuning(state: RunState, search: Search, weights: Mapping[str, object]) -> Json:
    """What would follow from these weights, with the others left as they are. Raises ConfigError for a bad one."""
    present, size = intents_of(state, search), state.config.cohort.size
    if unknown := weights.keys() - present.keys():
        raise ConfigError(f'The run no longer has the intent "{min(unknown)}".')
    if not present:
        return {"size": size, "intents": [], "written": {}, "yaml": "", "effects": []}
    changed = {name: _as_written(it) | {"weight": weights.get(name, it.weight)} for name, it in present.items()}
    config = load_config(state.config, {"cohort.intents": changed})
    intents, is_fixed = config.cohort.written, config.controller.policy == "fixed"
    holders = search.live.values() if is_fixed else [it.lineage for it in search.running.values()]
    held = Counter(it.intent_name for it in holders if it.intent and it.intent_name)
    slots = Counter(deal(intents, size, held=Counter(), dealt=Counter({n: -held[n] for n in intents}), last_deal=()))
    return {
        "size": size,
        "is_fixed": is_fixed,
        "intents": [
            {"name": name, "brief": it.brief, "weight": it.weight, "held": held[name], "slots": slots[name]}
            for name, it in intents.items()
        ],
        "written": {name: _as_written(intent) for name, intent in intents.items()},
        "yaml": _cohort_yaml(config),
        "effects": list(_of_new_weights(state, search, config, slots)) if weights and not state.ended else [],
    }


def advice(state: RunState) -> list[Json]:
    with suppress(ConfigError):  # It has no intents, or no attempts yet.
        return [it.model_dump() for it in advise({"The run": state}).intents]
    return []


def controls(state: RunState) -> Json:
    used = spent(state) | {"attempts": state.finished}
    return {
        "limits": [(unit, limit, used[unit]) for unit, limit in state.config.budget.limits.items()],
        "is_polishing": any(search.polish for search in state.open.values()),
    }


def budget_changes(limits: Mapping[str, object]) -> dict[str, object]:
    return {f"budget.{unit}": limit for unit, limit in limits.items()}


def of_a_new_budget(state: RunState, limits: Mapping[str, object]) -> list[str]:
    """What would follow. Raises ConfigError for a bad limit."""
    config, used = steered(state, budget_changes(limits)), spent(state)
    if reached := [unit for unit, limit in config.budget.limits.items() if used[unit] >= limit]:
        return [f"The limit on {reached[0]} is reached already, so the run ends once the work under way is in."]
    return [it.decision.reason for it in _adjustments(state, config) if isinstance(it, events.Decided)]


def _of_new_weights(state: RunState, search: Search, config: Config, slots: Counter[str]) -> Iterator[str]:
    if state.config.cohort.intents == "auto":
        where = "for every problem" if config.is_suite else "after a restart too"
        yield f"The planner is turned off. These intents are used from now on, {where}."
    elif config.is_suite:
        yield "The weights apply to every problem that is open or still to come."
    decisions = [it.decision for it in _adjustments(state, config) if isinstance(it, events.Decided)]
    ended = [name for decision in decisions for name in decision.lineages]
    if search.polish:
        ends = "There is budget to search again, so the polish ends and the run restarts with these weights."
        yield ends if ended else "The polish uses no intents, so nothing changes unless you also raise the budget."
        return
    if ended:
        names = ", ".join(ended[:_NAMES_LISTED]) + ", ..." * (len(ended) > _NAMES_LISTED)
        yield f"This archives {count(len(ended), 'lineage')}: {names}."
    is_fixed = config.controller.policy == "fixed"
    kept = Counter(it.intent_name for it in search.live.values() if it.id not in ended)
    for leader in sorted(leaders(search, config)):
        name = search.live[leader].intent_name or ""
        has_no_room = kept[name] > slots[name] if is_fixed else not slots[name] and not _weight(config, name)
        if name and has_no_room:
            yield f'{leader} is a leader, so it goes on with "{name}" until a restart.'
    if not is_fixed:
        yield "The weights steer fresh samples, together with the results. Work on the best lineages goes on."
    elif not ended:
        yield "No lineage moves now. The weights apply whenever a slot is dealt again."


def _weight(config: Config, name: str) -> float:
    return config.cohort.written[name].weight if name in config.cohort.written else 0


def _adjustments(state: RunState, config: Config) -> list[events.Event]:
    """What the run's own policy would do at once."""
    supposed, made = copy(state), list[events.Event]()
    supposed.config = config
    SearchCore(supposed, lambda *new: made.extend(new), {}).adjust(state.config)
    return made


def _as_written(intent: Intent) -> Json:
    return intent.model_dump(mode="json", exclude_defaults=True)


def _cohort_yaml(config: Config) -> str:
    """The whole section, so that it can take the place of the user's own. The evaluator mostly lies beside that."""
    evaluator, cohort = config.evaluator, config.cohort.model_dump(mode="json", exclude_defaults=True)
    starts = [path for intent in config.cohort.written.values() for path in intent.initial]
    beside = evaluator.folder or next((it.parent for it in (evaluator.file, *config.task.initial, *starts) if it), None)
    settings: dict[str, Any] = {"size": config.cohort.size, **cohort}
    for intent in (it for it in settings["intents"].values() if "initial" in it):
        intent["initial"] = [Path(os.path.relpath(path, beside)).as_posix() for path in intent["initial"]]
    text = yaml.safe_dump({"cohort": settings}, allow_unicode=True, sort_keys=False, width=math.inf)
    return "# Paths are relative to the evaluator's folder.\n" * bool(starts) + text
