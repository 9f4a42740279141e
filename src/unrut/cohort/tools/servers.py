"""The tools of MCP servers. The SDK is an optional extra, so it is imported only once a server is named."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial
from importlib.util import find_spec

from unrut.cohort.tool import Tool
from unrut.core.config.actor import McpServer
from unrut.core.errors import ConfigError


def pack_variables(servers: Mapping[str, McpServer]) -> dict[str, str]:
    for name, server in servers.items():
        if unset := [variable for variable in server.env if variable not in os.environ]:
            raise ConfigError(f"actor.mcp.{name}.env: not set in the environment: {', '.join(unset)}.")
    return {variable: os.environ[variable] for server in servers.values() for variable in server.env}


@asynccontextmanager
async def open_server_tools(
    name: str, server: McpServer, variables: Mapping[str, str], seconds: float
) -> AsyncIterator[list[Tool]]:
    if not find_spec("mcp"):
        raise ConfigError("actor.mcp needs the MCP SDK. In unrut's clone, run: pip install '.[mcp]'")
    from unrut.cohort.tools.mcp_client import Connection, Unreachable

    granted = {variable: variables[variable] for variable in server.env}
    async with aclosing(Connection(server, granted, seconds)) as connection:
        try:
            specs = await connection.specs()
        except Unreachable as error:
            raise ConfigError(f"actor.mcp.{name}: {error}") from None
        if not specs:
            raise ConfigError(f"actor.mcp.{name}: the server has no tools.")
        yield [Tool(spec, partial(connection.use, spec.name)) for spec in specs]
