"""A study's design: which runs it has, on what budget, and where they lie. Making one spends and writes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Self

from unrut.archive.export import folder_name
from unrut.archive.folder import RunFolder
from unrut.core.config import Config
from unrut.core.config_file import load_config
from unrut.core.dotenv_file import load_keys
from unrut.core.errors import ConfigError
from unrut.orchestrator.budget import calls_to_score
from unrut.orchestrator.charter import Charter
from unrut.study.strategy import Strategy

_FEWEST_ROUNDS = 4


@dataclass(frozen=True)
class Arm:
    """One strategy on one task."""

    task: str
    strategy: str
    charter: Charter


@dataclass(frozen=True)
class Trial:
    """One run of an arm."""

    arm: Arm
    seed: int
    folder: RunFolder

    @property
    def charter(self) -> Charter:
        charter = self.arm.charter
        config = charter.config.model_copy(update={"seed": self.seed})
        return replace(charter, pack=replace(charter.pack, config=config))

    def __str__(self) -> str:
        return f"{self.arm.task}, {self.arm.strategy}, seed {self.seed}"


@dataclass(frozen=True)
class Design:
    arms: list[Arm]
    seeds: int

    @classmethod
    def read(
        cls, configs: Sequence[Path], strategies: Sequence[Strategy], seeds: int, overrides: Mapping[str, Any]
    ) -> Self:
        """`overrides` apply to each config, under the strategies."""
        arms = []
        for task, file in zip(_names(configs), configs, strict=True):
            load_keys(file.expanduser().parent)
            config = _on_equal_terms(load_config(file, overrides), file)
            arms += [Arm(task, it.name, Charter.read(it.over(config), None)) for it in strategies]
        return cls(arms, seeds)

    def trials(self, folder: Path) -> list[Trial]:
        """Seed by seed, so that a study which is cut short has whole pairs."""
        return [
            Trial(arm, seed, RunFolder(folder / folder_name(arm.task) / _readable(arm.strategy) / f"seed-{seed}"))
            for number in range(self.seeds)
            for arm in self.arms
            for seed in [(arm.charter.config.seed or 0) + number]
        ]

    def warnings(self) -> Iterator[str]:
        for first, second in combinations(self.arms, 2):
            if first.task == second.task and first.charter.config == second.charter.config:
                yield f"On {first.task}, {first.strategy} and {second.strategy} have the same settings."
        for task, config in {arm.task: arm.charter.config for arm in self.arms}.items():
            if config.budget.calls and config.budget.calls < _FEWEST_ROUNDS * config.cohort.size * calls_to_score(
                config
            ):
                yield f"On {task}, the budget will cut off much of a cohort's work, which favours a single lineage."
        yield from dict.fromkeys(note for arm in self.arms for note in arm.charter.notes)


def _on_equal_terms(config: Config, file: Path) -> Config:
    """With a limit on attempts turned into the calls of so many samples, since reviews cost calls too."""
    if config.task.suite:
        raise ConfigError(f"{file}: a suite cannot be compared, as its trials are its budget. Run it once per setting.")
    budget = config.budget
    if config.actor.kind == "command" or not budget.attempts:
        return config
    calls = budget.calls or round(budget.attempts * calls_to_score(config))
    return load_config(config, {"budget.calls": calls, "budget.attempts": None})


def _names(configs: Sequence[Path]) -> list[str]:
    """Each task is called after its file, or after its folder if the file has the usual name."""
    files = [config.expanduser().resolve() for config in configs]
    names = [file.parent.name if file.stem == "run" else file.stem for file in files]
    for name in (it for it in names if names.count(it) > 1):
        raise ConfigError(f'Two tasks are called "{name}". Give each config once, and their files different names.')
    return names


def _readable(strategy: str) -> str:
    return folder_name(strategy).replace("%20", "+").replace("%3D", "=").replace("%2E", ".").lstrip(".")
