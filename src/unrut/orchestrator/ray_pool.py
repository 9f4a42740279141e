"""The Ray runtime: a pool of workers that follows the cluster as nodes come and go."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from functools import partial

from unrut.core.errors import UnrutError
from unrut.core.events import Event
from unrut.core.records import Isolation
from unrut.core.state import RunState
from unrut.orchestrator.placement import Resources, refuse_the_impossible, workers_by_node
from unrut.orchestrator.ray_actors import RemoteModel, RemoteWorker
from unrut.orchestrator.ray_connection import connection
from unrut.orchestrator.ray_metrics import Metrics
from unrut.orchestrator.runtime import Host, Runtime, Venue
from unrut.orchestrator.worker import Setup, WorkerLost

_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_WITHOUT_A_NODE = 300
_MOST_FAILED_STARTS = 3


class _Pool:
    def __init__(self, setup: Setup, models: Mapping[str, RemoteModel]) -> None:
        self._setup = setup
        self._models = models
        nodes = _nodes()
        refuse_the_impossible(setup.config, nodes)
        self._workers: list[RemoteWorker] = []
        self._failures: defaultdict[str, list[BaseException]] = defaultdict(list)
        self._metrics = Metrics(setup.run_folder.name)
        self._follow(nodes)
        self._following = asyncio.create_task(self._keep_following())

    async def start(self) -> Isolation:
        """One worker is enough to begin with, and its faults are taken for everyone's."""
        try:
            loading = asyncio.gather(*(model.load(self._setup.keys) for model in self._models.values()))
            first = asyncio.wait([worker.ready for worker in self._workers], return_when=asyncio.FIRST_COMPLETED)
            isolation = (await first)[0].pop().result()
            await loading
        except WorkerLost as error:
            raise UnrutError(f"A Ray actor died while starting. Is unrut installed on every node?\n{error}") from None
        finally:
            loading.cancel()
        return isolation

    @asynccontextmanager
    async def host(self) -> AsyncIterator[Host]:
        deadline = time.monotonic() + _SECONDS_WITHOUT_A_NODE
        while not (ready := [it for it in self._workers if it.ready.done() and not _is_dead(it)]):
            if not self._workers and (self._has_given_up() or time.monotonic() > deadline):
                failures = [str(error) for errors in self._failures.values() for error in errors]
                raise UnrutError(f"No node of the cluster can run a worker any more. {' '.join(failures[-1:])}")
            await asyncio.sleep(0.2)
        worker = min(ready, key=lambda it: it.jobs)
        worker.jobs += 1
        try:
            yield worker
        finally:
            worker.jobs -= 1

    def observe(self, event: Event, state: RunState) -> None:
        self._metrics.observe(event, state)

    async def close(self) -> None:
        self._following.cancel()
        await asyncio.gather(*(worker.close() for worker in self._workers))

    async def _keep_following(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            nodes = await asyncio.to_thread(_nodes)
            for worker in [it for it in self._workers if _is_dead(it) or it.node not in nodes]:
                self._workers.remove(worker)
                if worker.ready.done() and (error := worker.ready.exception()):
                    self._failures[worker.node].append(error)
                await worker.close()
            self._follow(nodes)

    def _follow(self, nodes: dict[str, Resources]) -> None:
        """Start the workers that are missing. None that is at work is ever moved."""
        self._usable = {node: has for node, has in nodes.items() if len(self._failures[node]) < _MOST_FAILED_STARTS}
        present = Counter(worker.node for worker in self._workers)
        in_use_first = dict(sorted(self._usable.items(), key=lambda item: not present[item[0]]))
        for node, wanted in workers_by_node(self._setup.config, in_use_first).items():
            self._workers += [RemoteWorker(self._setup, self._models, node) for _ in range(wanted - present[node])]

    def _has_given_up(self) -> bool:
        gave_up = any(len(errors) >= _MOST_FAILED_STARTS for errors in self._failures.values())
        return gave_up and not workers_by_node(self._setup.config, self._usable)


@asynccontextmanager
async def ray_venue(names: Collection[str], address: str | None) -> AsyncIterator[Venue]:
    with connection(address):
        models = {name: RemoteModel.start(name, gpus=_gpu_share(_nodes(), len(names))) for name in names}
        try:
            yield partial(_ray_runtime, models)
        finally:
            for model in models.values():
                model.close()


@asynccontextmanager
async def _ray_runtime(models: Mapping[str, RemoteModel], setup: Setup) -> AsyncIterator[Runtime]:
    pool = _Pool(setup, models)
    try:
        yield pool
    finally:
        await pool.close()


def _is_dead(worker: RemoteWorker) -> bool:
    return worker.lost or (worker.ready.done() and worker.ready.exception() is not None)


def _nodes() -> dict[str, Resources]:
    import ray

    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]


def _gpu_share(nodes: dict[str, Resources], models: int) -> float:
    gpus = sum(has.get("GPU", 0) for has in nodes.values())
    return 1 if gpus >= models else math.floor(100 / models) / 100 if gpus else 0
