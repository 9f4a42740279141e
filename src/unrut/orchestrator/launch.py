"""From a `RunSpec` to a running driver. All that can be wrong is tried before the first paid call."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, ExitStack
from functools import partial
from typing import Any, TypeVar

from unrut.archive.export import save_plan, write_best
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.core.events import Noted, Resumed, RunEnded, RunStarted
from unrut.core.records import Isolation
from unrut.core.state.run import RunState
from unrut.core.text import from_system
from unrut.metrics.instrument import Instrument
from unrut.orchestrator.caller import Caller, shared_loop
from unrut.orchestrator.driver import Driver
from unrut.orchestrator.policy.search_core import SearchCore
from unrut.orchestrator.recorder import Observer, Recorder, json_log
from unrut.orchestrator.runtime import Runtime, Workers, open_runtime
from unrut.orchestrator.runtime.ray_metrics import Metrics
from unrut.orchestrator.spec import RunSpec

T = TypeVar("T")

_INTERRUPTED = RunEnded(state="interrupted", reason="The run was interrupted.")


def drive(
    spec: RunSpec,
    folder: RunFolder,
    *,
    past: RunState | None,
    address: str | None,
    view: AbstractContextManager[Observer] | None,
    caller: Caller,
) -> None:
    """Carry out one run in this process. The caller holds the folder's lock."""
    launch = Launch(spec, past, open_runtime([spec.worker], address))
    with ExitStack() as stack:
        observers = [caller.observe, *([stack.enter_context(view)] if view else [])]
        caller.wait_for(launch.run(folder, observers), shared_loop(), lambda _: launch.interrupt())


def record_unstarted(spec: RunSpec, folder: RunFolder) -> None:
    """Make a new run that was stopped while it started into one that can be resumed."""
    isolation = Isolation(mechanisms=("none needed, as no code was run",))
    with folder.driving(new=True), _journal(spec, None, folder, isolation) as journal:
        journal.append([*(Noted(message=message) for message in spec.notes), _INTERRUPTED], elapsed=0)


class Launch:
    """A new run, or the rest of the one whose state is `past`."""

    def __init__(self, spec: RunSpec, past: RunState | None, runtime: AbstractAsyncContextManager[Runtime]) -> None:
        self._spec = spec
        self._config = spec.config
        self._past = past
        self._runtime = runtime
        self._starting: asyncio.Task[None] | None = None
        self._driver: Driver | None = None
        self._interrupts = 0

    async def run(self, folder: RunFolder, observers: Sequence[Observer]) -> RunState:
        """The caller holds the folder's lock."""
        if self._interrupts:
            raise asyncio.CancelledError
        self._starting = asyncio.current_task()
        spec = self._spec
        async with AsyncExitStack() as stack:
            observers = [stack.enter_context(json_log(folder.log)), partial(save_plan, folder), *observers]
            runtime = await stack.enter_async_context(self._runtime)
            workers = await stack.enter_async_context(runtime.workers())
            isolation = await self._start(runtime, workers, folder)
            journal = stack.enter_context(_journal(spec, self._past, folder, isolation))
            observers += [Metrics(folder.path.name).observe] if runtime.on_ray else []
            before = self._past.config if self._past else self._config
            recorder = Recorder(journal, observers, self._past)
            notes = [*spec.notes, *folder.warnings(), *runtime.notes(workers)]
            recorder.record(*(Noted(message=message) for message in notes))
            core = SearchCore(recorder.state, recorder.record, spec.tasks)
            core.adjust(before)
            self._driver = Driver(core, folder, recorder, workers, spec)
            await self._driver.run()
            write_best(folder, recorder.state)
        return recorder.state

    def interrupt(self) -> None:
        """The first time, let the calls in flight come in. The second time, wait for nothing."""
        self._interrupts += 1
        if self._driver:
            self._driver.interrupt(_INTERRUPTED, grace=0 if self._interrupts > 1 else None)
        elif self._starting and self._interrupts == 1:  # Another cancel would cut short the clearing away.
            self._starting.cancel()

    async def _start(self, runtime: Runtime, workers: Workers, folder: RunFolder) -> Isolation:
        """Whatever fails, no worker is still starting when this ends: the loop may go on, for other runs."""
        warming = asyncio.create_task(asyncio.to_thread(Instrument(self._spec.task, self._config.instrument).warm))
        try:
            isolation = await runtime.start(workers, self._spec.worker, folder.path)
            await warming
        finally:
            warming.cancel()
        if self._interrupts:  # The cancel came just as a wait ended, and was lost.
            raise asyncio.CancelledError
        return isolation


def _journal(spec: RunSpec, past: RunState | None, folder: RunFolder, isolation: Isolation) -> Journal:
    spec.keep_base(folder)
    facts: dict[str, Any] = {
        "isolation": isolation,
        "version": spec.version,
        "time": time.time(),
        "config": spec.config,
        "evaluator_digests": spec.digests,
        "problems": len(spec.problems),
        "evaluator_is_function": spec.worker.evaluator.function is not None,
        "folder": from_system(str(folder.path)),
    }
    if not past:
        return Journal.create(folder.journal, RunStarted(**facts, earlier=spec.earlier))
    journal = Journal.write(folder.journal)
    journal.append([Resumed(**facts, rescores=spec.rescores)], elapsed=past.elapsed)
    return journal


def run_in_foreground(work: Coroutine[Any, Any, T], interrupt: Callable[[], None]) -> T:
    """Run `work` on the runs' loop. Ctrl-C, SIGTERM and SIGHUP call `interrupt` on that loop."""
    return Caller().wait_for(work, shared_loop(), lambda _: interrupt())
