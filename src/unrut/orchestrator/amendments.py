"""Changing the config of a run that has begun, by steering or on resuming."""

import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from unrut.core.config import Config
from unrut.core.config_file import load_config
from unrut.core.errors import ConfigError
from unrut.core.events import Event
from unrut.core.search import Search
from unrut.core.state import RunState
from unrut.orchestrator.controller import funds, restart
from unrut.orchestrator.dealing import intents_of, rebalance

_LIVE = ("budget.*", "controller.*", "cohort.intents*", "cohort.adapt", "cohort.attempts", "cohort.memory")
# Old and new scores could not be compared after a change to these, nor old and new lineages.
_FIXED = (
    "task.*",
    "cohort.intents.*.initial",
    *(f"evaluator.{key}" for key in ("kind", "command", "rubric", "self_written")),
)


def steered(state: RunState, changes: Mapping[str, Any]) -> Config:
    """The config with `changes` that a live run can take, or a `ConfigError`."""
    config = amended(state, state.config, changes)
    for key in differences(state.config, config):
        if not _matches(key, _LIVE):
            raise ConfigError(
                f"{key} cannot change on a live run. Stop the run, and give it to `unrut resume`. "
                f"These can: {', '.join(_LIVE)}."
            )
    for name in {model.name for model in config.models} - {model.name for model in state.config.models}:
        raise ConfigError(f"{name} is new to this run. Stop the run, and add it with `unrut resume`.")
    return config


def amended(state: RunState, config: Config, changes: Mapping[str, Any]) -> Config:
    """`config` with `changes` that leave what is recorded comparable, or a `ConfigError`."""
    changed = load_config(config, _plan_as_written(state, changes) | dict(changes))
    for key, (_, new) in differences(config, changed).items():
        if _matches(key, _FIXED) and (new or key.startswith(("task.", "evaluator."))):
            raise ConfigError(f"{key} cannot change once a run has begun. Start a new run, from this one's best.")
    given_up = any(not search.is_solved for name, search in state.searches.items() if name not in state.open)
    if given_up and changed.cohort.attempts > config.cohort.attempts:
        raise ConfigError(
            "cohort.attempts cannot grow: some of this suite's problems have been closed at the old limit."
        )
    if changed.budget.usd and state.usage.usd is None:
        raise ConfigError("budget.usd cannot be set: this run has made calls whose price is not known.")
    return changed


def consequences(state: RunState, search: Search, before: Config) -> list[Event]:
    """What follows for a cohort from the change of config that has just been recorded."""
    config = state.config
    may_restart = config.controller.restart != "never" and funds(state, search, config.cohort.size)
    if search.polish and config != before and may_restart:
        return restart(search, "There is budget to search again, so the polish is over.")
    is_changed = (config.cohort.intents, config.cohort.size) != (before.cohort.intents, before.cohort.size)
    return rebalance(state, search) if is_changed else []


def relocated(config: Config, old: Path, new: Path) -> Config:
    """The config of a run whose folder has moved: a file that is gone is looked for as if it had moved along."""

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: moved(child) for key, child in value.items()}
        if isinstance(value, tuple):
            return [moved(child) for child in value]
        if isinstance(value, Path) and not value.exists():
            there = Path(os.path.normpath(new / os.path.relpath(value, old)))
            return there if there.exists() else value
        return value

    return config if old == new else load_config(moved(config.model_dump()))


def differences(before: Config, after: Config) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each dotted key that differs."""
    old, new = (dict(_flat(config.model_dump(mode="json"))) for config in (before, after))
    return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def _plan_as_written(state: RunState, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A change to one planned intent makes the present plan the user's own."""
    if state.config.cohort.intents != "auto" or not any(key.startswith("cohort.intents.") for key in changes):
        return {}
    plans = [intents_of(state, search) for search in state.searches.values()]
    return {"cohort.intents": plans[0]} if len(plans) == 1 and plans[0] else {}


def _flat(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)
