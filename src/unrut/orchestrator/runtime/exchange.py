"""Between the driver and a worker on Ray, all that is due in one direction travels in one call.

A call to an actor costs about as much as all else that the driver does for a step. So the busier a run is, the more
steps share one.
"""

import asyncio
import pickle
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any

from unrut.cohort.ledger import Answer
from unrut.core.config import Config
from unrut.orchestrator.runtime.worker import Job, Report, Worker, WorkerLost

Order = tuple[str, Job[Any] | Answer | None]
"""A job's id, with the job itself or with the answer to its latest report."""
Reports = list[tuple[str, Report]]
Exchange = Callable[[bytes, Sequence[Order]], Awaitable[Reports]]

_GAP_PER_JOB, _LONGEST_GAP = 0.001, 0.04
"""Seconds between two calls, in which steps gather."""
_GIVEN_UP = "Its node has left the cluster, or it has died."


class Link:
    """The driver's end. While any report is awaited, a call is open that can bring it."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._orders: list[Order] = []
        self._awaited: dict[str, asyncio.Future[Report]] = {}
        self._calls: set[asyncio.Task[None]] = set()
        self._open = 0
        self._called = 0.0
        self._is_due = self._is_closed = False
        self._config: Config | None = None
        self._pickled = b""

    def begin(self, job: Job[Any], config: Config) -> Awaitable[Report]:
        if config is not self._config:  # It is slow to pickle, and changes only when the run is steered.
            self._config, self._pickled = config, pickle.dumps(config)
        return self.proceed(job.id, job)

    def proceed(self, job: str, order: Job[Any] | Answer | None) -> Awaitable[Report]:
        self._orders.append((job, order))
        self._awaited[job] = report = asyncio.get_running_loop().create_future()
        if self._is_closed:
            self._fail(WorkerLost(_GIVEN_UP))
        else:
            self._call_soon()
        return report

    def close(self) -> None:
        self._is_closed = True
        for call in self._calls:
            call.cancel()
        self._fail(WorkerLost(_GIVEN_UP))

    def _fail(self, error: Exception) -> None:
        lost, self._awaited = self._awaited, {}
        for report in (it for it in lost.values() if not it.done()):
            report.set_exception(error)

    def _call_soon(self) -> None:
        if not self._is_due:
            self._is_due, self._open = True, self._open + 1
            self._calls.add(call := asyncio.create_task(self._call()))
            call.add_done_callback(self._calls.discard)

    async def _call(self) -> None:
        gap = min(_GAP_PER_JOB * len(self._awaited), _LONGEST_GAP)
        await asyncio.sleep(max(0, self._called + gap - time.monotonic()))
        orders, self._orders, self._is_due, self._called = self._orders, [], False, time.monotonic()
        try:
            reports = await self._exchange(self._pickled, orders)
        except Exception as error:  # noqa: BLE001 (passed on to the jobs that wait)
            self._fail(error)
            return
        finally:
            self._open -= 1
        for job, report in reports:
            if (awaited := self._awaited.pop(job, None)) and not awaited.done():
                awaited.set_result(report)
        if self._awaited and not self._open:
            self._call_soon()  # The jobs that have just been woken run first, so their next orders go with it.


class Desk:
    """The worker's end."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._steps: dict[asyncio.Task[Report], str] = {}
        self._done: list[asyncio.Task[Report]] = []
        self._is_ready = asyncio.Event()

    async def exchange(self, config: bytes, orders: Sequence[Order]) -> Reports:
        """Returns once there is a report, or a later call has come."""
        worker = self._worker
        for job, order in orders:
            work = worker.begin(order, _unpickled(config)) if isinstance(order, Job) else worker.proceed(job, order)
            self._steps[step := asyncio.create_task(work)] = job
            step.add_done_callback(self._finish)
        self._is_ready.set()
        self._is_ready = asyncio.Event()
        if not self._done:
            await self._is_ready.wait()
        done, self._done = self._done, []
        return [(self._steps.pop(step), step.result()) for step in done]

    def _finish(self, step: asyncio.Task[Report]) -> None:
        self._done.append(step)
        self._is_ready.set()


@lru_cache(maxsize=2)
def _unpickled(config: bytes) -> Config:
    loaded: Config = pickle.loads(config)
    return loaded
