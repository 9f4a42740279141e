"""Workers and local models as Ray actors."""

import asyncio
import gc
import math
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from unrut.cohort.toolkit import Permit
from unrut.core.errors import UnrutError
from unrut.core.records import Isolation
from unrut.models.errors import ContextOverflow, Unavailable
from unrut.models.local import LocalModel
from unrut.models.local_protocol import Generate, LocalReply, LocalRequest
from unrut.orchestrator.embedded_ray import embedded_ray
from unrut.orchestrator.runtime import Host, Runtime, cores, local_models
from unrut.orchestrator.worker import Job, Report, Setup, Worker, WorkerLost

# A worker costs LiteLLM's 250 MB and a lineage next to nothing, so workers are few and full.
_LINEAGES_PER_WORKER = 128
_SECONDS_TO_CLOSE = 5
# Ray spreads only the actors that ask for some CPU. Every job may have a call open, and none may queue.
_ACTOR_OPTIONS: dict[str, Any] = {"num_cpus": 0.01, "scheduling_strategy": "SPREAD", "max_concurrency": 100_000}


class _WorkerActor(Worker):
    def __init__(self, setup: Setup, local: Mapping[str, Generate]) -> None:
        super().__init__(setup, local, cores())

    async def start(self) -> Isolation:
        isolation = await super().start()
        gc.freeze()  # LiteLLM's many objects would otherwise be walked by every collection.
        return isolation


class _ModelActor:
    """Loads on first use, so that it needs no help when Ray has restarted it."""

    def __init__(self, name: str) -> None:
        self._model = LocalModel(name)
        self._loading: asyncio.Task[None] | None = None

    async def load(self) -> None:
        self._loading = self._loading or asyncio.create_task(self._model.load())
        await asyncio.shield(self._loading)

    async def generate(self, request: LocalRequest) -> LocalReply:
        await self.load()
        return await self._model.generate(request)


@dataclass(frozen=True)
class _RemoteModel:
    name: str
    actor: Any

    async def __call__(self, request: LocalRequest) -> LocalReply:
        try:
            reply: LocalReply = await _answer(self.actor.generate.remote(request))
        except WorkerLost as error:
            raise Unavailable(f"The process of local/{self.name} died, perhaps for lack of memory.") from error
        return reply


class _RemoteWorker:
    def __init__(self, setup: Setup, local: Mapping[str, Generate]) -> None:
        self.actor = _actor(_WorkerActor, setup, local)
        self.ready: asyncio.Future[Isolation] = asyncio.ensure_future(_answer(self.actor.start.remote()))
        self.jobs = 0
        self.lost = False

    async def begin(self, job: Job[Any]) -> Report:
        return await self._report("begin", job)

    async def proceed(self, job: str, permit: Permit | None) -> Report:
        return await self._report("proceed", job, permit)

    async def close(self) -> None:
        import ray

        self.ready.cancel()
        with suppress(TimeoutError, WorkerLost):
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                await _answer(self.actor.close.remote())
        ray.kill(self.actor)

    async def _report(self, method: str, *arguments: Any) -> Report:
        try:
            await asyncio.shield(self.ready)
            report: Report = await _answer(getattr(self.actor, method).remote(*arguments))
        except WorkerLost:
            self.lost = True
            raise
        return report


class _Pool:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._models = {
            name: _RemoteModel(name, _actor(_ModelActor, name, max_restarts=-1, num_gpus=_gpu_share(setup)))
            for name in local_models(setup.config)
        }
        number = min(cores(), math.ceil(setup.config.cohort.size / _LINEAGES_PER_WORKER))
        self._workers = [_RemoteWorker(setup, self._models) for _ in range(number)]

    async def start(self) -> Isolation:
        loading = [_answer(model.actor.load.remote()) for model in self._models.values()]
        try:
            await asyncio.gather(*loading, *(worker.ready for worker in self._workers))
        except WorkerLost as error:
            raise UnrutError(f"A Ray actor died while starting, perhaps for lack of memory: {error}") from None
        return self._workers[0].ready.result()

    @asynccontextmanager
    async def host(self) -> AsyncIterator[Host]:
        self._workers = [_RemoteWorker(self._setup, self._models) if it.lost else it for it in self._workers]
        worker = min(self._workers, key=lambda it: it.jobs)
        worker.jobs += 1
        try:
            yield worker
        finally:
            worker.jobs -= 1

    async def close(self) -> None:
        import ray

        await asyncio.gather(*(worker.close() for worker in self._workers))
        for model in self._models.values():
            ray.kill(model.actor)


@asynccontextmanager
async def ray_runtime(setup: Setup) -> AsyncIterator[Runtime]:
    """On the Ray to which this program is already connected, or else on an embedded one."""
    async with AsyncExitStack() as stack:
        if not ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
            stack.enter_context(embedded_ray())
        pool = _Pool(setup)
        stack.push_async_callback(pool.close)
        yield pool


def _actor(kind: type, *arguments: Any, **options: Any) -> Any:
    import ray

    return ray.remote(kind).options(**_ACTOR_OPTIONS, **options).remote(*arguments)


def _gpu_share(setup: Setup) -> float:
    import ray

    gpus: float = ray.cluster_resources().get("GPU", 0)
    models = len(local_models(setup.config))
    return 1 if gpus >= models else math.floor(100 / models) / 100 if gpus else 0


async def _answer(reference: Any) -> Any:
    """The result of a call to an actor, with unrut's own errors unwrapped and all others as `WorkerLost`."""
    from ray.exceptions import RayError, RayTaskError

    try:
        return await reference
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, UnrutError | ContextOverflow):
            raise error.cause from None
        raise WorkerLost(str(error)) from None
