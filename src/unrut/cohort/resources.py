"""What the lineages on one worker share: packed on the driver, sent by value, and opened on the worker."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from unrut.cohort.calling import Outage, Outages
from unrut.cohort.source import SourcePicker
from unrut.cohort.templates import Prompts
from unrut.cohort.tools.loading import ToolBundle, open_tools, pack_tools
from unrut.cohort.tools.protocol import Tool
from unrut.core.config import Config, EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.core.records import Isolation
from unrut.core.task import Task
from unrut.core.text import for_system
from unrut.evaluation.bundle import Bundle, gather, gather_script
from unrut.evaluation.checks import Checks
from unrut.evaluation.conditions import conditions_of
from unrut.evaluation.environment import Environment, open_environment
from unrut.evaluation.evaluator import open_evaluator, open_rule
from unrut.evaluation.holdout import Holdout
from unrut.evaluation.protocol import Evaluator
from unrut.evaluation.workbench import Workbench, open_workbench, pack_workbench
from unrut.models.client import Client
from unrut.models.credentials import keys_for
from unrut.models.local.protocol import Generate
from unrut.models.prices import has_a_price
from unrut.repository.base import Base
from unrut.repository.store import Store, open_store
from unrut.sandbox.process import to_the_end


@dataclass(frozen=True)
class WorkerSpec:
    """All that a worker needs. It travels by value, since there is no shared disk."""

    config: Config
    prompts: Prompts
    checks: Checks
    evaluator: Bundle
    rule: Bundle | None
    workbench: Bundle | None
    tools: ToolBundle | None
    holdout: Holdout | None
    keys: Mapping[str, str] = field(repr=False)
    base: Base | None

    @classmethod
    def of(cls, config: Config, task: Task, function: Callable[..., object] | None, base: Base | None = None) -> Self:
        """Read all of the user's files that a worker needs. A run that goes on brings the `base` that it began with."""
        has_tools = config.actor.kind == "react" and config.evaluator.kind != "environment"
        evaluator = gather(config.evaluator, function, [task.main_file, *(task.initial or ())], task.initial)
        evaluator = evaluator.apart_from(config.task)
        holdout = Holdout.gather(config.evaluator, evaluator, config.task)
        repo, rule = config.task.repo, config.validation.rule
        if repo and not base:
            secrets = holdout.secrets if holdout else ()
            base = Base.read(repo, config.task.edit, secrets=secrets, task_folder=evaluator.folder)
        spec = cls(
            config=config,
            prompts=Prompts.load(config.prompts, task.but(repo=base and base.repo), conditions_of(config)),
            checks=Checks.load(config),
            evaluator=evaluator,
            rule=gather_script(config.evaluator, rule, "validation.rule").apart_from(config.task) if rule else None,
            workbench=pack_workbench(config) if config.has_workspace else None,
            tools=pack_tools(config) if has_tools else None,
            holdout=holdout,
            keys=keys_for(config),
            base=base,
        )
        return spec._without(spec.holdout) if spec.holdout else spec

    def _without(self, holdout: Holdout) -> Self:
        """Its files would otherwise travel with whatever else lies beside them."""
        for place in self.config.actor.documents if self.tools else ():
            if any(secret.is_relative_to(place.resolve()) for secret in holdout.secrets):
                raise ConfigError(f"actor.documents: {place} holds files of the holdout. Move them out of it.")
        tools, kept = self.tools, holdout.kept_from
        tools = replace(tools, functions=kept(tools.functions)) if tools and tools.functions else tools
        return replace(self, evaluator=kept(self.evaluator), rule=self.rule and kept(self.rule), tools=tools)


@dataclass(frozen=True)
class WorkerResources:
    prompts: Prompts
    checks: Checks
    client: Client
    outages: Outages
    evaluator: Evaluator | None
    """None where a judge scores."""
    environment: Environment | None
    rule: Evaluator | None
    workbench: Workbench | None
    tools: Sequence[Tool]
    open_holdout: Callable[[], AbstractAsyncContextManager[Evaluator]] | None
    """Its files are on the node only while it is open."""
    store: Store | None
    source: SourcePicker | None

    @property
    def isolation(self) -> Isolation:
        sandboxed = self.evaluator or self.workbench or self.rule
        return sandboxed.isolation if sandboxed else Isolation(mechanisms=("none needed, as no code is run",))


@asynccontextmanager
async def open_resources(
    spec: WorkerSpec, local: Mapping[str, Generate], *, hidden: Sequence[Path], parallel: int
) -> AsyncIterator[WorkerResources]:
    """Load and check everything, so that what is wrong is found before anything is paid for."""
    config, kind = spec.config, spec.config.evaluator.kind
    hidden = [*hidden, *filter(None, (config.evaluator.hidden, config.task.suite) if kind == "tests" else ())]
    client = asyncio.ensure_future(asyncio.to_thread(_checked_client, config, local))
    evaluator: Evaluator | None = None
    environment = rule = workbench = None
    tools: Sequence[Tool] = ()
    open_holdout = store = None
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        try:
            if spec.base:
                store = await to_the_end(asyncio.to_thread(stack.enter_context, open_store(spec.base)))
                hidden = [*hidden, store.tree.parent, *_originals(config, store)]
            if holdout := spec.holdout:
                open_holdout = partial(_open_explained, holdout.config, holdout.bundle, hidden, parallel, store)
                async with open_holdout():
                    hidden = [*hidden, *holdout.secrets]
            if kind == "environment":
                evaluator = environment = await enter(open_environment(config, spec.evaluator, hidden=hidden))
            elif kind != "judge":
                evaluator = await enter(_open_explained(config.evaluator, spec.evaluator, hidden, parallel, store))
            if spec.rule:
                rule = await enter(
                    open_rule(config.evaluator, spec.rule, hidden=hidden, parallel=parallel, store=store)
                )
            if spec.workbench:
                workbench = await enter(
                    open_workbench(config, spec.workbench, hidden=hidden, parallel=parallel, store=store)
                )
            if spec.tools:
                tools = await enter(
                    open_tools(config, spec.tools, workbench, hidden=hidden, parallel=parallel, store=store)
                )
        finally:
            await asyncio.gather(client, return_exceptions=True)
        yield WorkerResources(
            prompts=spec.prompts.on_a_worker(conditions_of(config), store),
            checks=spec.checks,
            client=client.result(),
            outages=defaultdict(Outage),
            evaluator=evaluator,
            environment=environment,
            rule=rule,
            workbench=workbench,
            tools=tools,
            open_holdout=open_holdout,
            store=store,
            source=SourcePicker(store) if store else None,
        )


@asynccontextmanager
async def _open_explained(
    config: EvaluatorConfig, bundle: Bundle, hidden: Sequence[Path], parallel: int, store: Store | None
) -> AsyncIterator[Evaluator]:
    async with AsyncExitStack() as stack:
        try:
            evaluator = await stack.enter_async_context(
                open_evaluator(config, bundle, hidden=hidden, parallel=parallel, store=store)
            )
        except ConfigError as error:
            raise ConfigError(f"{error}{bundle.why_missing(str(error))}") from None
        yield evaluator


def _originals(config: Config, store: Store) -> list[Path]:
    """The editable code in the user's work tree. An editable install would lead imports there, and not to the copy."""
    assert config.task.repo
    tops = {config.task.repo.resolve() / for_system(path.partition("/")[0]) for path in store.base.editable}
    granted = [path.resolve() for path in (*config.evaluator.read, *config.actor_grants.read)]
    return [top for top in tops if not any(path.is_relative_to(top) for path in granted)]


def _checked_client(config: Config, local: Mapping[str, Generate]) -> Client:
    client = Client(local)
    for model in filter(None, (*config.models, config.instrument.hosted)):
        client.check(model)
        if config.budget.usd and not has_a_price(model):
            raise ConfigError(
                f"budget.usd needs the price of {model.name}, which is not known. Give it beside the model's name, "
                "in dollars per million tokens: price: {input: 0.25, output: 2}"
            )
    return client
