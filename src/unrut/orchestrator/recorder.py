"""The one way in which a run changes: an event is committed, then folded into the state, then shown."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import structlog

from unrut.archive.journal import Journal
from unrut.core import events
from unrut.core.errors import UnrutError
from unrut.core.events import Event, Noted
from unrut.core.state.run import RunState

Observer = Callable[[Event, RunState], None]


class Recorder:
    def __init__(
        self,
        journal: Journal,
        observers: Sequence[Observer],
        past: RunState | None = None,
        *,
        way_on: str = "go on with `unrut resume`",
    ) -> None:
        """A `past` that was read from this journal becomes its state.

        `way_on` is what the user is told to do after a write has failed.
        """
        self.state = journal.fold(past)
        self._journal = journal
        self._observers = observers
        self._way_on = way_on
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
            raise UnrutError(f"{error} If the disk is full, make room. Then {self._way_on}.") from error
        for event in events:
            self.state.apply(event, elapsed)
            self._show(event)

    def _show(self, event: Event) -> None:
        for observe in self._observers:
            observe(event, self.state)


@contextmanager
def json_log(path: Path) -> Iterator[Observer]:
    """The operator's log: one JSON line per event, without the long texts. Nothing reads state from it."""
    try:
        file = path.open("a", encoding="utf-8")
    except OSError as error:
        raise UnrutError(f"{path} cannot be written: {error.strerror}.") from None
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.JSONRenderer(),
    ]
    log = structlog.wrap_logger(structlog.WriteLogger(file), processors, structlog.make_filtering_bound_logger(0))

    def observe(event: Event, _: RunState) -> None:
        if (fields := _fields(event)) is not None:
            write = log.warning if isinstance(event, events.CallFailed | events.Noted) else log.info
            with suppress(OSError):  # On a full disk it is the journal that has to speak up.
                write(event.kind, **fields)

    try:
        yield observe
    finally:
        with suppress(OSError):
            file.close()


def _fields(event: Event) -> dict[str, Any] | None:
    match event:
        case events.Launched():
            return {"version": event.version, "model": event.config.model.name, **event.isolation.model_dump()}
        case events.Replied(position=position, reply=reply):
            return {"position": position.key, "model": reply.model, **reply.usage.model_dump()}
        case events.CallFailed():
            return {"position": event.position.key, "message": event.message}
        case events.AttemptFinished(attempt=attempt):
            return {"attempt": attempt.id, "status": attempt.verdict.status, "score": attempt.score}
        case events.Measured(reading=reading) if reading:
            return reading.model_dump(exclude={"counts", "by_intent"})
        case events.Decided():
            return event.decision.model_dump()
        case events.Noted() | events.RunEnded() | events.Steered() | events.Planned():
            return event.model_dump(mode="json", exclude={"kind", "config", "position"})
    return None
