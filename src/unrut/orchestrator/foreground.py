"""Running a launch from ordinary code, be it a script or a notebook whose own event loop is running."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_in_foreground(work: Coroutine[Any, Any, T], interrupt: Callable[[], None]) -> T:
    """Run `work` on a loop and thread of its own. Ctrl-C and SIGTERM call `interrupt` on that loop."""
    loop = asyncio.new_event_loop()

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(work)

    def on_signal(*_: object) -> None:
        with suppress(RuntimeError):  # The loop has just closed.
            loop.call_soon_threadsafe(interrupt)

    with _handling(on_signal), ThreadPoolExecutor(1, thread_name_prefix="unrut") as thread:
        try:
            return thread.submit(run).result()
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None


@contextmanager
def _handling(handler: Callable[..., None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous or signal.SIG_DFL)
