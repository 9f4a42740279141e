"""The one way in which a run changes: an event is committed, then folded into the state, then shown."""

import time
from collections.abc import Callable, Sequence

from unrut.archive.journal import Journal
from unrut.core.errors import UnrutError
from unrut.core.events import Event, Noted
from unrut.core.state import RunState

Observer = Callable[[Event, RunState], None]


class Recorder:
    def __init__(self, journal: Journal, observers: Sequence[Observer]) -> None:
        self.state = journal.fold()
        self._journal = journal
        self._observers = observers
        self._zero = time.monotonic() - self.state.elapsed
        self._show(self.state.started)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._zero

    def record(self, *events: Event) -> None:
        """Commit all of `events` or none. A note that has been made before is left out."""
        events = tuple(it for it in events if not (isinstance(it, Noted) and it.message in self.state.notes))
        if not events:
            return
        elapsed = self.elapsed
        try:
            self._journal.append(events, elapsed=elapsed)
        except UnrutError as error:
            raise UnrutError(f"{error} If the disk is full, make room. Then go on with `unrut resume`.") from error
        for event in events:
            self.state.apply(event, elapsed)
            self._show(event)

    def _show(self, event: Event) -> None:
        for observe in self._observers:
            observe(event, self.state)
