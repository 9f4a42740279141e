"""`unrut check`."""

import asyncio
from pathlib import Path
from typing import Any

from rich.text import Text

from unrut.cli import output
from unrut.core.config_file import load_config
from unrut.core.dotenv_file import load_keys
from unrut.dashboard.words import inert
from unrut.orchestrator.charter import Charter
from unrut.starting.check import check

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def run_check(config: Path, overrides: dict[str, Any]) -> int:
    load_keys(config.parent)
    charter = Charter.read(load_config(config, overrides), None)

    async def levels() -> list[str]:
        found: list[str] = []
        async for it in check(charter):
            output.show(
                Text.assemble((f"{it.level:<8}", _STYLES[it.level]), (f"{it.subject:<10}", "bold"), inert(it.text))
            )
            found.append(it.level)
        return found

    return int("error" in asyncio.run(levels()))
