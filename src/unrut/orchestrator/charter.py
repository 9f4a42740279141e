"""All that a run needs of its user's machine, read once. From here on it can be driven anywhere."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Self

from unrut.cohort.equipment import Pack
from unrut.core.config import Config
from unrut.core.problem import Problem
from unrut.core.records import Artifact
from unrut.core.state import RunState
from unrut.core.suite import read_suite
from unrut.core.task import Task, read_files
from unrut.metrics.reading import check_categories
from unrut.models.keys import keys_for
from unrut.orchestrator.preflight import changes_since, digests_of, warnings_for


@dataclass(frozen=True)
class Charter:
    pack: Pack
    task: Task
    starts: dict[str, Artifact]
    """The starting files of the intents that have their own."""
    problems: dict[str, Problem]
    digests: dict[str, str]
    notes: list[str]
    version: str
    keys: dict[str, str] = field(repr=False)

    @classmethod
    def read(cls, config: Config, function: Callable[[str], object] | None, past: RunState | None = None) -> Self:
        """For a new run, or for the rest of the one whose state is `past`. It writes nothing."""
        if past and "" in past.searches:
            task, starts = past.searches[""].task, {}
        else:
            task = Task.read(config)
            files = {name: read_files(intent.initial) for name, intent in config.cohort.written.items()}
            starts = {name: _laid_over(task, own) for name, own in files.items() if own}
        problems = read_suite(config, task)
        task = next((problem.task for problem in problems.values()), task)
        check_categories(task, config.instrument)
        pack = Pack.of(config, task, function)
        digests = digests_of(pack.evaluator, problems)
        changes = changes_since(past, config, pack.evaluator.entry, digests) if past else []
        notes = [*changes, *pack.evaluator.warnings, *warnings_for(config)]
        return cls(pack, task, starts, problems, digests, notes, version("unrut"), keys_for(config))

    @property
    def config(self) -> Config:
        return self.pack.config

    @property
    def tasks(self) -> dict[str, Task]:
        return {name: problem.task for name, problem in self.problems.items()} or {"": self.task}


def _laid_over(task: Task, files: Artifact) -> Artifact:
    # One file takes the place of the task's main file, whatever it is called on disk.
    return (task.initial or {}) | ({task.main_file: next(iter(files.values()))} if len(files) == 1 else files)
