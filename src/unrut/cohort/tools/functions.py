"""The user's Python functions as tools. Their file is loaded in the sandbox, and never on the host."""

import json
import os
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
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
_POINTER = "unrut_functions.txt"
"""Tells the runner which file to load."""
_SETTING = re.compile(r"\bevaluator\.(?=(env|network|read|python|timeout)\b)")


def pack_functions(config: Config) -> Bundle | None:
    """The file and its neighbours, with a runner that the sandbox takes for an evaluator."""
    if not (file := config.actor.functions):
        return None
    if not file.is_file():
        raise ConfigError(f"actor.functions: there is no file {file}.")
    with _blaming_the_actor():
        bundle = gather(_grants(config))
    runner = Path(inside.__file__).with_name("functions.py").read_bytes()
    return replace(bundle, files=bundle.files | {_RUNNER: runner, _POINTER: os.fsencode(file.name)}, entry=_RUNNER)


@asynccontextmanager
async def open_function_tools(
    config: Config, bundle: Bundle, *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator[list[Tool]]:
    async with AsyncExitStack() as stack:
        with _blaming_the_actor():
            opening = open_evaluator(_grants(config), bundle, hidden=hidden, parallel=parallel)
            runner = await stack.enter_async_context(opening)
            specs = [await _describe(runner, name) for name in (await _answer(runner, {})).split()]
        if not specs:
            raise ConfigError(f"actor.functions: {config.actor.functions} defines no public function.")
        yield [Tool(spec, partial(_use, runner, spec.name)) for spec in specs]


async def _describe(runner: Evaluator, name: str) -> ToolSpec:
    """One at a time, since an evaluator's feedback is cut to a length."""
    try:
        return ToolSpec.model_validate_json(await _answer(runner, {"name": name}))
    except ValueError:
        raise ConfigError(f"actor.functions: the signature of {name} is too long for a tool.") from None


async def _answer(runner: Evaluator, request: dict[str, Any]) -> str:
    verdict = await _ask(runner, request)
    if verdict.status != "ok":
        raise ConfigError(f"actor.functions: {verdict.feedback}")
    return verdict.feedback


async def _use(runner: Evaluator, name: str, arguments: dict[str, Any], _: Situation) -> Observation:
    verdict = await _ask(runner, {"name": name, "arguments": arguments})
    return Observation(text=verdict.feedback if verdict.status == "ok" else f"Error: {_reworded(verdict.feedback)}")


async def _ask(runner: Evaluator, request: dict[str, Any]) -> Verdict:
    return await runner.evaluate({"request.json": json.dumps(request)})


def _grants(config: Config) -> EvaluatorConfig:
    update = {"kind": "python", "file": config.actor.functions, "command": None, "folder": None}
    return config.actor_grants.model_copy(update=update)


@contextmanager
def _blaming_the_actor() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(_reworded(str(error))) from None


def _reworded(message: str) -> str:
    """The sandbox speaks of an evaluator and its settings."""
    message = message.replace(f"The evaluator {_RUNNER}", "actor.functions").replace(" before it had a score", "")
    return _SETTING.sub("actor.", message).replace("in evaluator.folder", "beside actor.functions")
