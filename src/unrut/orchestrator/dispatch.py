"""Seeing a job through on a worker: journalling what it reports, paying for its calls, and riding out setbacks."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import TypeVar

from unrut.cohort.context import AttemptContext
from unrut.cohort.ledger import Answer, Claim, Denied, EvaluationClaim, Permit
from unrut.core.errors import UnrutError
from unrut.core.events import CallBegun, CallFailed, Noted
from unrut.core.records import Position, Usage
from unrut.core.state.calls import Route
from unrut.core.suite import Problem
from unrut.models.errors import Unavailable
from unrut.orchestrator.payment_gate import EmbeddingBudget, Gate
from unrut.orchestrator.policy.doubt import deserves_another
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.runtime import Workers
from unrut.orchestrator.runtime.worker import Job, JobFailed, Report, WorkerLost

T = TypeVar("T")

_MOST_LOSSES = 3
_MOST_TOGETHER = 256
_LOST = "The call was given up before its reply came."


async def together(work: Sequence[Awaitable[T]]) -> list[T]:
    """Side by side. An error is raised only once the rest has come in, since that is paid for too."""
    room = asyncio.Semaphore(_MOST_TOGETHER)

    async def in_turn(piece: Awaitable[T]) -> T:
        async with room:
            return await piece

    tasks = [asyncio.create_task(in_turn(piece)) for piece in work]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


class Dispatcher:
    def __init__(self, recorder: Recorder, workers: Workers, gate: Gate, problems: Mapping[str, Problem]) -> None:
        self._problems = problems
        self.state = recorder.state
        self.record = recorder.record
        self._recorder = recorder
        self._workers = workers
        self._gate = gate
        self._losses = Counter[str]()
        self._unproven: dict[str, Route] = {}
        """By job: a model that had never answered when the job called it."""
        self.refereeing = asyncio.Lock()
        """The problems of a suite share the referee's allowance, so they take turns."""
        self._last_try = asyncio.Lock()
        self._finding_out = asyncio.Lock()

    async def perform(
        self,
        position: Position,
        work: Callable[[AttemptContext], Awaitable[T]],
        wanted: Callable[[], bool] = lambda: True,
    ) -> T:
        """Run `work` to its end, over whatever it has paid for already. Once it is not `wanted`, it gets no more.

        Raises `JobFailed` if the work cannot be done, while the run can go on.
        """
        problem = self._problems.get(position.problem)
        while True:
            recorded = dict(self.state.recorded.get(position.job, {}))
            job = Job(problem, position, work, recorded, self.state.evaluations.scoring)
            try:
                # A job that kills its worker takes others along. So each has its last try alone, and only it is blamed.
                async with self._last_try if self._losses[job.id] + 1 >= _MOST_LOSSES else nullcontext():
                    return await self._converse(job, wanted)
            except Unavailable as error:
                # A first reply may take longer than all the retries of another call.
                if not ((route := self._unproven.pop(job.id, None)) and await self._gate.gets_an_answer(route)):
                    raise UnrutError(f"{error} Every retry failed too; model.retries sets how many.") from None
            except WorkerLost as error:
                await self._back_off(job.id, error)

    def embedding_budget(self) -> EmbeddingBudget:
        return EmbeddingBudget(self._recorder, self._gate)

    async def _converse(self, job: Job[T], wanted: Callable[[], bool]) -> T:
        try:
            report = self._take(job, await self._workers.begin(job, self.state.config))
            while not report.done:
                async with self._in_turn(report.claim):
                    answer = await self._answer(job, report.claim, wanted) if report.claim else None
                    report = self._take(job, await self._workers.proceed(job.id, answer))
        finally:
            self._write_off(job.id)
            self._gate.release(job.id)
        if report.error:
            raise report.error
        result: T = report.result
        return result

    def _write_off(self, job: str) -> None:
        """Charge a call whose end will never be heard of: its worker has died, or the run cannot wait for it."""
        if call := self.state.calls.in_flight.get(job):
            facts = {"overloaded": False, "retry_after": None, "is_outage": False, "may_be_billed": True}
            self.record(CallFailed.model_validate({"position": call.position, "message": _LOST, **facts}))

    def _take(self, job: Job[T], report: Report) -> Report:
        self.record(*report.events)
        self._gate.release(job.id, report.events)
        return report

    @asynccontextmanager
    async def _in_turn(self, claim: Claim | EvaluationClaim | None) -> AsyncIterator[None]:
        """An evaluation that will show what they cost, or whether they are noisy, is waited for by others like it."""
        if isinstance(claim, EvaluationClaim) and self._will_tell(claim):
            async with self._finding_out:
                if self._will_tell(claim):
                    yield
                    return
        yield

    def _will_tell(self, claim: EvaluationClaim) -> bool:
        evaluations, budget = self.state.evaluations, self.state.config.budget
        if claim.doubted is not None:
            return not evaluations.is_noisy
        return bool(budget.usd or budget.tokens or budget.calls) and not evaluations.is_price_known

    async def _answer(self, job: Job[T], claim: Claim | EvaluationClaim, wanted: Callable[[], bool]) -> Answer:
        if isinstance(claim, EvaluationClaim):
            score, is_a_gain = claim.doubted, claim.is_a_gain
            if score is not None and not deserves_another(self.state, job.position, score, is_a_gain=is_a_gain):
                return Denied()
            return await self._gate.admit_evaluation(job.id, claim, is_of_an_attempt=bool(job.position.attempt))
        if not (claim.completes_paid_work or wanted()):
            return Denied()
        is_waited_for = claim.position.role == "greeting" or self._losses[job.id] + 1 >= _MOST_LOSSES
        answer = await self._gate.admit(job.id, claim, is_waited_for=is_waited_for)
        if not (claim.completes_paid_work or wanted()):
            return Denied()
        if isinstance(answer, Permit) and not answer.paused:
            if not answer.has_answered:
                self._unproven[job.id] = claim.route
            (model, server), most = claim.route, answer.unreported or Usage()
            self.record(CallBegun(position=claim.position, model=model, server=server, most=most))
        return answer

    async def _back_off(self, job: str, error: WorkerLost) -> None:
        self._losses[job] += 1
        if self._losses[job] >= _MOST_LOSSES:
            # With nothing recorded there is no reply to blame, and the next job would fare no better.
            failure = JobFailed if self.state.recorded.get(job) else UnrutError
            raise failure(f"The same piece of work failed on {_MOST_LOSSES} workers in a row:\n{error}") from None
        self.record(Noted(message="A worker was lost. Its attempts go on from their last recorded step."))
        await asyncio.sleep(self._losses[job])
