"""From a config to a running driver. All that can be wrong is tried before the first paid call."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import Any

from unrut.archive.export import write_best
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.cohort.equipment import Pack
from unrut.core.config import Config
from unrut.core.events import Noted, Resumed, RunEnded, RunStarted
from unrut.core.state import RunState
from unrut.core.suite import read_suite
from unrut.core.task import Task, read_files
from unrut.metrics.reading import Instrument
from unrut.orchestrator.amendments import consequences
from unrut.orchestrator.driver import Driver
from unrut.orchestrator.preflight import changes_since, digests_of, warnings_for
from unrut.orchestrator.ray_runtime import ray_runtime
from unrut.orchestrator.recorder import Observer, Recorder
from unrut.orchestrator.runtime import Runtime, inline_runtime
from unrut.orchestrator.worker import Setup


class Launch:
    """A new run, or the rest of the one whose state is `past`. Constructing it reads files and writes nothing."""

    def __init__(self, config: Config, function: Callable[[str], object] | None, past: RunState | None = None) -> None:
        self._config = config
        self._is_function = function is not None
        self._past = past
        if past and "" in past.searches:
            self._task = past.searches[""].task
        else:
            self._task = Task.read(config)
            for intent in config.cohort.written.values():
                read_files(intent.initial)
        self._problems = read_suite(config, self._task)
        typical = next((problem.task for problem in self._problems.values()), self._task)
        self._instrument = Instrument(typical, config.instrument)
        self._pack = Pack.of(config, typical, function)
        self._digests = digests_of(self._pack.evaluator, self._problems)
        changes = changes_since(past, config, self._pack.evaluator.entry, self._digests) if past else []
        self._notes = [*changes, *self._pack.evaluator.warnings, *warnings_for(config)]
        self._starting: asyncio.Task[None] | None = None
        self._driver: Driver | None = None
        self._interrupts = 0

    async def run(self, folder: RunFolder, observers: Sequence[Observer]) -> None:
        """The caller holds the folder's lock."""
        self._starting = asyncio.current_task()
        async with self._runtime(Setup(self._pack, folder.path)) as runtime:
            isolation, _ = await asyncio.gather(runtime.start(), asyncio.to_thread(self._instrument.warm))
            with self._journal(folder, isolation=isolation) as journal:
                recorder = Recorder(journal, observers)
                recorder.record(*(Noted(message=message) for message in self._notes))
                before = self._past.config if self._past else self._config
                for search in recorder.state.open.values():
                    recorder.record(*consequences(recorder.state, search, before))
                self._driver = Driver(folder, recorder, runtime, self._task, self._problems)
                await self._driver.run()
                write_best(folder, recorder.state)

    def interrupt(self) -> None:
        """The first time, let the calls in flight come in. The second time, wait for nothing."""
        self._interrupts += 1
        if self._driver:
            ending = RunEnded(state="interrupted", reason="The run was interrupted.")
            self._driver.stop(ending, grace=0 if self._interrupts > 1 else None)
        elif self._starting:
            self._starting.cancel()

    def _runtime(self, setup: Setup) -> AbstractAsyncContextManager[Runtime]:
        return ray_runtime(setup) if self._config.runtime == "ray" else inline_runtime(setup)

    def _journal(self, folder: RunFolder, **facts: Any) -> Journal:
        facts |= {
            "version": version("unrut"),
            "time": time.time(),
            "config": self._config,
            "evaluator_digests": self._digests,
            "problems": len(self._problems),
            "evaluator_is_function": self._is_function,
            "folder": str(folder.path),
        }
        if not self._past:
            return Journal.create(folder.journal, RunStarted(**facts))
        journal = Journal.write(folder.journal)
        journal.append([Resumed(**facts)], elapsed=self._past.elapsed)
        return journal
