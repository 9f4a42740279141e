"""From a charter to a running driver. All that can be wrong is tried before the first paid call."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from unrut.archive.export import write_best
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.core.events import Noted, Resumed, RunEnded, RunStarted
from unrut.core.state import RunState
from unrut.core.text import from_system
from unrut.metrics.reading import Instrument
from unrut.orchestrator.amendments import consequences
from unrut.orchestrator.charter import Charter
from unrut.orchestrator.driver import Driver
from unrut.orchestrator.recorder import Observer, Recorder
from unrut.orchestrator.runtime import Venue
from unrut.orchestrator.worker import Setup


class Launch:
    """A new run, or the rest of the one whose state is `past`."""

    def __init__(self, charter: Charter, past: RunState | None, venue: AbstractAsyncContextManager[Venue]) -> None:
        self._charter = charter
        self._config = charter.config
        self._past = past
        self._venue = venue
        self._starting: asyncio.Task[None] | None = None
        self._driver: Driver | None = None
        self._interrupts = 0

    async def run(self, folder: RunFolder, observers: Sequence[Observer]) -> RunState:
        """The caller holds the folder's lock."""
        self._starting = asyncio.current_task()
        charter = self._charter
        async with self._venue as venue, venue(Setup(charter.pack, folder.path, charter.keys)) as runtime:
            warming = asyncio.to_thread(Instrument(charter.task, self._config.instrument).warm)
            isolation, _ = await asyncio.gather(runtime.start(), warming)
            with self._journal(folder, isolation=isolation) as journal:
                recorder = Recorder(journal, [*observers, runtime.observe])
                recorder.record(*(Noted(message=message) for message in charter.notes))
                before = self._past.config if self._past else self._config
                for search in recorder.state.open.values():
                    recorder.record(*consequences(recorder.state, search, before))
                self._driver = Driver(folder, recorder, runtime, charter)
                await self._driver.run()
                write_best(folder, recorder.state)
        return recorder.state

    def interrupt(self) -> None:
        """The first time, let the calls in flight come in. The second time, wait for nothing."""
        self._interrupts += 1
        if self._driver:
            ending = RunEnded(state="interrupted", reason="The run was interrupted.")
            self._driver.interrupt(ending, grace=0 if self._interrupts > 1 else None)
        elif self._starting:
            self._starting.cancel()

    def _journal(self, folder: RunFolder, **facts: Any) -> Journal:
        facts |= {
            "version": self._charter.version,
            "time": time.time(),
            "config": self._config,
            "evaluator_digests": self._charter.digests,
            "problems": len(self._charter.problems),
            "evaluator_is_function": self._charter.pack.evaluator.function is not None,
            "folder": from_system(str(folder.path)),
        }
        if not self._past:
            return Journal.create(folder.journal, RunStarted(**facts))
        journal = Journal.write(folder.journal)
        journal.append([Resumed(**facts)], elapsed=self._past.elapsed)
        return journal
