"""From a config to a running driver. All that can be wrong is tried before the first paid call."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version

from unrut.archive.export import write_best
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.cohort.templates import Prompts
from unrut.core.config import Config
from unrut.core.events import Noted, RunEnded, RunStarted
from unrut.core.task import Task
from unrut.evaluation.bundle import gather
from unrut.metrics.reading import Instrument
from unrut.orchestrator.driver import Driver
from unrut.orchestrator.ray_runtime import ray_runtime
from unrut.orchestrator.recorder import Observer, Recorder
from unrut.orchestrator.runtime import Runtime, inline_runtime
from unrut.orchestrator.worker import Setup


class Launch:
    """A new run. Constructing it reads the user's files and writes nothing."""

    def __init__(self, config: Config, function: Callable[[str], object] | None) -> None:
        self._config = config
        self._is_function = function is not None
        self._task = Task.read(config.task)
        self._prompts = Prompts.load(config.prompts, self._task)
        self._instrument = Instrument(self._task, config.instrument)
        self._bundle = gather(config.evaluator, function)
        self._starting: asyncio.Task[None] | None = None
        self._driver: Driver | None = None
        self._interrupts = 0

    async def run(self, folder: RunFolder, observers: Sequence[Observer]) -> None:
        """The caller holds the folder's lock."""
        self._starting = asyncio.current_task()
        async with self._runtime(Setup(self._config, self._prompts, self._bundle, folder.path)) as runtime:
            isolation, _ = await asyncio.gather(runtime.start(), asyncio.to_thread(self._instrument.warm))
            started = RunStarted(
                version=version("unrut"),
                time=time.time(),
                config=self._config,
                isolation=isolation,
                evaluator_digests=self._bundle.digests,
                evaluator_is_function=self._is_function,
            )
            with Journal.create(folder.journal, started) as journal:
                recorder = Recorder(journal, observers)
                recorder.record(*(Noted(message=message) for message in self._warnings()))
                self._driver = Driver(folder, recorder, runtime)
                await self._driver.run(self._task)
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

    def _warnings(self) -> list[str]:
        warnings = list(self._bundle.warnings)
        if self._config.instrument.embedder and not self._config.instrument.cut:
            warnings.append(
                "The default cut was measured with the default embedder. To find the one for yours, give "
                "`unrut measure` some labelled outputs, and set instrument.cut."
            )
        size, limits = self._config.cohort.size, self._config.budget.limits
        for unit in ("attempts", "calls"):
            if limits.get(unit, size) < size:
                warnings.append(
                    f"budget.{unit} is {limits[unit]}, less than one attempt for each of the {size} lineages. "
                    "Some will never run: raise it, or lower cohort.size."
                )
        return warnings
