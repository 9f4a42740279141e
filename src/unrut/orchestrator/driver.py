"""The driver carries out what the controller decides. It keeps no state of its own beyond the work in flight."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from unrut.archive.folder import RunFolder
from unrut.cohort.reflexion import attempt
from unrut.cohort.toolkit import Denied, Interrupted
from unrut.core.errors import UnrutError
from unrut.core.events import AttemptBegun, AttemptDropped, AttemptFinished, Decided, Noted, ProblemClosed, RunEnded
from unrut.core.search import Search
from unrut.orchestrator.briefing import begin_attempt, build_brief
from unrut.orchestrator.budget import can_begin, spent_reason
from unrut.orchestrator.charter import Charter
from unrut.orchestrator.controller import decide
from unrut.orchestrator.dealing import needs_plan
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.gate import Gate
from unrut.orchestrator.pacing import STOPPED_BY_USER, ending, is_closed, may_begin
from unrut.orchestrator.phases import open_problem, recheck
from unrut.orchestrator.planning import plan
from unrut.orchestrator.readings import Reader, reading_is_due
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.runtime import Runtime
from unrut.orchestrator.steering import obey

_IDLE_TURN = 0.1
_GRACE = 5.0
"""Seconds that work in flight gets to finish when time is up or the run has failed."""


class Driver:
    """It starts from whatever the journal holds, so a new run and a resumed one are driven alike."""

    def __init__(self, folder: RunFolder, recorder: Recorder, runtime: Runtime, charter: Charter) -> None:
        self._folder = folder
        self._recorder = recorder
        self._state = recorder.state
        self._starts = charter.starts
        self._waiting = deque(item for item in charter.tasks.items() if item[0] not in self._state.searches)
        self._gate = Gate(self._state, lambda reason: self._stop(RunEnded(state="finished", reason=reason), Denied))
        self._dispatcher = Dispatcher(recorder, runtime, self._gate, charter.problems)
        self._readers: dict[str, Reader] = {}
        self._jobs: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._ending: RunEnded | None = None
        self._deadline = math.inf

    async def run(self) -> None:
        try:
            limit = self._state.config.budget.attempts
            room = 0 if ending(self._state) else None if limit is None else limit - self._state.finished
            for begun in list(self._state.unfinished.values())[:room]:
                self._spawn("attempt", begun.position.attempt_id, partial(self._attempt, begun))
            while not self._ending:
                self._turn()
                await self._next_change()
            await self._drain()
            if self._ending.state == "finished":
                self._deadline = math.inf
                for search in self._state.searches.values():
                    self._spawn("recheck", search.problem, partial(recheck, search, self._dispatcher))
                await self._drain()
        finally:
            await self._cancel_jobs()
        await self._close(self._ending)

    def interrupt(self, ending: RunEnded, *, grace: float | None = None) -> None:
        """Stop a run that is not over. An attempt that needs another call stays open, for a resume to complete."""
        self._stop(ending, Interrupted, grace=grace)

    def _stop(self, ending: RunEnded, refusal: type[Denied | Interrupted], *, grace: float | None = None) -> None:
        """Pay for no further call, and end once the work in flight has come in or `grace` seconds have passed."""
        if not self._ending:
            self._ending = ending
            self._gate.close(refusal)
        if grace is not None:
            self._deadline = min(self._deadline, self._recorder.elapsed + grace)
        self._changed.set()

    def _turn(self) -> None:
        for command in self._folder.drain():
            if command.id not in self._state.obeyed and obey(command, self._recorder) and command.action == "stop":
                self._stop(RunEnded(state="finished", reason=STOPPED_BY_USER), Denied)
        for search in [search for search in self._state.open.values() if is_closed(self._state, search)]:
            self._recorder.record(ProblemClosed(problem=search.problem))
            self._spawn("last reading", search.problem, partial(self._read_last, search))
        if end := ending(self._state):
            self._stop(end, Denied)
        if self._ending:
            return
        for search in self._state.open.values():
            self._advance(search)
        self._open_problems()
        self._gate.let_through()

    def _open_problems(self) -> None:
        busy = len(self._state.open.keys() | {name for kind, name in self._jobs if kind == "opening"})
        for _ in range(self._state.config.cohort.problems - busy):
            if self._waiting and can_begin(self._state):
                problem, task = self._waiting.popleft()
                self._spawn("opening", problem, partial(open_problem, problem, task, self._starts, self._dispatcher))

    def _advance(self, search: Search) -> None:
        if reading_is_due(self._state, search):
            self._spawn("reading", search.problem, self._reader(search).read)
        while events := decide(self._state, search):
            self._recorder.record(*events)
        if needs_plan(self._state, search) and can_begin(self._state):
            self._spawn("plan", search.problem, partial(plan, search, self._dispatcher))
        for lineage in search.live.values():
            if may_begin(self._state, search, lineage):
                begun = begin_attempt(self._state, search, lineage)
                self._recorder.record(begun)
                self._spawn("attempt", begun.position.attempt_id, partial(self._attempt, begun))

    async def _attempt(self, begun: AttemptBegun) -> None:
        position = begun.position
        live = self._state.searches[position.problem].live
        work = partial(attempt, build_brief(self._state, begun))
        try:
            result = await self._dispatcher.perform(position, work, wanted=lambda: position.lineage in live)
        except Denied:
            if position.lineage not in live:  # Otherwise the run is over, and the attempt stays open.
                self._recorder.record(AttemptDropped(position=position))
        else:
            self._recorder.record(AttemptFinished(attempt=result))

    def _reader(self, search: Search) -> Reader:
        if search.problem not in self._readers:
            self._readers[search.problem] = Reader(search, self._dispatcher)
        return self._readers[search.problem]

    async def _read_last(self, search: Search) -> None:
        if earlier := self._jobs.get(("reading", search.problem)):
            await asyncio.wait([earlier])
        try:
            await self._reader(search).read(closing=True)
        except UnrutError as error:
            self._recorder.record(Noted(message=f"The closing reading failed: {error}"))
        del self._readers[search.problem]

    def _spawn(self, kind: str, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Start a job, unless it is under way."""
        if (kind, name) not in self._jobs:
            job = self._jobs[kind, name] = asyncio.create_task(work())
            job.add_done_callback(lambda _: self._changed.set())

    async def _next_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_TURN):
                await self._changed.wait()
        self._changed.clear()
        for key in [key for key, job in self._jobs.items() if job.done()]:
            try:
                with suppress(Denied, Interrupted):
                    self._jobs.pop(key).result()
            except UnrutError as error:
                self.interrupt(RunEnded(state="failed", reason=str(error)), grace=_GRACE)
        minutes = self._state.config.budget.minutes
        if minutes and self._recorder.elapsed >= minutes * 60 and self._deadline == math.inf:
            self._stop(RunEnded(state="finished", reason=spent_reason("minutes", minutes)), Denied, grace=_GRACE)

    async def _drain(self) -> None:
        while self._jobs and self._recorder.elapsed < self._deadline:
            await self._next_change()
        await self._cancel_jobs()

    async def _cancel_jobs(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)
        self._jobs.clear()

    async def _close(self, end: RunEnded) -> None:
        searches = list(self._state.searches.values())
        for search in searches:
            if search.problem in self._state.open or search.measured < len(search.attempts):
                await self._read_last(search)
        stops = (Decided(problem=it.problem, decision=it.decision("stop", end.reason)) for it in searches[-1:])
        self._recorder.record(*stops, end)
