"""Strategies: files of settings that lie over a task's config, and sweeps of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from unrut.core.config import Config
from unrut.core.config_file import load_config, parse_overrides
from unrut.core.errors import ConfigError
from unrut.core.yaml_text import YAML_SUFFIXES
from unrut.orchestrator.amendments import differences

BUILT_IN = ("independent", "hinted", "reflexion", "parallel", "intents", "periodic", "unrut")
_FILES = Path(__file__).with_name("strategies")
# What a strategy gets, and what it is measured by.
_COMMON_GROUND = (
    *("budget.", "runtime", "seed", "task.initial", "task.suite", "task.direction", "task.target"),
    *("evaluator.", "instrument.", "judges", "prompts.judge", "prompts.comparison"),
)


@dataclass(frozen=True)
class Strategy:
    name: str
    file: Path
    changes: Mapping[str, Any] = field(default_factory=dict)
    """One point of a sweep."""

    def over(self, config: Config) -> Config:
        laid = load_config(self.file, self.changes, under=config)
        for key in (*differences(config, laid), *["judges"] * (laid.judges != config.judges)):
            if key.startswith(_COMMON_GROUND):
                raise ConfigError(f"The strategy {self.name} changes {key}, which must be the same for all.")
        return laid


def strategies_from(names: Sequence[str], sweeps: Sequence[str] = ()) -> list[Strategy]:
    """Each named strategy at each point of the sweeps. With no names: all that are built in, or `unrut` to sweep."""
    points = list(product(*map(_values, sweeps)))
    strategies = [
        Strategy(" ".join([name, *(label for label, _ in point)]), file, parse_overrides([word for _, word in point]))
        for name, file in map(_find, names or (BUILT_IN[-1:] if sweeps else BUILT_IN))
        for point in points
    ]
    labels = [strategy.name for strategy in strategies]
    for label in (it for it in labels if labels.count(it) > 1):
        raise ConfigError(f'Two strategies are called "{label}". Name each once, and give files different names.')
    return strategies


def _find(name: str) -> tuple[str, Path]:
    if name in BUILT_IN:
        return name, _FILES / f"{name}.yaml"
    if name.endswith(YAML_SUFFIXES):
        return Path(name).stem, Path(name)
    hint = "".join(f' Did you mean "{close}"?' for close in get_close_matches(name, BUILT_IN, n=1))
    raise ConfigError(f'There is no strategy "{name}".{hint} Give a .yaml file, or one of {", ".join(BUILT_IN)}.')


def _values(sweep: str) -> list[tuple[str, str]]:
    """A short label and a word for `--set`, for each value of `KEY=A,B,C`."""
    key, _, listed = (part.strip() for part in sweep.partition("="))
    values = [value.strip() for value in listed.split(",")]
    if not all((key, *values)):
        raise ConfigError("--sweep takes KEY=A,B,C, as in --sweep controller.patience=1,3,6.")
    short = key.removeprefix("cohort.").removeprefix("controller.").removeprefix("intents.")
    return [(f"{short}={value}", f"{key}={value}") for value in values]
