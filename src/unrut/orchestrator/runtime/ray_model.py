"""A local model as a Ray actor, which all of a run's workers call."""

import asyncio
from collections.abc import Mapping

from unrut.core.errors import UnrutError
from unrut.models.credentials import take_keys
from unrut.models.errors import Unavailable
from unrut.models.local.model import LocalModel
from unrut.models.local.protocol import LocalReply, LocalRequest
from unrut.orchestrator.runtime import ray_calls
from unrut.orchestrator.runtime.placement import ModelPlace
from unrut.orchestrator.runtime.worker import WorkerLost


class _ModelActor:
    """Loads on first use, so that it needs no help when Ray has restarted it."""

    def __init__(self, name: str) -> None:
        self._model = LocalModel(name)
        self._loading: asyncio.Task[None] | None = None

    async def load(self, keys: Mapping[str, str]) -> None:
        take_keys(keys)
        self._loading = self._loading or asyncio.create_task(self._model.load())
        await asyncio.shield(self._loading)

    async def generate(self, request: LocalRequest) -> LocalReply:
        await self.load({})
        return await self._model.generate(request)


class RayModel:
    """It is used like a `LocalModel`, and can be sent to any node."""

    def __init__(self, name: str, keys: Mapping[str, str], place: ModelPlace) -> None:
        self._name = f"local/{name}"
        self._keys = keys
        strategy = place.node and ray_calls.on_node(place.node, while_it_lives=True)
        options = {"num_cpus": 0, "num_gpus": place.gpus, "scheduling_strategy": strategy, "max_restarts": -1}
        self._actor = ray_calls.actor(_ModelActor, **options).remote(name)

    async def load(self) -> None:
        try:
            await ray_calls.placed(self._actor, self._name)
            await ray_calls.answer(self._actor.load.remote(self._keys))
        except WorkerLost as error:
            raise UnrutError(f"{ray_calls.DIED_WHILE_STARTING}\n{error}") from None

    async def generate(self, request: LocalRequest) -> LocalReply:
        try:
            reply: LocalReply = await ray_calls.answer(self._actor.generate.remote(request))
        except WorkerLost as error:
            raise Unavailable(f"The process of {self._name} died, perhaps for lack of memory.") from error
        return reply

    async def close(self) -> None:
        ray_calls.kill(self._actor)
