"""Carrying out a study's runs, on one Ray and with each local model loaded once."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from unrut.archive.plans import save_plan
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Event
from unrut.core.state import RunState
from unrut.orchestrator.amendments import differences
from unrut.orchestrator.launch import Launch
from unrut.orchestrator.log import json_log
from unrut.orchestrator.pacing import STOPPED_BY_USER, ending
from unrut.orchestrator.preflight import changes_since
from unrut.orchestrator.runtime import Venue
from unrut.orchestrator.venue import open_venue
from unrut.study.design import Trial

Watcher = Callable[[Trial, Event, RunState], None]


def past_of(trial: Trial) -> RunState | None:
    """The state of its run, if that has begun. One that began on other terms is refused."""
    if not trial.folder.journal.exists():
        return None
    with trial.folder.read() as journal:
        past = journal.fold()
    charter, advice = trial.charter, "Choose another --out, or remove that run."
    for key in differences(past.config, charter.config):
        raise ConfigError(f"{trial.folder.path} was run with another {key}. {advice}")
    if any(search.task != charter.task for search in past.searches.values()):
        raise ConfigError(f"{trial.folder.path} was run with another starting program. {advice}")
    try:
        changes_since(past, charter.config, charter.pack.evaluator.entry, charter.digests)
    except ConfigError:
        raise ConfigError(f"{trial.folder.path} was scored by another version of the evaluator. {advice}") from None
    return past


def is_complete(state: RunState | None) -> bool:
    """Whether a run has had its budget. One whose every reply was unusable has: that is its result."""
    if not (state and state.ended):
        return False
    return ending(state) is not None or (state.ended.state == "finished" and state.ended.reason != STOPPED_BY_USER)


class Runner:
    """A run that cannot be completed stops the others too, since they would mostly meet the same fault."""

    def __init__(self, trials: Sequence[Trial], address: str | None, watch: Watcher) -> None:
        self._waiting = deque(trials)
        self._venue = open_venue([trial.arm.charter.config for trial in trials], address)
        self._watch = watch
        self._launches: set[Launch] = set()
        self._starting: asyncio.Task[None] | None = None
        self.failure: UnrutError | None = None
        self.is_stopped = False

    async def run(self, parallel: int) -> None:
        self._starting = asyncio.current_task()
        async with self._venue as venue, asyncio.TaskGroup() as group:
            self._starting = None
            for _ in range(parallel):
                group.create_task(self._work(venue))

    def interrupt(self) -> None:
        self.is_stopped = True
        for launch in self._launches:
            launch.interrupt()
        if self._starting:
            self._starting.cancel()

    async def _work(self, venue: Venue) -> None:
        while self._waiting and not self.is_stopped:
            try:
                await self._carry_out(self._waiting.popleft(), venue)
            except UnrutError as error:
                if not self.is_stopped:
                    self.failure = error
                    self.interrupt()

    async def _carry_out(self, trial: Trial, venue: Venue) -> None:
        folder, charter = trial.folder, trial.charter
        with folder.driving(new=not folder.journal.exists()), json_log(folder.log) as log:
            if past := past_of(trial):
                notes = changes_since(past, charter.config, charter.pack.evaluator.entry, charter.digests)
                charter = replace(charter, notes=notes)
            self._launches.add(launch := Launch(charter, past, nullcontext(venue)))
            try:
                state = await launch.run(folder, [log, partial(save_plan, folder), partial(self._watch, trial)])
            finally:
                self._launches.remove(launch)
        if state.ended and not is_complete(state):
            raise UnrutError(f"{trial}: {state.ended.reason}")
