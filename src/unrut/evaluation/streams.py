"""The host's ends of the pipes and sockets that lead into the sandbox."""

import asyncio
import json
import os
import socket
from contextlib import suppress
from typing import Any, Self

_HEAD = 16_000
_TAIL = 1_000_000
_LARGEST_PIPE = 2**20


class Capture:
    """A pipe that is drained as it fills, keeping the head and the tail. Give `inlet` to the process that writes."""

    def __enter__(self) -> Self:
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        # Our own copy of the inlet stays open, so the pipe never ends: whether a process has is told elsewhere.
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        asyncio.get_running_loop().add_reader(self._outlet, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self._outlet)
        os.close(self._outlet)
        os.close(self.inlet)

    def text(self) -> str:
        self._read()
        gap = f"\n[... {self._dropped:,} bytes left out ...]\n".encode() if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def _read(self) -> None:
        try:
            data = os.read(self._outlet, _LARGEST_PIPE)
        except BlockingIOError:
            return
        room = _HEAD - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - _TAIL)
        self._dropped += excess
        del self._tail[:excess]


class Line:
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

    def hang_up(self) -> None:
        """Tell the other end that no more will come, even if a fork of this process holds the socket too."""
        with suppress(OSError):
            self.near.shutdown(socket.SHUT_WR)
