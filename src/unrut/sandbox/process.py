"""A process in the sandbox as the host sees it: the pipes and sockets that lead to it, its limits, and its end."""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, Literal, Self, TypeVar

import psutil

from unrut.sandbox.clock import waking_timeout
from unrut.sandbox.outcome import Limit, Outcome, Wording

_HEAD = 16_000
_TAIL = 1_000_000
_LARGEST_PIPE = 2**20

_SECONDS_TO_DIE = 30
_SECONDS_TO_TELL = 1
_SECONDS_BETWEEN_MEMORY_CHECKS = 0.5

T = TypeVar("T")


class Capture:
    """A pipe that is drained as it fills, keeping the head and the tail. Give `write_end` to a process."""

    def __enter__(self) -> Self:
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        # Our own copy of the write end stays open, so the pipe never ends: whether a process has is told elsewhere.
        self._read_end, self.write_end = os.pipe()
        os.set_blocking(self._read_end, False)
        asyncio.get_running_loop().add_reader(self._read_end, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self._read_end)
        os.close(self._read_end)
        os.close(self.write_end)

    def text(self) -> str:
        self._read()
        gap = f"\n[... {self._dropped:,} bytes left out ...]\n".encode() if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def _read(self) -> None:
        try:
            data = os.read(self._read_end, _LARGEST_PIPE)
        except BlockingIOError:
            return
        room = _HEAD - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - _TAIL)
        self._dropped += excess
        del self._tail[:excess]


class JsonSocket:
    """A socket that carries lines of JSON. Give `far` to the other process, then close it."""

    def __enter__(self) -> Self:
        self.near, self.far = socket.socketpair()
        self.near.setblocking(False)
        self._buffer = b""
        return self

    def __exit__(self, *_: object) -> None:
        self.near.close()
        self.far.close()

    async def send(self, message: object) -> None:
        await asyncio.get_running_loop().sock_sendall(self.near, json.dumps(message).encode() + b"\n")

    async def receive(self) -> Any:
        """The next message, or None once the other end has closed."""
        while b"\n" not in self._buffer:
            try:
                data = await asyncio.get_running_loop().sock_recv(self.near, 65_536)
            except ConnectionError:
                return None
            if not data:
                return None
            self._buffer += data
        message, _, self._buffer = self._buffer.partition(b"\n")
        return json.loads(message)

    def shut_down(self) -> None:
        """Tell the other end that no more will come, even if a fork of this process holds the socket too."""
        with suppress(OSError):
            self.near.shutdown(socket.SHUT_WR)


class Process:
    """`channel` leads to the server, which reports the end on it, and kills the process if the host shuts it down."""

    def __init__(
        self, channel: JsonSocket, output: Capture, errors: Capture, answer: Capture | None, wording: Wording
    ) -> None:
        self.wording = wording
        self._channel = channel
        self._output = output
        self._errors = errors
        self._answer = answer
        self._seconds = wording.limits.grants.timeout
        self._megabytes = wording.limits.grants.memory
        self._ending: asyncio.Task[int | Literal["memory"] | None] | None = None
        self._slept = False

    def follow(self, pid: int | None) -> None:
        """Take up the process that the server has started. Give its id if the server cannot watch its memory."""
        self._pid = pid
        self._ending = asyncio.create_task(self._channel.receive())

    async def watch(self, *events: asyncio.Task[Any], seconds: float | None = None) -> Limit | None:
        """Wait until the process ends or one of `events` comes, or else name the limit that it passed meanwhile."""
        assert self._ending
        awaited, pause = [self._ending, *events], _SECONDS_BETWEEN_MEMORY_CHECKS if self._pid else None
        try:
            async with waking_timeout(seconds or self._seconds) as countdown:
                while not (await asyncio.wait(awaited, timeout=pause, return_when=asyncio.FIRST_COMPLETED))[0]:
                    if self._pid and await asyncio.to_thread(_resident_size, self._pid) > self._megabytes * 2**20:
                        return "memory"
        except TimeoutError:
            return None if any(it.done() for it in awaited) else "time"
        finally:
            self._slept |= countdown.slept
        return None

    async def finish(self, exceeded: Limit | None = None) -> Outcome:
        """Let the process run to its end, unless it has `exceeded` a limit already."""
        assert self._ending
        exceeded = exceeded or await self.watch()
        await self.end()
        code = None if self._ending.cancelled() else self._ending.result()
        if code == "memory":
            code, exceeded = -signal.SIGKILL, "memory"
        answer = self._answer.text() if self._answer else ""
        return Outcome(code, exceeded, self._output.text(), self._errors.text(), self.wording, answer, self._slept)

    async def finish_with(self, partner: "Process") -> Outcome:
        """Likewise, beside the process in which the candidate runs. If that one is lost, its end is the outcome."""
        its_end = asyncio.create_task(partner.finish())
        try:
            if (exceeded := await self.watch()) == "time":
                # Without its partner, a process that was waiting for it ends at once, and says for what.
                partner._channel.shut_down()
                await self.watch(seconds=_SECONDS_TO_TELL)
            own = await self.finish(exceeded)
            if not own.awaits_partner:
                partner._channel.shut_down()
            return own.joined(await asyncio.shield(its_end))
        finally:
            partner._channel.shut_down()
            await to_the_end(its_end)

    async def end(self) -> None:
        """Kill the process if it still runs, and return once all that it started is gone."""
        if not (self._ending and self._ending.done()):
            self._channel.far.close()
            self._channel.shut_down()
            await to_the_end(until_closed(self._channel, after=self._ending))


class Conversation:
    """A process that answers each line of JSON with one. The time limit is on each answer, and not on its life."""

    def __init__(self, process: Process, channel: JsonSocket) -> None:
        self.wording = process.wording
        self._process = process
        self._channel = channel

    async def call(self, message: object) -> dict[str, Any] | Outcome:
        """The process's answer, or how it ended without giving one."""
        answer = asyncio.create_task(self._exchange(message))
        try:
            exceeded = await self._process.watch(answer)
            if answer.done() and isinstance(said := answer.result(), dict):
                return said
        finally:
            answer.cancel()
            await to_the_end(asyncio.wait([answer]))
        return await self._process.finish(exceeded)

    async def _exchange(self, message: object) -> object:
        with suppress(ConnectionError, json.JSONDecodeError, UnicodeDecodeError):
            await self._channel.send(message)
            return await self._channel.receive()
        return None


async def until_closed(channel: JsonSocket, after: Awaitable[object] | None = None) -> None:
    with suppress(TimeoutError):
        async with waking_timeout(_SECONDS_TO_DIE):
            if after:
                await after
            while await channel.receive() is not None:
                pass


def _resident_size(pid: int) -> int:
    """Of a process and its descendants. On macOS, only root could learn which pages they share."""
    size = 0
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in (leader, *leader.children(recursive=True)):
            with suppress(psutil.Error):
                size += process.memory_info().rss
    return size


async def to_the_end(work: Awaitable[T]) -> T:
    """Await `work`. If cancelled, let it finish before passing the cancellation on."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
