"""The user's Python functions as tools. Their file is loaded in the sandbox, and never on the host."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from unrut.cohort.tool import Situation, Tool
from unrut.core.config import Config, EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.core.records import Observation, ToolSpec, Verdict
from unrut.evaluation import inside
from unrut.evaluation.bundle import Bundle, gather
from unrut.evaluation.evaluator import open_evaluator
from unrut.evaluation.protocol import Evaluator

_RUNNER = "unrut_functions.py"


def pack_functions(config: Config) -> Bundle | None:
    """The file and its neighbours, with a runner that the sandbox takes for an evaluator."""
    if not (file := config.actor.functions):
        return None
    if not file.is_file():
        raise ConfigError(f"actor.functions: there is no file {file}.")
    bundle = gather(_grants(config))
    runner = Path(inside.__file__).with_name("functions.py").read_bytes()
    return replace(
        bundle, files=bundle.files | {_RUNNER: runner}, entry=_RUNNER, env=bundle.env | {"UNRUT_FUNCTIONS": file.name}
    )


@asynccontextmanager
async def open_function_tools(
    config: Config, bundle: Bundle, *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator[list[Tool]]:
    async with AsyncExitStack() as stack:
        runner = await stack.enter_async_context(open_evaluator(_grants(config), bundle, hidden=hidden, parallel=parallel))
        yield []


def _grants(config: Config) -> EvaluatorConfig:
    update = {"kind": "python", "file": config.actor.functions, "command": None, "folder": None}
    return config.actor_grants.model_copy(update=update)
