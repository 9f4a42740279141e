"""A worker hosts the attempts of many lineages, in a Ray actor or in the driver's own process.

It holds nothing that cannot be rebuilt. The driver pulls a job along: each call to the worker lets the job run until
it has something to be journalled or paid for, and returns that as a report.
"""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from unrut.cohort.templates import Prompts
from unrut.cohort.toolkit import Claim, Denied, Equipment, Permit, Toolkit
from unrut.core.config import Config
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Event
from unrut.core.records import Isolation, Position
from unrut.core.state import Recorded
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.checks import Checks
from unrut.evaluation.evaluator import open_evaluator, open_rule
from unrut.models.client import Client
from unrut.models.errors import Unavailable
from unrut.models.local_protocol import Generate

T = TypeVar("T")


class WorkerLost(Exception):
    """A worker died, or a job failed in a way that nobody foresaw."""


@dataclass(frozen=True)
class Setup:
    """All that a worker needs. It travels by value: there is no shared disk."""

    config: Config
    prompts: Prompts
    bundle: Bundle
    checks: Checks
    rule: Bundle | None
    run_folder: Path


@dataclass(frozen=True)
class Job(Generic[T]):
    config: Config
    """As it stands now, since a run can be steered."""
    position: Position
    work: Callable[[Toolkit], Awaitable[T]]
    recorded: Recorded = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.position.attempt_id


@dataclass(frozen=True)
class Report:
    """Events for the journal, and then: a claim to answer, the job's end, or just a wish to go on."""

    events: tuple[Event, ...]
    claim: Claim | None = None
    done: bool = False
    result: Any = None
    error: Exception | None = None


class _Line:
    """One job's ledger: it suspends the job until the driver has answered its report."""

    def __init__(self) -> None:
        self.reports: asyncio.Queue[Report] = asyncio.Queue()
        self.answers: asyncio.Queue[Permit | None] = asyncio.Queue()
        self._noted: list[Event] = []

    def note(self, *events: Event) -> None:
        self._noted += events

    def report(self, **fields: Any) -> None:
        self.reports.put_nowait(Report(tuple(self._noted), **fields))
        self._noted.clear()

    async def commit(self) -> None:
        if self._noted:
            self.report()
            await self.answers.get()

    async def claim(self, claim: Claim) -> Permit:
        self.report(claim=claim)
        if permit := await self.answers.get():
            return permit
        raise Denied


class Worker:
    def __init__(self, setup: Setup, local: Mapping[str, Generate], cores: int) -> None:
        self._setup = setup
        self._local = local
        self._cores = cores
        self._resources = AsyncExitStack()
        self._jobs: dict[str, tuple[_Line, asyncio.Task[None]]] = {}

    async def start(self) -> Isolation:
        """Load the evaluator and check the models, so that what is wrong is found before anything is paid for."""
        setup, config = self._setup, self._setup.config.evaluator
        loading = asyncio.ensure_future(asyncio.to_thread(self._checked_client))
        enter, hidden, parallel = self._resources.enter_async_context, [setup.run_folder], 2 * self._cores
        evaluator = rule = None
        try:
            if config.kind != "judge":
                evaluator = await enter(open_evaluator(config, setup.bundle, hidden=hidden, parallel=parallel))
            if setup.rule:
                rule = await enter(open_rule(config, setup.rule, hidden=hidden, parallel=parallel))
        finally:
            await asyncio.wait([loading])
            loading.exception()
        self._equipment = Equipment(setup.prompts, loading.result(), setup.checks, evaluator, rule)
        sandboxed = evaluator or rule
        return sandboxed.isolation if sandboxed else Isolation(mechanisms=("none needed, as no code is run",))

    async def begin(self, job: Job[Any]) -> Report:
        line = _Line()
        self._jobs[job.id] = line, asyncio.create_task(self._run(job, line))
        return await line.reports.get()

    async def proceed(self, job: str, permit: Permit | None) -> Report:
        line, _ = self._jobs[job]
        line.answers.put_nowait(permit)
        return await line.reports.get()

    async def close(self) -> None:
        tasks = [task for _, task in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._resources.aclose()

    def _checked_client(self) -> Client:
        client, config = Client(self._local), self._setup.config
        for model in filter(None, (*config.models, config.instrument.hosted)):
            client.check(model)
            if config.budget.usd and client.price(model) is None:
                raise ConfigError(
                    f"budget.usd needs the price of {model.name}, which is not known. Give it beside the model's name, "
                    "in dollars per million tokens: price: {input: 0.25, output: 2}"
                )
        return client

    async def _run(self, job: Job[Any], line: _Line) -> None:
        try:
            tools = Toolkit(self._equipment, job.config, line, job.position, job.recorded)
            line.report(done=True, result=await job.work(tools))
        except (Denied, Unavailable, UnrutError) as error:
            line.report(done=True, error=error)
        except Exception:  # noqa: BLE001 (the worker's edge: what was noted must still reach the journal)
            line.report(done=True, error=WorkerLost(traceback.format_exc()))
        finally:
            del self._jobs[job.id]
