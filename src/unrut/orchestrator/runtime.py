"""Where workers run. The inline runtime is here; Ray's is in `ray_pool`, and is imported only when it is used."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from unrut.cohort.toolkit import Answer
from unrut.core.config import Config
from unrut.core.events import Event
from unrut.core.records import Isolation
from unrut.core.state import RunState
from unrut.models.local import LocalModel
from unrut.orchestrator.worker import Job, Report, Setup, Worker


class Host(Protocol):
    """A worker, near or far. Either call raises `WorkerLost` if it has died."""

    async def begin(self, job: Job[Any]) -> Report: ...

    async def proceed(self, job: str, answer: Answer | None) -> Report: ...


class Runtime(Protocol):
    async def start(self) -> Isolation:
        """Return once the workers and local models are ready."""

    def host(self) -> AbstractAsyncContextManager[Host]:
        """The least busy worker, for the length of one job."""

    def observe(self, event: Event, state: RunState) -> None:
        """Publish the run's figures, where there is a place for them."""


Venue = Callable[[Setup], AbstractAsyncContextManager[Runtime]]
"""It opens the workers of one run."""


def local_models(config: Config) -> set[str]:
    return {model.local for model in config.models if model.local}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class _Inline:
    worker: Worker
    models: list[LocalModel]

    async def start(self) -> Isolation:
        isolation = await self.worker.start()
        await asyncio.gather(*(model.load() for model in self.models))
        return isolation

    @asynccontextmanager
    async def host(self) -> AsyncIterator[Host]:
        yield self.worker

    def observe(self, event: Event, state: RunState) -> None:
        pass


@asynccontextmanager
async def inline_venue(names: Collection[str]) -> AsyncIterator[Venue]:
    models = {name: LocalModel(name) for name in names}
    try:
        yield partial(_inline_runtime, models)
    finally:
        await asyncio.gather(*(model.close() for model in models.values()))


@asynccontextmanager
async def _inline_runtime(models: Mapping[str, LocalModel], setup: Setup) -> AsyncIterator[Runtime]:
    worker = Worker(setup, {name: model.generate for name, model in models.items()}, parallel=2 * cores())
    try:
        yield _Inline(worker, list(models.values()))
    finally:
        await worker.close()
