"""An OpenAI-style chat server on loopback that answers after a set latency, and records every call.

It shares the cores with the tool that it measures, so it parses no JSON, and no more HTTP than its clients send.
"""

import asyncio
import json
import math
import multiprocessing
import random
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_longlong
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NamedTuple, cast

import psutil
from speed_task import program

# A request that names one of these models gets its text. Any other asks for a candidate.
REFLECTOR, QUESTIONER = "speed-reflector", "speed-questioner"
_REVIEWS = {
    REFLECTOR: "The bias outweighs the distance, so long edges look cheap. Next I will shrink it and keep the search.",
    QUESTIONER: json.dumps(
        {
            "for": "The round trip got shorter.",
            "against": "The bias may suit these points alone.",
            "check": "Set the bias to zero.",
            "decision": "continue",
            "hypothesis": "Avoiding crossings makes the score.",
        }
    ),
}
_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_CHARACTERS_PER_TOKEN = 4
_SECONDS_TO_ANSWER = 30


@dataclass(frozen=True)
class Latency:
    mean: float
    sigma: float = 0
    """Of the latency's logarithm. At 0 it is fixed."""

    def draw(self, chance: random.Random) -> float:
        return self.mean * math.exp(chance.gauss(-(self.sigma**2) / 2, self.sigma))

    def __str__(self) -> str:
        return f"log-normal latency (mean {self.mean:g} s, sigma {self.sigma:g})" if self.sigma else f"{self.mean:g} s"


class Call(NamedTuple):
    """Times are on the monotonic clock, which all processes share. A call is in flight from one to the other."""

    arrived: float
    due: float
    is_candidate: bool


class _Model:
    def __init__(self, latency: Latency, candidates: c_longlong) -> None:
        self.calls: list[Call] = []
        self._latency, self._candidates, self._chance = latency, candidates, random.Random(0)

    def answer(self, request: bytes, transport: asyncio.Transport) -> None:
        now = time.monotonic()
        review = next((text for name, text in _REVIEWS.items() if name.encode() in request), None)
        call = Call(now, now + self._latency.draw(self._chance), is_candidate=review is None)
        self.calls.append(call)
        self._candidates.value += call.is_candidate
        text = review or f"A biased cost should steer the search.\n\n```python\n{program(self._candidates.value)}```"
        asyncio.get_running_loop().call_at(call.due, transport.write, _response(text, len(request)))


class _Client(asyncio.Protocol):
    def __init__(self, model: _Model) -> None:
        self._model, self._received = model, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, blank_line, body = self._received.partition(b"\r\n\r\n")
        if not blank_line:
            return
        length = _CONTENT_LENGTH.search(head)
        if length is None:
            self._transport.close()
        elif len(body) >= int(length[1]):
            self._received = b""  # No client pipelines, so nothing follows the body.
            self._model.answer(body, self._transport)


def _response(text: str, characters_read: int) -> bytes:
    read, written = characters_read // _CHARACTERS_PER_TOKEN, len(text) // _CHARACTERS_PER_TOKEN
    completion = {
        "id": "speed",
        "object": "chat.completion",
        "created": 1,
        "model": "speed",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
    body = json.dumps(completion).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


def _serve(latency: Latency, candidates: c_longlong, parent: Connection) -> None:
    """Send the port, and then the calls so far whenever the parent asks. End when it hangs up."""

    async def serve() -> None:
        loop, model, hung_up = asyncio.get_running_loop(), _Model(latency, candidates), asyncio.Event()

        def report() -> None:
            try:
                parent.recv()
                parent.send(model.calls)
            except (EOFError, OSError):
                hung_up.set()

        listener = socket.create_server(("127.0.0.1", 0))
        await loop.create_server(lambda: _Client(model), sock=listener, backlog=4096)
        loop.add_reader(parent.fileno(), report)
        parent.send(listener.getsockname()[1])
        await hung_up.wait()

    asyncio.run(serve())


class Server:
    def __init__(self, process: psutil.Process, pipe: Connection, candidates: c_longlong) -> None:
        self.process, self._pipe, self._candidates = process, pipe, candidates
        self.url = f"http://127.0.0.1:{self._receive()}/v1"

    @property
    def candidates(self) -> int:
        """How many were asked for so far. It is shared memory, so polling it does not wake the server."""
        return self._candidates.value

    def calls(self) -> list[Call]:
        self._pipe.send(None)
        return cast(list[Call], self._receive())

    def _receive(self) -> object:
        if not self._pipe.poll(_SECONDS_TO_ANSWER):
            raise TimeoutError("The benchmark's server does not answer.")
        return self._pipe.recv()


@contextmanager
def serving(latency: Latency) -> Iterator[Server]:
    context = multiprocessing.get_context("spawn")
    candidates, (ours, theirs) = context.RawValue(c_longlong), context.Pipe()
    process = context.Process(target=_serve, args=(latency, candidates, theirs))
    process.start()
    theirs.close()
    try:
        yield Server(psutil.Process(process.pid), ours, candidates)
    finally:
        process.kill()
        process.join()
        ours.close()
