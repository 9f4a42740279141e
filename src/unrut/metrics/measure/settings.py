"""The settings that bear on measuring. They are read as a run's config, so that defaults, checks and messages agree."""

from collections.abc import Mapping
from typing import Any

from unrut.core.config import Config
from unrut.core.config.loading import load_config
from unrut.core.errors import ConfigError

# What a run's config cannot do without, and measuring never looks at.
_BARE_RUN = {"task": {"prompt": "unused"}, "budget": {"attempts": 1}}
_FOR_RUNS_ONLY = ("ensemble", "fallbacks", "limits")


def settings_for(overrides: Mapping[str, Any], referee: str | None) -> Config:
    if referee is not None and not (isinstance(referee, str) and referee.strip()):
        raise ConfigError("--referee takes a model's name, such as anthropic/claude-haiku-4-5.")
    for key in overrides:
        path = str(key).split(".")
        if path[:2] == ["roles", "referee"]:
            if referee is None:
                raise ConfigError(f"--set {key}: name the model with --referee MODEL.")
        elif path[0] != "instrument" and key != "controller.concentration":
            raise ConfigError(
                f"--set {key}: only instrument.KEY, controller.concentration and roles.referee.KEY bear on measuring."
            )
    config = load_config(_BARE_RUN | {"model": {"name": referee or "unused"}}, overrides)
    if "settle" in config.instrument.model_fields_set and (config.instrument.settle or referee):
        raise ConfigError(
            "--set instrument.settle: that takes a run. Leave it out, and name a model with --referee MODEL."
        )
    given = config.roles["referee"].model_fields_set if "referee" in config.roles else set()
    for key in filter(given.__contains__, _FOR_RUNS_ONLY):
        raise ConfigError(f"--set roles.referee.{key}: that takes a run. Measuring asks one model, a call at a time.")
    return config
