"""A study's design: its strategies, its runs and their budget. Making one spends and writes nothing."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import combinations, product
from pathlib import Path
from typing import Any, Literal, Self

from unrut.archive.export import folder_name
from unrut.archive.folder import RunFolder
from unrut.core.config.loading import load_config, load_keys, parse_overrides
from unrut.core.config.run import Budget, Config
from unrut.core.config.yaml_text import YAML_SUFFIXES
from unrut.core.errors import ConfigError
from unrut.models.prices import cost, has_a_price, price_of
from unrut.orchestrator.policy.budget import calls_to_score
from unrut.orchestrator.spec import RunSpec
from unrut.orchestrator.steering import differences

BUILT_IN = ("independent", "hinted", "greedy", "reflexion", "parallel", "intents", "periodic", "fixed", "unrut")
_BEFORE_POLICIES = tuple(name for name in BUILT_IN if name not in ("greedy", "fixed"))
_FILES = Path(__file__).with_name("strategies")
# What a strategy gets, and what it is measured by.
_SAME_FOR_ALL = (
    *("budget.", "runtime", "seed", "task.initial", "task.suite", "task.direction", "task.target"),
    *("task.repo", "task.edit"),
    *("evaluator.", "instrument.", "judges", "prompts.judge", "prompts.comparison"),
)
Unit = Literal["calls", "tokens", "usd"]
_UNITS = ("calls", "tokens", "usd", "attempts", "minutes")


@dataclass(frozen=True)
class Strategy:
    name: str
    file: Path
    changes: Mapping[str, Any] = field(default_factory=dict)
    """One point of a sweep."""
    predates_policies: bool = False
    """Its study began when `fixed` was the only policy, so that is still its default."""

    def over(self, config: Config) -> Config:
        if self.predates_policies and "policy" not in config.controller.model_fields_set:
            config = load_config(config, {"controller.policy": "fixed"})
        laid = load_config(self.file, self.changes, under=config)
        for key in (*differences(config, laid), *["judges"] * (laid.judges != config.judges)):
            if key.startswith(_SAME_FOR_ALL):
                raise ConfigError(f"The strategy {self.name} changes {key}, which must be the same for all.")
        return laid


def strategies_from(names: Sequence[str], sweeps: Sequence[str] = (), study: Path | None = None) -> list[Strategy]:
    """Each named strategy at each point of the sweeps. With no names: all that are built in, or `unrut` to sweep.

    A `study` that is in its folder already goes on with the defaults that it began with.
    """
    is_old = study is not None and any(map(_predates_policies, study.expanduser().glob("*/*/seed-*")))
    usual = _BEFORE_POLICIES if is_old else BUILT_IN
    points = list(product(*map(_values, sweeps)))
    strategies = [
        Strategy(
            " ".join([name, *(label for label, _ in point)]), file, parse_overrides([word for _, word in point]), is_old
        )
        for name, file in map(_find, names or (usual[-1:] if sweeps else usual))
        for point in points
    ]
    labels = [strategy.name for strategy in strategies]
    for label in (it for it in labels if labels.count(it) > 1):
        raise ConfigError(f'Two strategies are called "{label}". Name each once, and give files different names.')
    return strategies


def _predates_policies(run: Path) -> bool:
    if not (folder := RunFolder(run)).journal.exists():
        return False
    with folder.read() as journal:  # Its first event as it is stored, since reading it would fill in the policy.
        *_, start = journal.rows_after(0, journal.last_rows[1]).events[0]
    return "policy" not in json.loads(start)["config"]["controller"]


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


@dataclass(frozen=True)
class Arm:
    """One strategy on one task."""

    task: str
    strategy: str
    spec: RunSpec


@dataclass(frozen=True)
class StudyRun:
    """One run of an arm."""

    arm: Arm
    seed: int
    folder: RunFolder

    @property
    def spec(self) -> RunSpec:
        spec = self.arm.spec
        config = spec.config.model_copy(update={"seed": self.seed})
        return replace(spec, worker=replace(spec.worker, config=config))

    def __str__(self) -> str:
        return f"{self.arm.task}, {self.arm.strategy}, seed {self.seed}"


@dataclass(frozen=True)
class Design:
    arms: list[Arm]
    seeds: int
    predates_policies: bool

    @classmethod
    def read(
        cls,
        configs: Sequence[Path],
        strategies: Sequence[Strategy],
        seeds: int,
        overrides: Mapping[str, Any],
        equal: Unit | None = None,
    ) -> Self:
        """`overrides` apply to each config, under the strategies. `equal` is the limit that each run is to reach."""
        arms = []
        for task, file in zip(_names(configs), configs, strict=True):
            load_keys(file.expanduser().parent)
            config = _on_equal_terms(load_config(file, overrides), file, equal)
            arms += [Arm(task, it.name, RunSpec.read(it.over(config), None)) for it in strategies]
        for arm in arms if equal == "usd" else ():
            _check_prices(arm)
        return cls(arms, seeds, any(it.predates_policies for it in strategies))

    @property
    def configs(self) -> dict[str, Config]:
        """One for each task. It stands for all of the task's arms in what they must share, such as the budget."""
        return {arm.task: arm.spec.config for arm in self.arms}

    def runs(self, folder: Path) -> list[StudyRun]:
        """Seed by seed, so that a study which is cut short has whole pairs."""
        return [
            StudyRun(arm, seed, RunFolder(folder / folder_name(arm.task) / _readable(arm.strategy) / f"seed-{seed}"))
            for number in range(self.seeds)
            for arm in self.arms
            for seed in [(arm.spec.config.seed or 0) + number]
        ]

    def warnings(self) -> Iterator[str]:
        if self.predates_policies:
            yield "This study began before the adaptive policy, so it goes on under the fixed one."
        for first, second in combinations(self.arms, 2):
            if first.task == second.task and not differences(first.spec.config, second.spec.config):
                yield f"On {first.task}, {first.strategy} and {second.strategy} have the same settings."
        yield from dict.fromkeys(note for arm in self.arms for note in arm.spec.notes)


def unit_of(budget: Budget) -> str:
    """The unit in which a study with this budget gives every strategy the same. Its other limits are only caps."""
    return next(unit for unit in _UNITS if unit in budget.limits)


def _on_equal_terms(config: Config, file: Path, equal: Unit | None) -> Config:
    if config.is_suite:
        raise ConfigError(f"{file}: a suite cannot be compared, as its trials are its budget. Run it once per setting.")
    if "settle" not in config.instrument.model_fields_set:  # A referee would take calls from the strategies.
        config = load_config(config, {"instrument.settle": False})
    if config.actor.kind == "command":
        if equal:
            raise ConfigError(f"{file}: a command agent calls its model itself, so --equal {equal} cannot hold.")
        return config
    if attempts := config.budget.attempts:  # They become the calls of so many samples, since reviews cost calls too.
        calls = config.budget.calls or round(attempts * calls_to_score(config))
        config = load_config(config, {"budget.calls": calls, "budget.attempts": None})
    if not equal:
        return config
    if equal not in config.budget.limits:
        raise ConfigError(f"{file}: --equal {equal} needs budget.{equal}. Set it there, or add --set budget.{equal}=N.")
    return load_config(config, {f"budget.{unit}": None for unit in _UNITS[: _UNITS.index(equal)]})


def _check_prices(arm: Arm) -> None:
    config = arm.spec.config
    for model in (it for it in config.models if not has_a_price(it)):
        raise ConfigError(
            f"--equal usd needs the price of {model.name}. Give that model `price: {{input: N, output: N}}`, "
            "in dollars per million tokens, or use --equal tokens."
        )
    actors = [member for actor in config.actors for member in actor.members]
    if all(cost(price_of(it), 1, 1) == 0 for it in actors):
        raise ConfigError(f"{actors[0].name} costs nothing, so --equal usd would never end a run. Use --equal tokens.")


def _names(configs: Sequence[Path]) -> list[str]:
    """Each task is called after its file, or after its folder if the file has the usual name."""
    files = [config.expanduser().resolve() for config in configs]
    names = [file.parent.name if file.stem == "run" else file.stem for file in files]
    for name in (it for it in names if names.count(it) > 1):
        raise ConfigError(f'Two tasks are called "{name}". Give each config once, and their files different names.')
    return names


def _readable(strategy: str) -> str:
    return folder_name(strategy).replace("%20", "+").replace("%3D", "=").replace("%2E", ".").lstrip(".")
