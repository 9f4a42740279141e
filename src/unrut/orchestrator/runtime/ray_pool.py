"""A pool of workers as Ray actors. It is used like one `Worker`, and follows the cluster as nodes come and go."""

import asyncio
import gc
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unrut.cohort.ledger import Answer
from unrut.cohort.resources import WorkerSpec
from unrut.core.config import Config
from unrut.core.errors import UnrutError
from unrut.core.records import Isolation
from unrut.models.credentials import take_keys
from unrut.models.local.protocol import Generate
from unrut.orchestrator.runtime import ray_calls
from unrut.orchestrator.runtime.exchange import Desk, Link, Order, Reports
from unrut.orchestrator.runtime.placement import (
    ModelPlace,
    Resources,
    allow_open_files,
    left_by,
    refuse_the_impossible,
    request_of,
    workers_by_node,
)
from unrut.orchestrator.runtime.worker import Job, Report, Worker, WorkerLost
from unrut.sandbox.turns import share_turns

_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_WITHOUT_A_NODE = 300
_SECONDS_TO_CLOSE = 5
_MOST_FAILED_STARTS = 3
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""More than a program's syntax tree has, so that most trees are gone before the garbage collector looks."""


class _WorkerActor(Worker):
    def __init__(self) -> None:
        super().__init__()
        self._desk = Desk(self)

    async def exchange(self, config: bytes, orders: Sequence[Order]) -> Reports:
        return await self._desk.exchange(config, orders)

    async def start_alone(
        self, spec: WorkerSpec, local: Mapping[str, Generate], run_folder: Path, cpus: float
    ) -> tuple[Isolation, list[str]]:
        """With notes for the user. Keys come by this call, as Ray keeps a constructor's arguments and a runtime_env."""
        notes = take_keys(spec.keys)
        allow_open_files(spec.config)
        share_turns(ray_calls.node_folder(), one_at_a_time=bool(spec.config.evaluator.resources))
        isolation = await self.start(spec, local, run_folder, cpus=cpus)
        gc.freeze()  # LiteLLM's many objects would otherwise be walked by every collection.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        return isolation, notes


@dataclass
class _Member:
    actor: Any
    link: Link
    node: str
    starting: asyncio.Task[Isolation]
    jobs: set[str] = field(default_factory=set)
    is_lost: bool = False

    @property
    def failure(self) -> BaseException | None:
        """Why it could not start."""
        return self.starting.exception() if self.starting.done() else None

    @property
    def is_ready(self) -> bool:
        return self.starting.done() and not self.failure and not self.is_lost


class RayPool:
    def __init__(self, models: Sequence[ModelPlace]) -> None:
        self.notes: list[str] = []
        self._models = models
        self._members: list[_Member] = []
        self._hosts: dict[str, _Member] = {}
        self._failures: defaultdict[str, list[BaseException]] = defaultdict(list)
        self._following: asyncio.Task[None] | None = None

    async def start(self, spec: WorkerSpec, local: Mapping[str, Generate], run_folder: Path) -> Isolation:
        """One worker is enough to begin with, and its faults are taken for everyone's."""
        self._config, self._arguments = spec.config, (spec, local, run_folder)
        refuse_the_impossible(spec.config, nodes := ray_calls.nodes())
        self._follow(nodes)
        self._following = asyncio.create_task(self._keep_following())
        done, _ = await asyncio.wait([it.starting for it in self._members], return_when=asyncio.FIRST_COMPLETED)
        try:
            return done.pop().result()
        except WorkerLost as error:
            raise UnrutError(f"{ray_calls.DIED_WHILE_STARTING}\n{error}") from None

    async def begin(self, job: Job[Any], config: Config) -> Report:
        member = self._hosts[job.id] = await self._least_busy()
        member.jobs.add(job.id)
        return await self._report(job.id, member.link.begin(job, config))

    async def proceed(self, job: str, answer: Answer | None) -> Report:
        return await self._report(job, self._hosts[job].link.proceed(job, answer))

    async def aclose(self) -> None:
        if self._following:
            self._following.cancel()
        await asyncio.gather(*map(_close, self._members))

    async def _least_busy(self) -> _Member:
        deadline = time.monotonic() + _SECONDS_WITHOUT_A_NODE
        while not (ready := [it for it in self._members if it.is_ready]):
            if not self._members and (self._has_given_up() or time.monotonic() > deadline):
                failures = [str(error) for errors in self._failures.values() for error in errors]
                raise UnrutError(f"No node of the cluster can run a worker any more. {' '.join(failures[-1:])}")
            await asyncio.sleep(0.2)
        return min(ready, key=lambda it: len(it.jobs))

    async def _report(self, job: str, coming: Awaitable[Report]) -> Report:
        try:
            report = await coming
        except WorkerLost:
            self._hosts.pop(job).is_lost = True
            raise
        if report.done:
            self._hosts.pop(job).jobs.remove(job)
        return report

    async def _keep_following(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            nodes = await asyncio.to_thread(ray_calls.nodes)
            for member in [it for it in self._members if it.is_lost or it.failure or it.node not in nodes]:
                self._members.remove(member)
                self._failures[member.node] += filter(None, [member.failure])
                await _close(member)
            self._follow(nodes)

    def _follow(self, nodes: dict[str, Resources]) -> None:
        """Start the workers that are missing. None that is at work is ever moved."""
        nodes = left_by(self._models, nodes)
        self._usable = {node: has for node, has in nodes.items() if len(self._failures[node]) < _MOST_FAILED_STARTS}
        present = Counter(member.node for member in self._members)
        in_use_first = dict(sorted(self._usable.items(), key=lambda item: not present[item[0]]))
        for node, wanted in workers_by_node(self._config, in_use_first).items():
            # Alone, a node's first worker is ready sooner, and it can use all of the node's cores for evaluations.
            has_begun = self._config.evaluator.resources or any(it.is_ready for it in self._members if it.node == node)
            self._members += [self._new_member(node) for _ in range((wanted if has_begun else 1) - present[node])]

    def _new_member(self, node: str) -> _Member:
        custom = dict(request_of(self._config))
        usual = {"num_cpus": custom.pop("CPU"), "num_gpus": custom.pop("GPU", 0), "memory": custom.pop("memory", None)}
        strategy = ray_calls.on_node(node)
        actor = ray_calls.actor(_WorkerActor, **usual, resources=custom, scheduling_strategy=strategy).remote()
        link = Link(lambda config, orders: ray_calls.answer(actor.exchange.remote(config, orders)))
        return _Member(actor, link, node, asyncio.create_task(self._start(actor, self._usable[node]["CPU"])))

    async def _start(self, actor: Any, cpus: float) -> Isolation:
        await ray_calls.placed(actor, "a worker")
        started: tuple[Isolation, list[str]] = await ray_calls.answer(actor.start_alone.remote(*self._arguments, cpus))
        isolation, notes = started
        self.notes += notes
        return isolation

    def _has_given_up(self) -> bool:
        gave_up = any(len(errors) >= _MOST_FAILED_STARTS for errors in self._failures.values())
        return gave_up and not workers_by_node(self._config, self._usable)


async def _close(member: _Member) -> None:
    if member.is_ready:
        with suppress(TimeoutError, WorkerLost):
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                await ray_calls.answer(member.actor.aclose.remote())
    member.starting.cancel()
    member.link.close()
    ray_calls.kill(member.actor)
