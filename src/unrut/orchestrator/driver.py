"""The driver carries out what the search core asks for. It keeps no state of its own beyond the work in flight."""

import asyncio
import math
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from unrut.archive.folder import RunFolder
from unrut.cohort.brief import Brief
from unrut.cohort.ledger import Denied, Interrupted
from unrut.core.errors import UnrutError
from unrut.core.events import Decided, Noted, RunEnded
from unrut.orchestrator.closing import confirm, is_owed, recheck
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.earlier_work import rescore
from unrut.orchestrator.evaluator_watch import EvaluatorWatch
from unrut.orchestrator.jobs import make_attempt, make_plan, open_problem
from unrut.orchestrator.payment_gate import Gate
from unrut.orchestrator.policy.budget import spent_reason
from unrut.orchestrator.policy.pacing import STOPPED_BY_USER
from unrut.orchestrator.policy.planning import PlanRequest
from unrut.orchestrator.policy.readings import ReadingRequest
from unrut.orchestrator.policy.search_core import OpeningRequest, Request, SearchCore
from unrut.orchestrator.reader import Reader
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.runtime import Workers
from unrut.orchestrator.spec import RunSpec
from unrut.orchestrator.steering import obey

_IDLE_TURN = 0.1
_GRACE = 5.0
"""Seconds that work in flight gets to finish when time is up or the run has failed."""
_LAST_CALLS = 120.0
"""Seconds in which a finished run may still begin a call to its referee."""


class Driver:
    """It starts from whatever the journal holds, so a new run and a resumed one are driven alike."""

    def __init__(
        self, core: SearchCore, folder: RunFolder, recorder: Recorder, workers: Workers, spec: RunSpec
    ) -> None:
        self._core = core
        self._folder = folder
        self._recorder = recorder
        self._state = recorder.state
        self._starts = spec.starts
        self._gate = Gate(self._state, lambda reason: self._stop(RunEnded(state="finished", reason=reason), Denied))
        self._dispatcher = Dispatcher(recorder, workers, self._gate, spec.problems)
        self._watch = EvaluatorWatch(self._dispatcher)
        self._readers: dict[str, Reader] = {}
        self._jobs: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()
        self._ending: RunEnded | None = None
        self._deadline = math.inf
        self._is_interrupted = False
        self._is_timed = True
        self._rescored_after = self._state.finished if self._state.evaluations.awaits_rescoring else None

    async def run(self) -> None:
        try:
            if self._rescored_after is not None:
                await self._untimed([rescore(self._dispatcher)])
            while not self._ending:
                self._turn()
                await self._next_change()
            await self._drain()
            if self._ending.state == "finished":
                await self._finish(self._ending)
        finally:
            await self._cancel_jobs()
        await self._close(self._ending)

    def interrupt(self, ending: RunEnded, *, grace: float | None = None) -> None:
        """Stop a run that is not over. An attempt that needs another call stays open, for a resume to complete."""
        self._is_interrupted = True
        self._stop(ending, Interrupted, grace=grace)

    async def _finish(self, ending: RunEnded) -> None:
        """A run that has had its attempts or reached its target may still pay the referee for its last ones."""
        has_time, self._deadline = self._deadline == math.inf, math.inf
        for search in self._state.searches.values():
            self._spawn(recheck(search, self._dispatcher))
        is_by_results = ending == self._core.ending
        is_only_rescored = self._rescored_after == self._state.finished
        if has_time and is_by_results and not (self._is_interrupted or is_only_rescored):
            self._gate.reopen()
            asyncio.get_running_loop().call_later(_LAST_CALLS, self._gate.close, Denied)
            self._spawn(self._read_last())
        await self._drain()
        self._gate.close(Denied)
        await self._read_last()  # The holdout scores the portfolio, which needs every category.
        await self._untimed([confirm(search, self._dispatcher) for search in self._state.searches.values()])
        if is_by_results and not self._core.ending:
            reason = "The target seemed reached, but the final race did not confirm it. `unrut resume` searches on."
            self._ending = ending.but(reason=reason)

    async def _untimed(self, work: list[Coroutine[Any, Any, None]]) -> None:
        """Evaluations that make paid work count are not cut off by `budget.minutes`. Only an interrupt ends them."""
        self._is_timed, self._deadline = False, math.inf
        for piece in work:
            self._spawn(piece)
        await self._drain()
        self._is_timed = True

    async def _read_last(self) -> None:
        for request in self._core.last_readings():
            await self._read(request)

    def _turn(self) -> None:
        for command in self._folder.drain():
            if command.id not in self._state.obeyed and obey(command, self._core) and command.action == "stop":
                self._stop(RunEnded(state="finished", reason=STOPPED_BY_USER), Denied)
        if not self._watch.is_checking and self._watch.begins_a_check():
            self._spawn(self._watch.check())
        if self._watch.is_checking:  # Meanwhile nothing begins, and the run does not pass for finished.
            return
        while not self._ending and (request := self._core.ask()):
            self._spawn(self._carry_out(request))
        if ending := self._core.ending:
            self._stop(ending, Denied)

    async def _carry_out(self, request: Request) -> None:
        match request:
            case Brief():
                self._core.tell(await make_attempt(request, self._dispatcher, self._reader(request.position.problem)))
            case OpeningRequest():
                self._core.tell(await open_problem(request, self._starts, self._dispatcher))
            case PlanRequest():
                planned, notes = await make_plan(request, self._dispatcher)
                self._core.tell(planned, *notes)
            case ReadingRequest():
                await self._read(request)

    def _reader(self, problem: str) -> Reader:
        if problem not in self._readers:
            self._readers[problem] = Reader(self._state.searches[problem], self._dispatcher)
        return self._readers[problem]

    async def _read(self, request: ReadingRequest) -> None:
        reader = self._reader(request.search.problem)
        if request.closing:
            del self._readers[request.search.problem]
        try:
            self._core.tell(await reader.read(request))
        except UnrutError as error:
            if not request.closing:
                raise
            self._recorder.record(Noted(message=f"The closing reading failed: {error}"))

    def _stop(self, ending: RunEnded, refusal: type[Denied | Interrupted], *, grace: float | None = None) -> None:
        """Pay for no further call, and end once the work in flight has come in or `grace` seconds have passed."""
        self._ending = self._ending or ending
        self._gate.close(refusal)
        if grace is not None:
            self._deadline = min(self._deadline, self._recorder.elapsed + grace)
        self._changed.set()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._jobs.append(job := asyncio.create_task(work))
        job.add_done_callback(lambda _: self._changed.set())

    async def _next_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_TURN):
                await self._changed.wait()
        self._changed.clear()
        self._gate.let_through()
        for job in [job for job in self._jobs if job.done()]:
            self._jobs.remove(job)
            try:
                with suppress(Denied, Interrupted):
                    job.result()
            except UnrutError as error:
                self.interrupt(RunEnded(state="failed", reason=str(error)), grace=_GRACE)
        minutes = self._state.config.budget.minutes
        if self._is_timed and minutes and self._recorder.elapsed >= minutes * 60 and self._deadline == math.inf:
            self._stop(RunEnded(state="finished", reason=spent_reason("minutes", minutes)), Denied, grace=_GRACE)

    async def _drain(self) -> None:
        while self._jobs and self._recorder.elapsed < self._deadline:
            await self._next_change()
        await self._cancel_jobs()

    async def _cancel_jobs(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        self._jobs.clear()

    async def _close(self, end: RunEnded) -> None:
        self._gate.close(Denied)
        await self._read_last()
        if end.state == "finished" and self._is_interrupted and is_owed(self._state):
            self._recorder.record(Noted(message="The closing evaluations were cut short. `unrut resume` makes them."))
        last = list(self._state.searches.values())[-1:]
        self._recorder.record(
            *(Decided(problem=it.problem, decision=it.decision("stop", end.reason)) for it in last), end
        )
