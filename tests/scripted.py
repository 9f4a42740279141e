"""A scripted chat server on loopback, for tests and benchmarks. It speaks as OpenAI, Anthropic or Ollama, by the path.

with ScriptedServer(lambda request: f"Reply number {request.index}") as server:
    config = {"model": server.model, ...}
"""

import asyncio
import inspect
import json
import math
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

from tests.wire_formats import in_format

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Request:
    """One call as it arrived. Header names match in any letter case."""

    index: int
    body: dict[str, Any]
    headers: Mapping[str, str]

    @property
    def messages(self) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = self.body["messages"]
        return messages

    @property
    def text(self) -> str:
        contents = (message.get("content") or "" for message in self.messages)
        return "\n".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)


@dataclass(frozen=True)
class Response:
    """Anything but a plain reply."""

    content: str | None = None
    """The reply, or the error's message if `status` is not 200."""
    reasoning: str | None = None
    tool_calls: Sequence[tuple[str, str | Mapping[str, Any]]] = ()
    """Each tool's name and arguments: a text as it is, a mapping as JSON."""
    finish_reason: str = "stop"
    usage: bool = True
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | Mapping[str, Any] | None = None
    """Sent in place of the usual body: a text as it is, a mapping as JSON."""
    delay: float = 0
    drop: bool = False
    """Close the connection without an answer."""
    trickle: bool = False
    """Send a space now and then, for ever."""


Script = Callable[[Request], str | Response | Awaitable[str | Response]]


class ScriptedServer:
    """Answers each call with `script(request)`. A script that raises fails the `with` block at its end.

    Scripts run one at a time on the server's event loop. They need no locks, and one that waits must be async.
    """

    def __init__(self, script: Script) -> None:
        self.script = script
        self.requests: list[Request] = []
        self._faults: list[Exception] = []

    @property
    def model(self) -> dict[str, Any]:
        return {"name": "openai/scripted", "api_base": self.url}

    def __enter__(self) -> Self:
        # Listening before the thread starts lets early callers queue, so there is nothing to wait for.
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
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
        app.router.add_post("/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._closing.wait()
        await runner.cleanup()

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        if http.path.endswith("/api/show"):
            return web.json_response({"template": "", "model_info": {}})
        body = await http.json()
        request = Request(len(self.requests), body, http.headers)
        self.requests.append(request)
        response = await self._ask_script(request)
        await asyncio.sleep(response.delay)
        if response.drop and http.transport:
            http.transport.abort()
        if response.trickle:
            return await _trickle(http)
        payload = in_format(http.path, _completion(request, response)) if response.body is None else response.body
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


async def _trickle(http: web.Request) -> web.StreamResponse:
    stream = web.StreamResponse(headers={"Content-Type": "application/json"})
    await stream.prepare(http)
    try:
        while True:
            await stream.write(b" ")
            await asyncio.sleep(0.05)
    except ConnectionError:
        return stream


def _completion(request: Request, response: Response) -> dict[str, Any]:
    if response.status != 200:
        return {"error": {"message": response.content or f"Scripted status {response.status}"}}

    content, reasoning, finish_reason = response.content, response.reasoning or "", response.finish_reason
    read, written = _tokens(request.text), _tokens(reasoning + (content or ""))
    settings = request.body.get("options") or request.body
    limit = settings.get("max_completion_tokens") or settings.get("max_tokens") or settings.get("num_predict")
    if limit and written > limit:
        room = limit * CHARACTERS_PER_TOKEN
        reasoning = reasoning[:room]
        content = content and content[: room - len(reasoning)]
        written, finish_reason = limit, "length"

    message: dict[str, Any] = {"role": "assistant", "content": content}
    if reasoning:
        message["reasoning_content"] = reasoning
    if response.tool_calls:
        message["tool_calls"] = [
            {
                "id": f"call_{request.index}_{number}",
                "type": "function",
                "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
            }
            for number, (name, given) in enumerate(response.tool_calls)
        ]
        finish_reason = "tool_calls" if finish_reason == "stop" else finish_reason
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": f"scripted-{request.index}",
        "object": "chat.completion",
        "created": 1,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        **({"usage": usage} if response.usage else {}),
    }


def _tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)
