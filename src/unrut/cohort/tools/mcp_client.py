"""One MCP server over stdio, through the official SDK. If it dies, the next call starts it again."""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

import jsonschema
from mcp import Client, StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import CallToolResult, ContentBlock, EmbeddedResource, TextContent, TextResourceContents

from unrut.cohort.tools import mcp_launcher
from unrut.cohort.tools.protocol import Situation
from unrut.core.config.actor import McpServer
from unrut.core.records import Observation, ToolSpec
from unrut.core.text import clip
from unrut.sandbox.clock import waking_timeout
from unrut.sandbox.limits import with_interpreter
from unrut.sandbox.outcome import without_secrets
from unrut.sandbox.process import to_the_end

_LEAST_SECONDS_TO_START = 60
_LONGEST_RESULT = 20_000
_LOG_TAIL = 2_000


class Unreachable(Exception):
    """The server could not be started. The message says why."""


class Connection:
    def __init__(self, server: McpServer, variables: Mapping[str, str], seconds: float) -> None:
        words = with_interpreter(server.command, sys.executable)
        self._parameters = StdioServerParameters(
            command=sys.executable,
            args=["-I", mcp_launcher.__file__, str(os.getpid()), *words],
            env=dict(variables),
            cwd=server.folder if server.folder.is_dir() else None,  # Another node may not have it.
        )
        self._variables = variables
        self._seconds = seconds
        self._starting = asyncio.Lock()
        self._session: _Session | None = None

    async def specs(self) -> list[ToolSpec]:
        specs = (await self._running()).specs
        for spec in specs:
            try:
                jsonschema.validators.validator_for(spec.parameters).check_schema(spec.parameters)
            except jsonschema.SchemaError as error:
                raise Unreachable(f"the input of its tool {spec.name} is no JSON Schema: {error.message}.") from None
        return specs

    async def use(self, name: str, arguments: dict[str, Any], _: Situation) -> Observation:
        text = without_secrets(await self._call(name, arguments), self._variables)
        return Observation(text=clip(text, _LONGEST_RESULT))

    async def aclose(self) -> None:
        if self._session:
            await self._session.end()

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            session = await self._running()
            async with waking_timeout(self._seconds):
                return _text_of(await session.client.call_tool(name, arguments))
        except TimeoutError:
            return f"Error: no answer within {self._seconds:g} seconds (actor.timeout)."
        except ConnectionClosedError:
            await session.end()
            return "Error: the tool's server stopped during the call. The next call starts it again."
        # The SDK raises the last two for a result that breaks the protocol, or the tool's own schema.
        except (Unreachable, MCPError, ValueError, RuntimeError) as error:
            return f"Error: {error}"

    async def _running(self) -> "_Session":
        async with self._starting:
            if not self._session or self._session.is_over:
                await self.aclose()
                self._session = _Session(self._parameters, max(self._seconds, _LEAST_SECONDS_TO_START))
            if fault := await self._session.started():
                raise Unreachable(f"the server did not start.\n{without_secrets(fault, self._variables)}")
            return self._session


class _Session:
    """One life of a server. It has a task of its own, as the SDK must be left in the task that entered it."""

    client: Client

    def __init__(self, parameters: StdioServerParameters, seconds_to_start: float) -> None:
        self.specs: list[ToolSpec] = []
        self.is_over = False
        self._fault: str | None = None
        self._settled = asyncio.Event()
        self._deadline = asyncio.timeout(seconds_to_start)
        self._ending = asyncio.Event()
        self._task = asyncio.create_task(self._live(parameters))

    async def started(self) -> str | None:
        """Wait until it is ready, or say why it will not be."""
        await self._settled.wait()
        return self._fault

    async def end(self) -> None:
        if not (self.is_over or self._settled.is_set()):
            self._task.cancel()
        self.is_over = True
        self._ending.set()
        await to_the_end(asyncio.wait([self._task]))

    async def _live(self, parameters: StdioServerParameters) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with self._deadline, Client(stdio_client(parameters, log)) as self.client:
                    await self._list_tools()
                    self._deadline.reschedule(None)
                    self._settled.set()
                    await self._ending.wait()
            except* (MCPError, OSError, ValueError, RuntimeError) as errors:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL))
                reason = "It did not answer in time." if self._deadline.expired() else _first_of(errors)
                self._fault = f"{reason}\n{log.read()}".strip()
            finally:
                self.is_over = True
                self._settled.set()

    async def _list_tools(self) -> None:
        cursor = None
        while True:
            page = await self.client.list_tools(cursor=cursor)
            self.specs += [
                ToolSpec(name=it.name, description=it.description or "", parameters=it.input_schema)
                for it in page.tools
            ]
            if not (cursor := page.next_cursor):
                return


def _first_of(error: BaseException) -> str:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error)


def _text_of(result: CallToolResult) -> str:
    text = "\n".join(map(_block_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    return f"Error: {text}" if result.is_error and not text.startswith("Error") else text


def _block_text(block: ContentBlock) -> str:
    match block:
        case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
            return text
    return f"[{block.type} left out: only text is shown]"
