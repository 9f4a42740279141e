"""Time limits that leave out the time for which the machine slept."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICK = 0.5
_SHORTEST_SLEEP = 2.0


class Countdown:
    """Ticks while it counts, and takes a tick that comes far too late for a sleep.

    The event loop's clock stands still while a laptop is suspended, but runs on while a virtual machine is paused or
    the process is stopped. The time of day runs on in all of these, but may also be set back. So it reads both.
    """

    def __init__(self, seconds: float, timeout: asyncio.Timeout) -> None:
        self.slept = False
        self._left = seconds
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._wind()

    def stop(self) -> None:
        self._timer.cancel()
        self._count()

    def _wind(self) -> None:
        self._began, self._began_by_the_day = self._loop.time(), time.time()
        self._timer = self._loop.call_later(min(_TICK, self._left), self._tick)

    def _tick(self) -> None:
        self._count()
        if self._left > 0:
            self._wind()
        else:
            self._timeout.reschedule(self._loop.time())

    def _count(self) -> None:
        passed = self._loop.time() - self._began
        if max(passed, time.time() - self._began_by_the_day) > _TICK + _SHORTEST_SLEEP:
            self.slept = True
        else:
            self._left -= passed


@asynccontextmanager
async def waking_timeout(seconds: float) -> AsyncIterator[Countdown]:
    """As `asyncio.timeout`, for seconds in which this process is awake."""
    async with asyncio.timeout(None) as timeout:
        countdown = Countdown(seconds, timeout)
        try:
            yield countdown
        finally:
            countdown.stop()
