"""The calls to Ray that the pool and the models share. Ray is imported only once it is used."""

import asyncio
import functools
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from unrut.core.errors import UnrutError
from unrut.models.errors import ContextOverflow
from unrut.orchestrator.runtime.placement import Resources
from unrut.orchestrator.runtime.worker import WorkerLost

DIED_WHILE_STARTING = "A Ray actor died while starting. Is unrut installed on every node?"
_SECONDS_IN_SILENCE = 30
_SECONDS_TO_BE_PLACED = 300
_MOST_OPEN_CALLS = 100_000
"""Every job may have a call open, and none may queue behind the others."""


def nodes() -> dict[str, Resources]:
    import ray

    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]


def can_grow() -> bool:
    """Ray does not say whether it has an autoscaler. But `ray up` and KubeRay put each node in a group."""
    import ray

    return any("ray.io/node-group" in node["Labels"] for node in ray.nodes())  # type: ignore[no-untyped-call]


def needing(resources: Resources) -> dict[str, Any]:
    """As options of an actor or a task."""
    custom = dict(resources)
    usual = {"num_cpus": custom.pop("CPU"), "num_gpus": custom.pop("GPU", 0), "memory": custom.pop("memory", None)}
    return {**usual, "resources": custom}


class Demand:
    """Tasks that do nothing, and that no present node may run. The autoscaler adds nodes for them.

    Ray's `request_resources` would replace what other programs have asked for, and outlive a driver that is killed.
    """

    def __init__(self, unit: Resources) -> None:
        import ray

        self._task = ray.remote(**needing(unit), max_retries=0)(lambda: None)
        self._waiting: list[Any] = []
        self._selector: dict[str, str] = {}

    def ask_for(self, units: int, present: Collection[str] = ()) -> None:
        """In place of what was asked for before."""
        import ray

        selector = {"ray.io/node-id": f"!in({','.join(sorted(present))})"}
        kept = units if selector == self._selector else 0
        for task in self._waiting[kept:]:
            ray.cancel(task)
        self._waiting, self._selector = self._waiting[:kept], selector
        while len(self._waiting) < units:
            self._waiting.append(self._task.options(label_selector=selector).remote())


def node_folder() -> Path:
    """A place among Ray's own temporary files that is the same for all actors on this node, and for no others."""
    import ray

    context = ray.get_runtime_context()
    return Path(context.get_temp_dir(), context.get_session_name(), f"unrut-{context.get_node_id()}")


def actor(kind: type, **options: Any) -> Any:
    import ray

    # Ray's record of every call, for its own dashboard, would cost as much as the call.
    return ray.remote(kind).options(max_concurrency=_MOST_OPEN_CALLS, enable_task_events=False, **options)


def on_node(node: str, *, while_it_lives: bool = False) -> Any:
    """With `while_it_lives`, an actor whose node has died may be restarted on another."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node, soft=while_it_lives)


async def placed(handle: Any, what: str) -> None:
    """Return once Ray has found room for an actor. Left to itself, it would wait for ever in silence."""
    saying = asyncio.get_running_loop().call_later(_SECONDS_IN_SILENCE, _say_once, what)
    try:
        async with asyncio.timeout(_SECONDS_TO_BE_PLACED):
            await answer(handle.__ray_ready__.remote())
    except TimeoutError:
        raise UnrutError(
            f"Ray found no room for {what} in {_SECONDS_TO_BE_PLACED} s: other work holds the resources that it needs."
        ) from None
    finally:
        saying.cancel()


@functools.cache
def _say_once(what: str) -> None:
    """Not as a note, since the run may have no journal yet."""
    logging.getLogger("unrut").warning(
        f"Ray has not started {what} yet. Other work, such as another run, may hold the GPUs or CPUs that it needs. "
        f"unrut waits for up to {_SECONDS_TO_BE_PLACED} s."
    )


async def answer(reference: Any) -> Any:
    """The result of a call to an actor, with unrut's own errors unwrapped and all others as `WorkerLost`."""
    from ray.exceptions import RayError, RayTaskError

    try:
        return await reference
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, UnrutError | ContextOverflow):
            raise error.cause from None
        raise WorkerLost(str(error)) from None


def kill(handle: Any) -> None:
    import ray

    ray.kill(handle)
