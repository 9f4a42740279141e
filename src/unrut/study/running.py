"""Carrying out a study's runs, on one Ray and with each local model loaded once, and showing how far they are."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
from rich.text import Text

from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Event, RunEnded
from unrut.core.scores import score_text
from unrut.core.state.run import RunState
from unrut.orchestrator.launch import Launch
from unrut.orchestrator.policy.budget import share_spent
from unrut.orchestrator.policy.pacing import STOPPED_BY_USER, ending
from unrut.orchestrator.runtime import Runtime, open_runtime
from unrut.orchestrator.spec import changes_since
from unrut.orchestrator.steering import differences
from unrut.study.design import StudyRun
from unrut.views import words

Watcher = Callable[[StudyRun, Event, RunState], None]


def past_of(run: StudyRun) -> RunState | None:
    """The state of its run, if that has begun. One that began on other terms is refused."""
    if not run.folder.journal.exists():
        return None
    with run.folder.read() as journal:
        past = journal.fold()
    spec, advice = run.spec, "Choose another --out, or remove that run."
    # A run from before that setting existed names none, and is read as having 1.
    unset = {"evaluator.repeats"} if "repeats" not in spec.config.evaluator.model_fields_set else set()
    for key in (key for key in differences(past.config, spec.config) if key not in unset):
        raise ConfigError(f"{run.folder.path} was run with another {key}. {advice}")
    if any(search.task != spec.task for search in past.searches.values()):
        raise ConfigError(f"{run.folder.path} was run with another starting program. {advice}")
    try:
        changes_since(past, spec.config, spec.worker.evaluator, spec.digests)
    except ConfigError:
        raise ConfigError(f"{run.folder.path} was scored by another version of the evaluator. {advice}") from None
    return past


def is_complete(state: RunState | None) -> bool:
    """Whether a run has had its budget. One whose every reply was unusable has: that is its result."""
    if not (state and state.ended):
        return False
    return ending(state) is not None or (state.ended.state == "finished" and state.ended.reason != STOPPED_BY_USER)


class Runner:
    """A run that cannot be completed stops the others too, since they would mostly meet the same fault."""

    def __init__(self, runs: Sequence[StudyRun], address: str | None, watch: Watcher) -> None:
        self._waiting = deque(runs)
        self._runtime = open_runtime([run.arm.spec.worker for run in runs], address)
        self._watch = watch
        self._launches: set[Launch] = set()
        self._starting: asyncio.Task[None] | None = None
        self.failure: UnrutError | None = None
        self.is_stopped = False

    async def run(self, parallel: int) -> None:
        self._starting = asyncio.current_task()
        async with self._runtime as runtime, asyncio.TaskGroup() as group:
            self._starting = None
            for _ in range(parallel):
                group.create_task(self._work(runtime))

    def interrupt(self) -> None:
        self.is_stopped = True
        for launch in self._launches:
            launch.interrupt()
        if self._starting:
            self._starting.cancel()

    async def _work(self, runtime: Runtime) -> None:
        while self._waiting and not self.is_stopped:
            try:
                await self._carry_out(self._waiting.popleft(), runtime)
            except UnrutError as error:
                if not self.is_stopped:
                    self.failure = error
                    self.interrupt()

    async def _carry_out(self, run: StudyRun, runtime: Runtime) -> None:
        folder, spec = run.folder, run.spec
        with folder.driving(new=not folder.journal.exists()):
            if past := past_of(run):
                notes = changes_since(past, spec.config, spec.worker.evaluator, spec.digests)
                spec = replace(spec, notes=notes)
            self._launches.add(launch := Launch(spec, past, nullcontext(runtime)))
            try:
                state = await launch.run(folder, [partial(self._watch, run)])
            finally:
                self._launches.remove(launch)
        if state.ended and not is_complete(state):
            raise UnrutError(f"{run}: {state.ended.reason}")


@contextmanager
def show_progress(complete: int, planned: int) -> Iterator[Watcher]:
    """On stderr: a line for each run that ends and, on a terminal, a bar."""
    console = Console(stderr=True, highlight=False)
    columns = (BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    shares: dict[str, float] = {}

    def watch(run: StudyRun, event: Event, state: RunState) -> None:
        nonlocal complete
        shares[str(run)] = min(1, share_spent(state))
        if isinstance(event, RunEnded) and is_complete(state):
            del shares[str(run)]
            complete += 1
            best = next((search.best.score for search in state.searches.values() if search.best), None)
            news = f"{run}: best {score_text(best)}; {words.spend(state.finished, state.usage)}"
            console.print(Text(words.inert(f"{complete:>4}/{planned} {news}")), soft_wrap=True)
        progress.update(bar, completed=complete + sum(shares.values()))

    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=planned, completed=complete)
        yield watch
