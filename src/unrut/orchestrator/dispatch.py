"""Seeing a job through on a worker: journalling what it reports, paying for its calls, and riding out setbacks."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import TypeVar

from unrut.cohort.toolkit import Answer, Claim, Denied, Toolkit
from unrut.core.errors import UnrutError
from unrut.core.events import Noted
from unrut.core.problem import Problem
from unrut.core.records import Position
from unrut.models.errors import Unavailable
from unrut.orchestrator.gate import Gate
from unrut.orchestrator.purse import RunPurse
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.runtime import Runtime
from unrut.orchestrator.worker import Job, WorkerLost

T = TypeVar("T")

_MOST_LOSSES = 3


class Dispatcher:
    def __init__(self, recorder: Recorder, runtime: Runtime, gate: Gate, problems: Mapping[str, Problem]) -> None:
        self._problems = problems
        self.recorder = recorder
        self._state = recorder.state
        self._runtime = runtime
        self._gate = gate

    async def perform(
        self, position: Position, work: Callable[[Toolkit], Awaitable[T]], wanted: Callable[[], bool] = lambda: True
    ) -> T:
        """Run `work` to its end, over whatever it has paid for already. Once it is not `wanted`, it gets no more."""
        problem, losses = self._problems.get(position.problem), count(1)
        while True:
            calls = self._state.usage.calls
            job = Job(self._state.config, problem, position, work, dict(self._state.recorded.get(position.job, {})))
            try:
                return await self._converse(job, wanted)
            except Unavailable as error:
                # Its retries are used up, but if other calls got through meanwhile it was only unlucky.
                if self._state.usage.calls == calls:
                    raise UnrutError(f"{error} Every retry failed too; model.retries sets how many.") from None
            except WorkerLost as error:
                await self._back_off(next(losses), error)

    def purse(self) -> RunPurse:
        return RunPurse(self.recorder, self._gate)

    async def _converse(self, job: Job[T], wanted: Callable[[], bool]) -> T:
        try:
            async with self._runtime.host() as host:
                report = await host.begin(job)
                while True:
                    self.recorder.record(*report.events)
                    self._gate.release(job.id, report.events)
                    if report.done:
                        break
                    answer = await self._answer(job.id, report.claim, wanted) if report.claim else None
                    report = await host.proceed(job.id, answer)
        finally:
            self._gate.release(job.id)
        if report.error:
            raise report.error
        result: T = report.result
        return result

    async def _answer(self, job: str, claim: Claim, wanted: Callable[[], bool]) -> Answer:
        if not (claim.is_for_scoring or wanted()):
            return Denied()
        answer = await self._gate.admit(job, claim)
        return answer if claim.is_for_scoring or wanted() else Denied()

    async def _back_off(self, losses: int, error: WorkerLost) -> None:
        if losses >= _MOST_LOSSES:
            raise UnrutError(f"The same piece of work failed on {losses} workers in a row:\n{error}") from None
        self.recorder.record(Noted(message="A worker was lost. Its attempts go on from their last recorded step."))
        await asyncio.sleep(losses)
