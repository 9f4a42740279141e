"""A scripted chat server on loopback, for tests and benchmarks.

with ScriptedServer(lambda request: f"Reply number {request.index}") as server:
    config = {"model": server.model, ...}

It takes any request, and speaks as OpenAI, Anthropic or Ollama, by the path. Given one of `tests.providers`, it is as
strict as that provider.
"""

import asyncio
import contextlib
import inspect
import json
import math
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import Any, Self

from aiohttp import web

from tests.providers import Anthropic, Ollama, OpenAIResponses
from tests.providers.base import Provider, Stream
from tests.providers.chat import Chat
from tests.providers.script import Request, Response

__all__ = ["Request", "Response", "ScriptedServer"]

Script = Callable[[Request], str | Response | Awaitable[str | Response]]


class ScriptedServer:
    """Answers each call with `script(request)`. A script that raises fails the `with` block at its end.

    Scripts run one at a time on the server's event loop. They need no locks, and one that waits must be async.
    """

    def __init__(self, script: Script, provider: Provider | None = None) -> None:
        self.script = script
        lenient = (Anthropic, Ollama, OpenAIResponses, Chat)
        self._providers = [provider] if provider else [kind(strict=False) for kind in lenient]
        self.requests: list[Request] = []
        self._faults: list[Exception] = []

    @property
    def model(self) -> dict[str, Any]:
        return {"name": self._providers[-1].name, "api_base": self.url}

    def __enter__(self) -> Self:
        # Listening before the thread starts lets early callers queue, so there is nothing to wait for.
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}{self._providers[-1].root}"
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve(listener)], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()
        if self._faults:
            raise self._faults[0]

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=2**28)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._closing.wait()
        await runner.cleanup()

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        if description := next(filter(None, (each.describe(http.path) for each in self._providers)), None):
            return web.json_response(description)
        provider = next(filter(None, (each.at(http.path) for each in self._providers)), None)
        if provider is None or http.method != "POST":
            return web.json_response(self._providers[-1].error(404, f"Nothing is at {http.path}."), status=404)
        body = await http.json()
        request = Request(len(self.requests), body, http.headers, http.path)
        self.requests.append(request)
        response = provider.rejection(request) or await self._ask_script(request)
        payload = provider.payload(request, response)
        await asyncio.sleep(response.delay)
        if response.drop and http.transport:
            http.transport.abort()
        if provider.is_streamed(request) and response.status == 200 and not isinstance(payload, str):
            pieces = 8 if response.pause else 2 if response.midway or provider.strict else 1
            if stream := provider.stream(request, payload, pieces):
                return await _send(http, stream, response)
        if response.trickle:
            return await _trickle(http, "application/json", " ")
        return web.Response(
            text=payload if isinstance(payload, str) else json.dumps(payload),
            status=response.status,
            headers=response.headers,
            content_type="application/json",
        )

    async def _ask_script(self, request: Request) -> Response:
        try:
            answer = self.script(request)
            if inspect.isawaitable(answer):
                answer = await answer
        except Exception as fault:  # noqa: BLE001 - raised again in the test's own thread
            self._faults.append(fault)
            # No client retries a 400, so the test ends at once.
            return Response(f"The script raised {fault!r}", status=400)
        return Response(answer) if isinstance(answer, str) else answer


async def _send(http: web.Request, stream: Stream, response: Response) -> web.StreamResponse:
    headers = {"Content-Type": stream.content_type, **response.headers}
    if response.trickle:
        return await _trickle(http, stream.content_type, stream.keep_alive)
    if not (response.pause or response.midway):
        return web.Response(body="".join(stream.opening + stream.content + stream.closing).encode(), headers=headers)

    if response.midway:
        ending = [stream.error] if response.midway == "error" else []
        chunks = stream.opening + stream.content[: math.ceil(len(stream.content) / 2)] + ending
    else:
        chunks = stream.opening + stream.content + stream.closing
    out = web.StreamResponse(headers=headers)
    await out.prepare(http)
    with contextlib.suppress(ConnectionError):
        for chunk in chunks:
            await asyncio.sleep(response.pause)
            await out.write(chunk.encode())
    if response.midway == "stall":
        await asyncio.Event().wait()
    if response.midway == "drop" and http.transport:
        http.transport.close()
    return out


async def _trickle(http: web.Request, content_type: str, filler: str) -> web.StreamResponse:
    stream = web.StreamResponse(headers={"Content-Type": content_type})
    await stream.prepare(http)
    try:
        while True:
            await stream.write(filler.encode())
            await asyncio.sleep(0.05)
    except ConnectionError:
        return stream
