"""What the lineages on one worker share: packed on the driver, sent by value, and opened on the worker."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unrut.cohort.templates import Prompts
from unrut.cohort.tool import Tool
from unrut.cohort.tools import ToolPack, open_tools, pack_tools
from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.records import Isolation
from unrut.core.task import Task
from unrut.evaluation.bundle import Bundle, gather, gather_rule
from unrut.evaluation.checks import Checks
from unrut.evaluation.environment import Environment, open_environment
from unrut.evaluation.evaluator import open_evaluator, open_rule
from unrut.evaluation.protocol import Evaluator
from unrut.evaluation.workbench import Workbench, open_workbench, pack_workbench
from unrut.models.client import Client
from unrut.models.local_protocol import Generate


@dataclass(frozen=True)
class Pack:
    config: Config
    prompts: Prompts
    checks: Checks
    evaluator: Bundle
    rule: Bundle | None
    workbench: Bundle | None
    tools: ToolPack | None

    @classmethod
    def of(cls, config: Config, task: Task, function: Callable[[str], object] | None) -> Self:
        """Read all of the user's files that a worker needs."""
        has_tools = config.actor.kind == "react" and config.evaluator.kind != "environment"
        return cls(
            config=config,
            prompts=Prompts.load(config.prompts, task),
            checks=Checks.load(config),
            evaluator=gather(config.evaluator, function, [task.main_file, *(task.initial or ())]),
            rule=gather_rule(config.evaluator, config.validation.rule) if config.validation.rule else None,
            workbench=pack_workbench(config) if config.has_workspace else None,
            tools=pack_tools(config) if has_tools else None,
        )


@dataclass(frozen=True)
class Equipment:
    prompts: Prompts
    checks: Checks
    client: Client
    evaluator: Evaluator | None
    """None where a judge scores."""
    environment: Environment | None
    rule: Evaluator | None
    workbench: Workbench | None
    tools: Sequence[Tool]

    @property
    def isolation(self) -> Isolation:
        sandboxed = self.evaluator or self.workbench or self.rule
        return sandboxed.isolation if sandboxed else Isolation(mechanisms=("none needed, as no code is run",))


@asynccontextmanager
async def open_equipment(
    pack: Pack, local: Mapping[str, Generate], *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator[Equipment]:
    """Load and check everything, so that what is wrong is found before anything is paid for."""
    config, kind = pack.config, pack.config.evaluator.kind
    client = asyncio.ensure_future(asyncio.to_thread(_checked_client, config, local))
    evaluator: Evaluator | None = None
    environment = rule = workbench = None
    tools: Sequence[Tool] = ()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        try:
            if kind == "environment":
                evaluator = environment = await enter(open_environment(config, pack.evaluator, hidden=hidden))
            elif kind != "judge":
                evaluator = await enter(
                    open_evaluator(config.evaluator, pack.evaluator, hidden=hidden, parallel=parallel)
                )
            if pack.rule:
                rule = await enter(open_rule(config.evaluator, pack.rule, hidden=hidden, parallel=parallel))
            if pack.workbench:
                workbench = await enter(open_workbench(config, pack.workbench, hidden=hidden, parallel=parallel))
            if pack.tools:
                tools = await enter(open_tools(config, pack.tools, workbench, hidden=hidden, parallel=parallel))
        finally:
            await asyncio.gather(client, return_exceptions=True)
        yield Equipment(pack.prompts, pack.checks, client.result(), evaluator, environment, rule, workbench, tools)


def _checked_client(config: Config, local: Mapping[str, Generate]) -> Client:
    client = Client(local)
    for model in filter(None, (*config.models, config.instrument.hosted)):
        client.check(model)
        if config.budget.usd and client.price(model) is None:
            raise ConfigError(
                f"budget.usd needs the price of {model.name}, which is not known. Give it beside the model's name, "
                "in dollars per million tokens: price: {input: 0.25, output: 2}"
            )
    return client
