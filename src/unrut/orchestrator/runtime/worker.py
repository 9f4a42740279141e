"""A worker hosts the attempts of many lineages, in a Ray actor or in the driver's own process.

It holds nothing that cannot be rebuilt. The driver pulls a job along: each call to the worker lets the job run until
it has something to be journalled or paid for, and returns that as a report.
"""

import asyncio
import errno
import math
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Answer, Claim, Denied, EvaluationClaim, Interrupted, Permit
from unrut.cohort.resources import WorkerSpec, open_resources
from unrut.core.config import Config
from unrut.core.errors import UnrutError, unforeseen
from unrut.core.events import Event
from unrut.core.machine import cores
from unrut.core.records import Isolation, Position
from unrut.core.state.run import Recorded
from unrut.core.suite import Problem
from unrut.models.errors import Unavailable
from unrut.models.local.protocol import Generate
from unrut.orchestrator.runtime.placement import evaluations_at_once

T = TypeVar("T")


class WorkerLost(Exception):
    """A worker has died."""


class JobFailed(UnrutError):
    """One job met an error that nobody foresaw. Whoever can do without its result goes on."""


@dataclass(frozen=True)
class Job(Generic[T]):
    problem: Problem | None
    position: Position
    work: Callable[[AttemptContext], Awaitable[T]]
    recorded: Recorded
    scoring: int

    @property
    def id(self) -> str:
        return self.position.job


@dataclass(frozen=True)
class Report:
    """Events for the journal, and then: a claim to answer, the job's end, or just a wish to go on."""

    events: tuple[Event, ...]
    claim: Claim | EvaluationClaim | None = None
    done: bool = False
    result: Any = None
    error: Exception | None = None


class _Channel:
    """One job's ledger: it suspends the job until the driver has answered its report."""

    def __init__(self) -> None:
        self.reports: asyncio.Queue[Report] = asyncio.Queue()
        self.answers: asyncio.Queue[Answer | None] = asyncio.Queue()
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

    async def claim(self, claim: Claim | EvaluationClaim) -> Permit:
        self.report(claim=claim)
        answer = await self.answers.get()
        if isinstance(answer, Permit):
            return answer
        raise answer or Denied


class Worker:
    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._jobs: dict[str, tuple[_Channel, asyncio.Task[None]]] = {}

    async def start(
        self, spec: WorkerSpec, local: Mapping[str, Generate], run_folder: Path, *, cpus: float = math.inf
    ) -> Isolation:
        """`run_folder` is hidden from the sandboxes. `cpus` are those that Ray was given on this node."""
        parallel = evaluations_at_once(spec.config, min(cpus, cores()))
        opening = open_resources(spec, local, hidden=[run_folder], parallel=parallel)
        with _needing_room():
            self._resources = await self._stack.enter_async_context(opening)
        return self._resources.isolation

    async def begin(self, job: Job[Any], config: Config) -> Report:
        """The `config` is as it stands now, since a run can be steered."""
        channel = _Channel()
        self._jobs[job.id] = channel, asyncio.create_task(self._run(job, config, channel))
        return await channel.reports.get()

    async def proceed(self, job: str, answer: Answer | None) -> Report:
        channel, _ = self._jobs[job]
        channel.answers.put_nowait(answer)
        return await channel.reports.get()

    async def aclose(self) -> None:
        tasks = [task for _, task in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._stack.aclose()

    async def _run(self, job: Job[Any], config: Config, channel: _Channel) -> None:
        try:
            context = AttemptContext(
                self._resources, config, job.problem, channel, job.position, job.recorded, job.scoring
            )
            with _needing_room():
                channel.report(done=True, result=await job.work(context))
        except (Denied, Interrupted, Unavailable, UnrutError) as error:
            channel.report(done=True, error=error)
        except Exception as error:  # noqa: BLE001 (the worker's edge: what was noted must still reach the journal)
            channel.report(done=True, error=JobFailed(unforeseen(error)))
        finally:
            del self._jobs[job.id]


@contextmanager
def _needing_room() -> Iterator[None]:
    """A full disk is no crash of the worker's, and another try would not mend it."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UnrutError(
            f"A worker cannot write under {tempfile.gettempdir()}: {error.strerror}. Make room, or set TMPDIR."
        ) from None
