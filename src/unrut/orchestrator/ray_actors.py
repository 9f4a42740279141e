"""Workers and local models as Ray actors, and the driver's handles on them."""

import asyncio
import gc
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from unrut.cohort.toolkit import Answer
from unrut.core.errors import UnrutError
from unrut.core.records import Isolation
from unrut.models.errors import ContextOverflow, Unavailable
from unrut.models.local import LocalModel
from unrut.models.local_protocol import Generate, LocalReply, LocalRequest
from unrut.orchestrator.placement import request_of
from unrut.orchestrator.runtime import cores
from unrut.orchestrator.worker import Job, Report, Setup, Worker, WorkerLost

_SECONDS_TO_CLOSE = 5
_SECONDS_TO_BE_PLACED = 300
_MOST_OPEN_CALLS = 100_000
"""Every job may have a call open, and none may queue behind the others."""


class _WorkerActor:
    """It gets its setup by a call. Ray keeps a constructor's arguments and a runtime_env, and these hold keys."""

    async def placed(self) -> None:
        """Answers as soon as Ray has found it room."""

    async def start(self, setup: Setup, local: Mapping[str, Generate]) -> Isolation:
        os.environ.update(setup.keys)
        self._worker = Worker(setup, local, parallel=1 if setup.config.evaluator.resources else 2 * cores())
        isolation = await self._worker.start()
        gc.freeze()  # LiteLLM's many objects would otherwise be walked by every collection.
        return isolation

    async def begin(self, job: Job[Any]) -> Report:
        return await self._worker.begin(job)

    async def proceed(self, job: str, answer: Answer | None) -> Report:
        return await self._worker.proceed(job, answer)

    async def close(self) -> None:
        await self._worker.close()


class _ModelActor:
    """Loads on first use, so that it needs no help when Ray has restarted it."""

    def __init__(self, name: str) -> None:
        self._model = LocalModel(name)
        self._loading: asyncio.Task[None] | None = None

    async def placed(self) -> None:
        """Answers as soon as Ray has found it room."""

    async def load(self, keys: Mapping[str, str]) -> None:
        os.environ.update(keys)
        self._loading = self._loading or asyncio.create_task(self._model.load())
        await asyncio.shield(self._loading)

    async def generate(self, request: LocalRequest) -> LocalReply:
        await self.load({})
        return await self._model.generate(request)


@dataclass(frozen=True)
class RemoteModel:
    name: str
    actor: Any

    @classmethod
    def start(cls, name: str, *, gpus: float) -> "RemoteModel":
        return cls(name, _actor(_ModelActor, num_cpus=0, num_gpus=gpus, max_restarts=-1).remote(name))

    async def load(self, keys: Mapping[str, str]) -> None:
        await _placed(self.actor, f"local/{self.name}")
        await _answer(self.actor.load.remote(keys))

    async def __call__(self, request: LocalRequest) -> LocalReply:
        try:
            reply: LocalReply = await _answer(self.actor.generate.remote(request))
        except WorkerLost as error:
            raise Unavailable(f"The process of local/{self.name} died, perhaps for lack of memory.") from error
        return reply

    def close(self) -> None:
        import ray

        ray.kill(self.actor)


class RemoteWorker:
    def __init__(self, setup: Setup, local: Mapping[str, Generate], node: str) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        custom = dict(request_of(setup.config))
        usual = {"num_cpus": custom.pop("CPU"), "num_gpus": custom.pop("GPU", 0), "memory": custom.pop("memory", None)}
        strategy = NodeAffinitySchedulingStrategy(node, soft=False)
        self._actor = _actor(_WorkerActor, **usual, resources=custom, scheduling_strategy=strategy).remote()
        self.ready = asyncio.create_task(self._start(setup, local))
        self.node = node
        self.jobs = 0
        self.lost = False

    async def begin(self, job: Job[Any]) -> Report:
        return await self._report(self._actor.begin.remote(job))

    async def proceed(self, job: str, answer: Answer | None) -> Report:
        return await self._report(self._actor.proceed.remote(job, answer))

    async def close(self) -> None:
        import ray

        if self.ready.done() and not self.ready.exception() and not self.lost:
            with suppress(TimeoutError, WorkerLost):
                async with asyncio.timeout(_SECONDS_TO_CLOSE):
                    await _answer(self._actor.close.remote())
        self.ready.cancel()
        ray.kill(self._actor)

    async def _start(self, setup: Setup, local: Mapping[str, Generate]) -> Isolation:
        await _placed(self._actor, "a worker")
        isolation: Isolation = await _answer(self._actor.start.remote(setup, local))
        return isolation

    async def _report(self, reference: Any) -> Report:
        try:
            report: Report = await _answer(reference)
        except WorkerLost:
            self.lost = True
            raise
        return report


def _actor(kind: type, **options: Any) -> Any:
    import ray

    # Ray's record of every call, for its own dashboard, would cost as much as the call.
    return ray.remote(kind).options(max_concurrency=_MOST_OPEN_CALLS, enable_task_events=False, **options)


async def _placed(actor: Any, what: str) -> None:
    try:
        async with asyncio.timeout(_SECONDS_TO_BE_PLACED):
            await _answer(actor.placed.remote())
    except TimeoutError:
        raise UnrutError(
            f"Ray found no room for {what} in {_SECONDS_TO_BE_PLACED} s: other work holds the resources that it needs."
        ) from None


async def _answer(reference: Any) -> Any:
    """The result of a call to an actor, with unrut's own errors unwrapped and all others as `WorkerLost`."""
    from ray.exceptions import RayError, RayTaskError

    try:
        return await reference
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, UnrutError | ContextOverflow):
            raise error.cause from None
        raise WorkerLost(str(error)) from None
