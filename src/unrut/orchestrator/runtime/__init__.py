"""Where the work is done: on one `Worker` in this process, or on a `RayPool` of them."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from unrut.cohort.resources import WorkerSpec
from unrut.core.errors import ConfigError
from unrut.core.records import Isolation
from unrut.models.local.model import LocalModel
from unrut.orchestrator.runtime import ray_calls
from unrut.orchestrator.runtime.placement import ModelPlace, allow_open_files, place_models
from unrut.orchestrator.runtime.ray_connection import shared_connection
from unrut.orchestrator.runtime.ray_model import RayModel
from unrut.orchestrator.runtime.ray_pool import RayPool
from unrut.orchestrator.runtime.worker import Worker

Workers = Worker | RayPool

_SHARED_GPU = (
    "No GPU can be spared for the local model alone, so it shares one with the evaluator. Both must fit in its memory, "
    "and the model's work disturbs timings."
)


@dataclass(frozen=True)
class Runtime:
    """What outlasts a run: the connection to Ray, and the local models. The runs of a study share one."""

    on_ray: bool
    models: Mapping[str, LocalModel | RayModel]
    places: Sequence[ModelPlace]
    """Of the models, on Ray."""

    def workers(self) -> aclosing[Workers]:
        """For one run."""
        return aclosing(RayPool(self.places) if self.on_ray else Worker())

    async def start(self, workers: Workers, spec: WorkerSpec, run_folder: Path) -> Isolation:
        """Return once the workers and the local models are ready. In one process they load one after the other."""
        starting = workers.start(spec, {name: model.generate for name, model in self.models.items()}, run_folder)
        if self.on_ray:
            return (await asyncio.gather(starting, self._load()))[0]
        isolation = await starting
        await self._load()
        return isolation

    def notes(self, workers: Workers) -> list[str]:
        """What the user should know of how these have started."""
        is_sharing = any(place.node and not place.gpus for place in self.places)
        return [_SHARED_GPU] * is_sharing + list(dict.fromkeys(workers.notes if isinstance(workers, RayPool) else ()))

    async def _load(self) -> None:
        await asyncio.gather(*(model.load() for model in self.models.values()))


@asynccontextmanager
async def open_runtime(specs: Sequence[WorkerSpec], address: str | None) -> AsyncIterator[Runtime]:
    """For these runs, on the Ray at `address` or else on one of their own. If any of them asks for Ray, all get it."""
    on_ray = any(spec.config.runtime == "ray" for spec in specs)
    if address and not on_ray:
        raise ConfigError("An address is for Ray, so remove `runtime: inline`.")
    for spec in () if address else specs:
        allow_open_files(spec.config)
    keys = {name: spec.keys for spec in specs for name in spec.config.local_models}
    async with AsyncExitStack() as stack:
        models: Mapping[str, LocalModel | RayModel]
        if on_ray:
            await stack.enter_async_context(shared_connection(address))
            places = place_models([spec.config for spec in specs], len(keys), ray_calls.nodes())
            models = {name: RayModel(name, keys[name], place) for name, place in zip(keys, places, strict=True)}
        else:
            places, models = [], {name: LocalModel(name) for name in keys}
        for model in models.values():
            stack.push_async_callback(model.close)
        yield Runtime(on_ray, models, places)
