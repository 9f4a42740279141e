"""A worker hosts the attempts of many lineages, in a Ray actor or in the driver's own process.

It holds nothing that cannot be rebuilt. The driver pulls a job along: each call to the worker lets the job run until
it has something to be journalled or paid for, and returns that as a report.
"""

import asyncio
import errno
import tempfile
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from unrut.cohort.equipment import Pack, open_equipment
from unrut.cohort.toolkit import Answer, Claim, Denied, Interrupted, Permit, Toolkit
from unrut.core.config import Config
from unrut.core.errors import UnrutError
from unrut.core.events import Event
from unrut.core.problem import Problem
from unrut.core.records import Isolation, Position
from unrut.core.state import Recorded
from unrut.models.errors import Unavailable
from unrut.models.local_protocol import Generate

T = TypeVar("T")


class WorkerLost(Exception):
    """A worker died, or a job failed in a way that nobody foresaw."""


@dataclass(frozen=True)
class Setup:
    """All that a worker needs. It travels by value: there is no shared disk."""

    pack: Pack
    run_folder: Path
    keys: Mapping[str, str] = field(repr=False)

    @property
    def config(self) -> Config:
        return self.pack.config


@dataclass(frozen=True)
class Job(Generic[T]):
    config: Config
    """As it stands now, since a run can be steered."""
    problem: Problem | None
    position: Position
    work: Callable[[Toolkit], Awaitable[T]]
    recorded: Recorded = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.position.job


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

    async def claim(self, claim: Claim) -> Permit:
        self.report(claim=claim)
        answer = await self.answers.get()
        if isinstance(answer, Permit):
            return answer
        raise answer or Denied


class Worker:
    def __init__(self, setup: Setup, local: Mapping[str, Generate], *, parallel: int) -> None:
        self._setup = setup
        self._local = local
        self._parallel = parallel
        self._resources = AsyncExitStack()
        self._jobs: dict[str, tuple[_Line, asyncio.Task[None]]] = {}

    async def start(self) -> Isolation:
        opening = open_equipment(
            self._setup.pack, self._local, hidden=[self._setup.run_folder], parallel=self._parallel
        )
        with _needing_room():
            self._equipment = await self._resources.enter_async_context(opening)
        return self._equipment.isolation

    async def begin(self, job: Job[Any]) -> Report:
        line = _Line()
        self._jobs[job.id] = line, asyncio.create_task(self._run(job, line))
        return await line.reports.get()

    async def proceed(self, job: str, answer: Answer | None) -> Report:
        line, _ = self._jobs[job]
        line.answers.put_nowait(answer)
        return await line.reports.get()

    async def close(self) -> None:
        tasks = [task for _, task in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._resources.aclose()

    async def _run(self, job: Job[Any], line: _Line) -> None:
        try:
            tools = Toolkit(self._equipment, job.config, job.problem, line, job.position, job.recorded)
            with _needing_room():
                line.report(done=True, result=await job.work(tools))
        except (Denied, Interrupted, Unavailable, UnrutError) as error:
            line.report(done=True, error=error)
        except Exception:  # noqa: BLE001 (the worker's edge: what was noted must still reach the journal)
            line.report(done=True, error=WorkerLost(traceback.format_exc()))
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
