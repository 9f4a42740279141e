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
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_longlong
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, cast

import psutil
from speed_task import program

_LESSON = "The bias outweighs the distance, so long edges look cheap. Next I will shrink it and keep the search."
_PLAN = "1. Nearest: Go to the closest.\n2. Uncross: Reverse stretches.\n3. Halve: Divide.\n4. Tree: Walk a tree."
_ANSWERS = "For: It got shorter.\nAgainst: It may suit these points alone.\nCheck: Drop the bias.\nDecision: continue"
_MARKS = {b"nearest = min(": "Nearest", b"reversed(order": "Uncross", b"def split(": "Halve", b"neighbours[a]": "Tree"}
_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_STREAMED = re.compile(rb'"stream": ?true')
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
    def __init__(self, latency: Latency, candidates: c_longlong, padding: Sequence[str]) -> None:
        self.calls: list[Call] = []
        self._latency, self._candidates, self._chance = latency, candidates, random.Random(0)
        self._padding = padding

    def answer(self, request: bytes, transport: asyncio.Transport) -> None:
        now, text = time.monotonic(), _aside(request)
        call = Call(now, now + self._latency.draw(self._chance), is_candidate=text is None)
        self.calls.append(call)
        self._candidates.value += call.is_candidate
        if text is None:
            code = self._chance.choice(self._padding) + program(self._candidates.value)
            text = f"{_ANSWERS}\nIdea: A biased cost should steer the search.\n\n```python\n{code}```"
        asyncio.get_running_loop().call_at(call.due, transport.write, _response(text, request))


def _aside(request: bytes) -> str | None:
    """The reply to a request for anything but a candidate."""
    if b"You sort answers" in request:
        names = [next((_MARKS[it] for it in _MARKS if it in part), "Other") for part in request.split(b"# Answer ")[1:]]
        rows = [{"answer": n, "mechanism": "A tour.", "category": name} for n, name in enumerate(names, start=1)]
        return json.dumps({"answers": rows})
    return _PLAN if b"families of approach" in request else _LESSON if b"Write a note to yourself" in request else None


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


def _response(text: str, request: bytes) -> bytes:
    """A stream has all of its text in one chunk, so this measures no cost of reading chunks."""
    read, written = len(request) // _CHARACTERS_PER_TOKEN, len(text) // _CHARACTERS_PER_TOKEN
    completion = {
        "id": "speed",
        "object": "chat.completion",
        "created": 1,
        "model": "speed",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
    kind, body = b"application/json", json.dumps(completion).encode()
    if _STREAMED.search(request):
        chunk = body.replace(b'"message":', b'"delta":', 1).replace(b"chat.completion", b"chat.completion.chunk", 1)
        kind, body = b"text/event-stream", b"data: %b\n\ndata: [DONE]\n\n" % chunk
    return b"HTTP/1.1 200 OK\r\nContent-Type: %b\r\nContent-Length: %d\r\n\r\n%b" % (kind, len(body), body)


def _serve(latency: Latency, candidates: c_longlong, padding: Sequence[str], parent: Connection) -> None:
    """Send the port, and then the calls so far whenever the parent asks. End when it hangs up."""

    async def serve() -> None:
        loop, model, hung_up = asyncio.get_running_loop(), _Model(latency, candidates, padding), asyncio.Event()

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
def serving(latency: Latency, programs: Path | None = None) -> Iterator[Server]:
    """With a folder of Python `programs`, each candidate begins with one of them."""
    padding = [path.read_text("utf-8") + "\n\n" for path in sorted(programs.glob("*.py"))] if programs else [""]
    context = multiprocessing.get_context("spawn")
    candidates, (ours, theirs) = context.RawValue(c_longlong), context.Pipe()
    process = context.Process(target=_serve, args=(latency, candidates, padding, theirs))
    process.start()
    theirs.close()
    try:
        yield Server(psutil.Process(process.pid), ours, candidates)
    finally:
        process.kill()
        process.join()
        ours.close()
