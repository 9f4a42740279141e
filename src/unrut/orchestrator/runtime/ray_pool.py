"""A pool of workers as Ray actors. It is used like one `Worker`, and follows the cluster as nodes come and go."""

import asyncio
import gc
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unrut.cohort.ledger import Answer, Claim, EvaluationClaim, Permit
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
    room_by_node,
    workers_by_node,
)
from unrut.orchestrator.runtime.scaling import Scaling
from unrut.orchestrator.runtime.worker import Job, Report, Worker, WorkerLost
from unrut.sandbox.turns import share_turns

_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_WITHOUT_A_NODE = 600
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
    jobs: dict[str, Claim | EvaluationClaim | None] = field(default_factory=dict)
    """Each with its latest claim."""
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
        self._demand: ray_calls.Demand | None = None
        self._evaluating = 0
        """Evaluations that run, or wait for their turn on a node."""

    async def start(self, spec: WorkerSpec, local: Mapping[str, Generate], run_folder: Path) -> Isolation:
        """One worker is enough to begin with, and its faults are taken for everyone's."""
        self._config, self._arguments = spec.config, (spec, local, run_folder)
        self._scaling = Scaling(spec.config)
        self._demand = ray_calls.Demand(self._scaling.unit) if ray_calls.can_grow() else None
        self._follow(ray_calls.nodes())
        self._following = asyncio.create_task(self._keep_following())
        if not self._members:
            await self._wait_for_a_node()
        done, _ = await asyncio.wait([it.starting for it in self._members], return_when=asyncio.FIRST_COMPLETED)
        try:
            return done.pop().result()
        except WorkerLost as error:
            raise UnrutError(f"{ray_calls.DIED_WHILE_STARTING}\n{error}") from None

    async def begin(self, job: Job[Any], config: Config) -> Report:
        member = self._hosts[job.id] = await self._least_busy()
        member.jobs[job.id] = None
        return await self._report(job.id, member.link.begin(job, config))

    async def proceed(self, job: str, answer: Answer | None) -> Report:
        member = self._hosts[job]
        evaluates = isinstance(member.jobs[job], EvaluationClaim) and isinstance(answer, Permit)
        self._evaluating += evaluates
        try:
            return await self._report(job, member.link.proceed(job, answer))
        finally:
            self._evaluating -= evaluates

    async def aclose(self) -> None:
        if self._following:
            self._following.cancel()
        if self._demand:
            self._demand.ask_for(0)
        await asyncio.gather(*map(_close, self._members))

    async def _wait_for_a_node(self) -> None:
        if self._demand:
            logging.getLogger("unrut").warning(  # Not as a note, since the run has no journal yet.
                "No node can take a worker yet. unrut has asked the cluster's autoscaler for one, "
                f"and waits for up to {_SECONDS_WITHOUT_A_NODE} s."
            )
        deadline = time.monotonic() + _SECONDS_WITHOUT_A_NODE
        while not self._members:
            if not self._demand or time.monotonic() > deadline:
                refuse_the_impossible(self._config, left_by(self._models, ray_calls.nodes()))
            await asyncio.sleep(0.2)

    async def _least_busy(self) -> _Member:
        """Of the node that has the fewest jobs for its size."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_A_NODE
        while not (ready := [it for it in self._members if it.is_ready and it.node in self._room]):
            if not self._members and (self._has_given_up() or time.monotonic() > deadline):
                failures = [str(error) for errors in self._failures.values() for error in errors]
                raise UnrutError(f"No node of the cluster can run a worker any more. {' '.join(failures[-1:])}")
            await asyncio.sleep(0.2)
        jobs = Counter[str]()
        for member in ready:
            jobs[member.node] += len(member.jobs)
        return min(ready, key=lambda it: (jobs[it.node] / self._room[it.node], len(it.jobs)))

    async def _report(self, job: str, coming: Awaitable[Report]) -> Report:
        try:
            report = await coming
        except WorkerLost:
            self._hosts.pop(job).is_lost = True
            raise
        if report.done:
            del self._hosts.pop(job).jobs[job]
        else:
            self._hosts[job].jobs[job] = report.claim
        return report

    async def _keep_following(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            nodes = await asyncio.to_thread(ray_calls.nodes)
            while member := next((it for it in self._members if self._is_over(it, nodes)), None):
                self._members.remove(member)
                self._failures[member.node] += filter(None, [member.failure])
                await _close(member)
            self._follow(nodes)

    def _is_over(self, member: _Member, nodes: Mapping[str, Resources]) -> bool:
        is_spare = member.node in self._scaling.given_back and not member.jobs
        return bool(member.is_lost or member.failure or is_spare or member.node not in nodes)

    def _follow(self, nodes: dict[str, Resources]) -> None:
        """Ask for the nodes and start the workers that are missing. None that is at work is ever moved."""
        nodes = left_by(self._models, nodes)
        usable = {node: has for node, has in nodes.items() if len(self._failures[node]) < _MOST_FAILED_STARTS}
        if self._demand:
            self._demand.ask_for(self._scaling.look(self._evaluating, usable), nodes)
        self._usable = {node: has for node, has in usable.items() if node not in self._scaling.given_back}
        self._room = room_by_node(self._config, self._usable)
        present = Counter(member.node for member in self._members)
        in_use_first = dict(sorted(self._usable.items(), key=lambda item: not present[item[0]]))
        for node, wanted in workers_by_node(self._config, in_use_first).items():
            # Alone, a node's first worker is ready sooner, and it can use all of the node's cores for evaluations.
            has_begun = self._config.evaluator.resources or any(it.is_ready for it in self._members if it.node == node)
            self._members += [self._new_member(node) for _ in range((wanted if has_begun else 1) - present[node])]

    def _new_member(self, node: str) -> _Member:
        needs = ray_calls.needing(request_of(self._config))
        actor = ray_calls.actor(_WorkerActor, **needs, scheduling_strategy=ray_calls.on_node(node)).remote()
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
