"""A job in the sandbox as the host sees it: held to its limits, spoken with, and ended."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import psutil

from unrut.evaluation.streams import Capture, Line
from unrut.evaluation.waiting import to_the_end

_SECONDS_TO_DIE = 30
_SECONDS_BETWEEN_WEIGHINGS = 0.5

Limit = Literal["time", "memory"]


@dataclass(frozen=True)
class Outcome:
    """How a job ended. A negative `code` is a signal, and None means that the server died under it."""

    code: int | None
    exceeded: Limit | None
    output: str
    errors: str
    answer: str


class Job:
    """`line` leads to the server, which reports the job's end on it, and kills the job when the host hangs up."""

    def __init__(self, line: Line, output: Capture, errors: Capture, *, seconds: float, megabytes: int) -> None:
        self._line = line
        self._output = output
        self._errors = errors
        self._seconds = seconds
        self._megabytes = megabytes
        self._ending: asyncio.Task[int | None] | None = None

    def follow(self, pid: int | None) -> None:
        """Take up the process that the server has started. Without its id, its memory is not weighed."""
        self._pid = pid
        self._ending = asyncio.create_task(self._line.receive())

    async def watch(self, *events: asyncio.Task[Any]) -> Limit | None:
        """Wait until the job ends or one of `events` comes, or else name the limit that it passed meanwhile."""
        assert self._ending
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._seconds
        while True:
            patience = min(_SECONDS_BETWEEN_WEIGHINGS, deadline - clock())
            done, _ = await asyncio.wait([self._ending, *events], timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if done:
                return None
            if clock() >= deadline:
                return "time"
            if self._pid and await asyncio.to_thread(_outweighs, self._pid, self._megabytes * 2**20):
                return "memory"

    async def finish(self, exceeded: Limit | None = None) -> Outcome:
        """Let the job run to its end, unless it has `exceeded` a limit already."""
        assert self._ending
        exceeded = exceeded or await self.watch()
        await self.end()
        code = None if self._ending.cancelled() else self._ending.result()
        return Outcome(code, exceeded, self._output.text(), self._errors.text(), answer="")

    async def end(self) -> None:
        """Kill the job if it still runs, and return once all that it started is gone."""
        if not (self._ending and self._ending.done()):
            self._line.far.close()
            self._line.hang_up()
            await to_the_end(until_closed(self._line, after=self._ending))


class Conversation:
    """A job that answers each line of JSON with one. The time limit is on each answer, and not on its life."""

    def __init__(self, job: Job, line: Line) -> None:
        self._job = job
        self._line = line

    async def ask(self, message: object) -> dict[str, Any] | Outcome:
        """The job's answer, or how it ended without giving one."""
        answer = asyncio.create_task(self._exchange(message))
        try:
            exceeded = await self._job.watch(answer)
            if answer.done() and isinstance(said := answer.result(), dict):
                return said
        finally:
            answer.cancel()
            await to_the_end(asyncio.wait([answer]))
        return await self._job.finish(exceeded)

    async def _exchange(self, message: object) -> object:
        with suppress(ConnectionError, json.JSONDecodeError, UnicodeDecodeError):
            await self._line.send(message)
            return await self._line.receive()
        return None


async def until_closed(line: Line, after: Awaitable[object] | None = None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_DIE):
            if after:
                await after
            while await line.receive() is not None:
                pass


def _outweighs(pid: int, limit: int) -> bool:
    """Whether a job's processes together hold more than `limit` bytes. The kernel only limits each one alone."""
    try:
        job = psutil.Process(pid)
        family = [job, *job.children(recursive=True)]
    except psutil.Error:
        return False

    def total(weigh: Callable[[psutil.Process], int]) -> int:
        weight = 0
        for process in family:
            with suppress(psutil.Error):
                weight += weigh(process)
        return weight

    # Resident size is quick to read, but counts again in each fork the pages that they all share.
    return total(lambda p: p.memory_info().rss) > limit and total(lambda p: p.memory_full_info().uss) > limit
