"""The program that waits for a run. Interrupts go from it to the run, and finished attempts come back.

A run is carried out on an event loop in a thread of unrut's, where none of the caller's code ever runs. So neither can
hold the other up.
"""

import asyncio
import contextvars
import inspect
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from unrut.archive.result import AttemptResult, Result, attempt_result
from unrut.core.events import AttemptFinished, Event
from unrut.core.machine import stopping_signals
from unrut.core.state.run import RunState
from unrut.orchestrator.runtime.sharing import Shared

T = TypeVar("T")
OnAttempt = Callable[[AttemptResult], object]

_SECONDS_BETWEEN_LOOKS = 0.1
"""Jupyter's interrupt does not wake an idle event loop, so a plain wait would let the run spend on to its end."""
_SECONDS_FOR_LAST_CALLBACKS = 2
"""After a cancel. A callback may be waiting for a task that was cancelled too."""


@contextmanager
def own_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """An event loop in a new thread, since a notebook's has one running. At the end, its tasks are cancelled."""
    loop, closing = asyncio.new_event_loop(), asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(closing.wait())

    thread = threading.Thread(target=serve, name="unrut-loop", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        _post(loop, closing.set)
        thread.join()


shared_loop = Shared(own_loop).use
"""For all runs at once: evaluations take turns by the loop, and LiteLLM's logging worker can serve only one."""


class Caller:
    """It waits in its own thread, and that is where `on_attempt` is called."""

    def __init__(self, on_attempt: OnAttempt | None = None) -> None:
        self.wants_to_stop = False
        """`stop` was called. That ends a job on a cluster too, which Ctrl-C leaves running."""
        self.failure: BaseException | None = None
        """What `on_attempt` raised."""
        self.on_attempt = on_attempt
        self._is_in_callback = False
        self._inbox: SimpleQueue[AttemptResult | None] = SimpleQueue()
        self._lock = threading.RLock()  # A signal's handler may run while its thread holds it.
        self._interrupts = 0
        self._relay: Callable[[], None] | None = None

    def observe(self, event: Event, state: RunState) -> None:
        if self.on_attempt is not None and isinstance(event, AttemptFinished):
            self._inbox.put(attempt_result(state, event.attempt))

    def stop(self, *, at_once: bool = False) -> None:
        """From any thread. Unless `at_once`, the calls in flight may come in."""
        self.wants_to_stop = True
        self._interrupt_up_to(2 if at_once else 1)

    def wait_for(
        self,
        work: Coroutine[Any, Any, T],
        place: AbstractContextManager[asyncio.AbstractEventLoop],
        interrupt: Callable[[asyncio.Task[T]], object] = asyncio.Task.cancel,
    ) -> T:
        """Run `work` on the loop of `place`. Ctrl-C, SIGTERM, SIGHUP and `stop` call `interrupt` there, with its task.

        Work that ends by being cancelled raises `KeyboardInterrupt`.
        """
        task: asyncio.Task[T]

        def begin() -> None:
            nonlocal task
            task = asyncio.create_task(work)
            task.add_done_callback(lambda _: self._inbox.put(None))

        with _handling(self._on_signal), place as loop:
            loop.call_soon_threadsafe(begin)
            with self._lock:
                self._relay = partial(_post, loop, lambda: interrupt(task))
                for _ in range(self._interrupts):
                    self._relay()
            while attempt := self._inbox.get():
                self._call_back(attempt)
            self._relay = None
        if task.cancelled():
            raise KeyboardInterrupt
        return task.result()

    def _call_back(self, attempt: AttemptResult) -> None:
        if self.on_attempt is None or self.failure or self._interrupts > 1:
            return
        try:
            try:
                self._is_in_callback = True
                self.on_attempt(attempt)
            finally:
                self._is_in_callback = False
        except BaseException as error:  # noqa: BLE001 - the user's own, raised again once the run has stopped
            self.failure = error
            self.stop()

    def _on_signal(self, number: int, _: object) -> None:
        # A terminal that closes sends its hang-up twice, through the shell and through the kernel.
        self._interrupt_up_to(1 if number == signal.SIGHUP else self._interrupts + 1)
        if self._interrupts > 1 and self._is_in_callback:
            raise KeyboardInterrupt

    def _interrupt_up_to(self, number: int) -> None:
        with self._lock:
            while self._interrupts < number:
                self._interrupts += 1
                if relay := self._relay:
                    relay()


async def awaited(run: Callable[[Caller], Result], on_attempt: OnAttempt | None) -> Result:
    """Wait for `run` without blocking this loop, on which `on_attempt` is called. A cancel waits for it to stop."""
    loop = asyncio.get_running_loop()
    attempts: asyncio.Queue[AttemptResult | None] = asyncio.Queue()
    caller = Caller(None if on_attempt is None else partial(_post, loop, attempts.put_nowait))
    outcome = _in_a_thread(partial(run, caller))
    calling = asyncio.create_task(_call_back_each(attempts, on_attempt))
    calling.add_done_callback(lambda _: caller.stop())  # It ends before the run only if `on_attempt` raises.
    cancel: asyncio.CancelledError | None = None
    try:
        while not outcome.done():
            try:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            except asyncio.CancelledError as error:
                caller.stop(at_once=cancel is not None)
                if cancel:
                    calling.cancel()
                cancel = error
        _post(loop, attempts.put_nowait, None)  # Behind the attempts that are still on their way.
        await asyncio.wait([calling], timeout=_SECONDS_FOR_LAST_CALLBACKS if cancel else None)
    finally:
        _post(loop, calling.cancel)
        caller.stop(at_once=True)  # It has ended, unless this coroutine is being discarded with its loop.
    reason = cancel or calling.exception()
    if reason is None:
        return outcome.result()
    raise reason if outcome.exception() else pointing_to(outcome.result(), reason)


def pointing_to(result: Result, error: BaseException) -> BaseException:
    """Whoever gets an error in place of the result may not know the run's folder."""
    error.add_note(
        f"The run's work is kept. Read it with unrut.load({str(result.path)!r}), or go on with unrut.resume."
    )
    return error


async def _call_back_each(attempts: asyncio.Queue[AttemptResult | None], on_attempt: OnAttempt | None) -> None:
    while attempt := await attempts.get():
        if on_attempt is not None and inspect.isawaitable(answer := on_attempt(attempt)):
            await answer
        await asyncio.sleep(0)  # A backlog must not starve the loop's other tasks.


def _in_a_thread(work: Callable[[], T]) -> Future[T]:
    """Not in the loop's executor, whose few threads a handful of runs would fill, and which delays Python's exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001 - the thread's edge
            outcome.set_exception(error)

    # A notebook knows by the context in which cell to show the progress.
    threading.Thread(target=contextvars.copy_context().run, args=[run], name="unrut-run", daemon=True).start()
    return outcome


def _post(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *arguments: object) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(callback, *arguments)


@contextmanager
def _handling(handler: Callable[..., None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in stopping_signals() if is_main}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous or signal.SIG_DFL)
