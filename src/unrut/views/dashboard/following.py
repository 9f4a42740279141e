"""Following runs from outside, by reading their journals from a cursor on."""

import gc
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unrut.archive.folder import RunFolder
from unrut.archive.result import StateName, state_name
from unrut.archive.standing import waits
from unrut.core import events
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Event
from unrut.core.records import Attempt
from unrut.core.state.rewinding import Mark
from unrut.core.state.run import RunState
from unrut.orchestrator.steering import differences
from unrut.views.dashboard.history import History

_DEEPEST_RUN = 4
_MANY_EVENTS = 10_000
_SECONDS_BETWEEN_LOOKS = 3
"""At most, by a page that is open."""


class Follower:
    """It holds a run's state without the attempts' long texts, which are read when they are asked for."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.journal = folder.read()
        first = self.journal.first()
        self.state = RunState(first, is_only_read=True)
        self.histories: dict[str, History] = {}
        self.cursor = 0
        self.state_name: StateName = "crashed"
        self.waits: list[str] = []
        self.changes: list[tuple[int, str]] = []
        """What the user changed in the live run, each after so many attempts."""
        self._began = first.time

    @property
    def version(self) -> str:
        """It changes whenever anything that the page shows may have."""
        return f"{self._began} {self.cursor} {self.state_name} {len(self.waits)}"

    def catch_up(self) -> None:
        is_live = self.folder.is_live()  # Asked first: a run that ends in between must not look crashed.
        before = self.cursor
        with self.journal.folding():
            for cursor, elapsed, event in self.journal.outline(before):
                self._take(cursor, elapsed, event)
            if self.cursor - before > _MANY_EVENTS:
                gc.freeze()  # Or the first collection would hold up the first view.
        self.state_name = state_name(self.state, live=is_live)
        self.waits = waits(self.state, self.folder.written) if self.state_name == "running" else []

    def history(self, problem: str) -> History:
        """By default the first problem's."""
        if history := self.histories.get(problem) if problem else next(iter(self.histories.values()), None):
            return history
        raise ConfigError(f'There is no problem "{problem}" here.' if problem else "The run has not begun its search.")

    def whole(self, history: History, name: str) -> Attempt:
        """With its long texts."""
        event, followed = self.journal.at(history.finished_at[name]), history.search.by_id[name]
        if not isinstance(event, events.AttemptFinished):
            return followed
        verdict = followed.verdict if name in history.revised else event.attempt.verdict
        return event.attempt.but(verdict=verdict, improved=followed.improved)

    def _take(self, cursor: int, elapsed: float, event: Event) -> None:
        state, self.cursor = self.state, cursor
        if event.kind == "attempt_finished":
            history = self.histories[event.attempt.position.problem]
            history.marks.append(Mark.of(state, history.search))
            state.apply(event, elapsed)
            history.follow(cursor, event)
            return
        if event.kind == "steered" and event.config:
            changed = differences(state.config, event.config).items()
            self.changes += [(state.finished, f"{key} = {new}") for key, (_, new) in changed if new is not None]
        state.apply(event, elapsed)
        if event.kind == "problem_opened":
            self.histories[event.problem] = History(state.searches[event.problem], cursor)
        elif event.kind in ("measured", "decided", "retired", "raced"):
            self.histories[event.problem].follow(cursor, event)
        elif event.kind == "rescored":
            for problem in event.verdicts:
                self.histories[problem].follow(cursor, event)


class Runs:
    """A run, or the runs under a folder, which may come and go."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._followers: dict[str, tuple[int, Follower]] = {}
        self._folders: dict[str, RunFolder] = {}
        self._lock = threading.Lock()
        self._looked = -math.inf

    def read_ahead(self) -> None:
        """A lone run, while the browser is still loading the page."""
        if len(names := self.names()) == 1:
            with suppress(UnrutError), self.following(*names):
                self._looked = -math.inf

    def await_a_last_look(self) -> None:
        """So that a page which shows a run as live learns how it ended, before the server goes."""
        deadline = self._looked + _SECONDS_BETWEEN_LOOKS
        while time.monotonic() < deadline and any(
            it.state_name == "running" and not it.folder.is_live() for _, it in list(self._followers.values())
        ):
            time.sleep(0.05)

    def names(self) -> list[str]:
        found = {"/".join(it.relative_to(self.root).parts) or it.name: RunFolder(it) for it in _runs_under(self.root)}
        self._folders = found
        return list(found)

    @contextmanager
    def following(self, name: str) -> Iterator[Follower]:
        """A run, up to date. Only a name that `names` gives is ever turned into a path."""
        with self._lock:
            folder = self._folders.get(name) or (self._folders[name] if name in self.names() else None)
            try:
                inode = folder.journal.stat().st_ino if folder else None
            except OSError:
                inode = None
            if folder is None or inode is None:
                raise ConfigError(f'There is no run "{name}" here.')
            if self._followers.get(name, (None,))[0] != inode:
                self._followers[name] = inode, Follower(folder)
            follower = self._followers[name][1]
            try:
                follower.catch_up()
            except UnrutError:
                del self._followers[name]
                raise
            self._looked = time.monotonic()
            yield follower


def _runs_under(folder: Path, depth: int = _DEEPEST_RUN) -> Iterator[Path]:
    try:
        if RunFolder(folder).journal.is_file():
            yield folder
        elif depth:
            for child in sorted(it for it in folder.iterdir() if it.is_dir() and not it.name.startswith(".")):
                yield from _runs_under(child, depth - 1)
    except OSError:
        return
