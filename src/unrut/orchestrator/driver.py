"""The driver carries out what the controller decides. It keeps no state of its own beyond the work in flight."""

import asyncio
import math
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from unrut.archive.folder import RunFolder
from unrut.cohort.brief import Brief
from unrut.cohort.reflexion import attempt, evaluate
from unrut.cohort.toolkit import Denied
from unrut.core.errors import UnrutError
from unrut.core.events import (
    AttemptBegun,
    AttemptDropped,
    AttemptFinished,
    Decided,
    Noted,
    ProblemOpened,
    RunEnded,
    Steered,
)
from unrut.core.records import Position
from unrut.core.search import Search
from unrut.core.task import Task
from unrut.orchestrator.briefing import begin_attempt, build_brief
from unrut.orchestrator.budget import can_begin, spent_reason
from unrut.orchestrator.controller import awaits_reading, decide, ending, restart
from unrut.orchestrator.dispatch import Dispatcher
from unrut.orchestrator.gate import Gate
from unrut.orchestrator.readings import Reader, reading_is_due
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.runtime import Runtime

_IDLE_TURN = 0.1
_GRACE = 5.0
"""Seconds that work in flight gets to finish when time is up or the run has failed."""


class Driver:
    def __init__(self, folder: RunFolder, recorder: Recorder, runtime: Runtime) -> None:
        self._folder = folder
        self._recorder = recorder
        self._state = recorder.state
        self._gate = Gate(self._state, lambda reason: self.stop(RunEnded(state="finished", reason=reason)))
        self._dispatcher = Dispatcher(recorder, runtime, self._gate)
        self._readers: dict[str, Reader] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._ending: RunEnded | None = None
        self._deadline = math.inf

    async def run(self, task: Task) -> None:
        try:
            self._spawn("opening", self._open("", task))
            while not self._ending:
                self._turn()
                await self._next_change()
            while self._tasks and self._recorder.elapsed < self._deadline:
                await self._next_change()
        finally:
            await self._cancel_attempts()
        await self._close(self._ending)

    def stop(self, ending: RunEnded, *, grace: float | None = None) -> None:
        """Pay for no further call, and end once the work in flight has come in or `grace` seconds have passed."""
        self._ending = self._ending or ending
        if grace is not None:
            self._deadline = min(self._deadline, self._recorder.elapsed + grace)
        self._gate.close()
        self._changed.set()

    def _turn(self) -> None:
        self._obey()
        if end := ending(self._state):
            self.stop(end)
        for search in self._state.searches.values():
            if not self._ending:
                self._advance(search)
        self._gate.let_through()

    def _advance(self, search: Search) -> None:
        reading = f"reading {search.problem}"
        if reading not in self._tasks and reading_is_due(self._state, search):
            self._spawn(reading, self._readers[search.problem].read())
        while events := decide(self._state, search):
            self._recorder.record(*events)
        for lineage in search.live.values():
            if not lineage.busy and not awaits_reading(self._state, lineage) and can_begin(self._state):
                begun = begin_attempt(search, lineage)
                self._recorder.record(begun)
                self._spawn(begun.position.attempt_id, self._attempt(begun))

    async def _open(self, problem: str, task: Task) -> None:
        """Score the starting program, before any lineage is dealt."""
        baseline = None
        if task.initial:
            brief = Brief(position=Position(problem=problem, epoch=0, lineage="initial", attempt=0), task=task)
            baseline = await self._dispatcher.perform(brief.position, partial(evaluate, brief, task.initial))
        self._recorder.record(ProblemOpened(problem=problem, task=task, baseline=baseline))
        self._readers[problem] = Reader(self._state.searches[problem], self._recorder, self._dispatcher, self._gate)

    async def _attempt(self, begun: AttemptBegun) -> None:
        position = begun.position
        live = self._state.searches[position.problem].live
        work = partial(attempt, build_brief(self._state, begun))
        try:
            result = await self._dispatcher.perform(position, work, wanted=lambda: position.lineage in live)
        except Denied:
            if position.lineage not in live:  # Otherwise the run is stopping, and the attempt stays open.
                self._recorder.record(AttemptDropped(position=position))
        else:
            self._recorder.record(AttemptFinished(attempt=result))

    def _obey(self) -> None:
        for command in self._folder.drain():
            if command.id in self._state.obeyed:
                continue
            searches = self._state.searches.values() if command.action == "restart" else []
            restarts = [event for search in searches for event in restart(search, "The user asked for a restart.")]
            self._recorder.record(Steered(command=command), *restarts)
            if command.action == "stop":
                self.stop(RunEnded(state="finished", reason="The user asked the run to stop."))

    async def _next_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_TURN):
                await self._changed.wait()
        self._changed.clear()
        for name in [name for name, task in self._tasks.items() if task.done()]:
            try:
                self._tasks.pop(name).result()
            except UnrutError as error:
                self.stop(RunEnded(state="failed", reason=str(error)), grace=_GRACE)
        minutes = self._state.config.budget.minutes
        if minutes and self._recorder.elapsed >= minutes * 60:
            self.stop(RunEnded(state="finished", reason=spent_reason("minutes", minutes)), grace=_GRACE)

    def _spawn(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[name] = asyncio.create_task(work, name=name)
        self._tasks[name].add_done_callback(lambda _: self._changed.set())

    async def _cancel_attempts(self) -> None:
        """A reading is let finish: its thread cannot be stopped, and the instrument takes one call at a time."""
        for name, task in self._tasks.items():
            if not name.startswith("reading"):
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _close(self, end: RunEnded) -> None:
        for search in self._state.searches.values():
            try:
                await self._readers[search.problem].read(closing=True)
            except UnrutError as error:
                self._recorder.record(Noted(message=f"The closing reading failed: {error}"))
            self._recorder.record(Decided(problem=search.problem, decision=search.decision("stop", end.reason)))
        self._recorder.record(end)
