"""The journal: one SQLite file of append-only events and content-addressed texts. It is a run's only state."""

import base64
import hashlib
import json
import math
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

from packaging.version import Version
from pydantic import TypeAdapter, ValidationError

from unrut.core.errors import UnrutError
from unrut.core.events import Evaluated, Event, Observed, Prompted, Replied, RunStarted
from unrut.core.machine import collections_paused
from unrut.core.records import Position
from unrut.core.state.run import RunState

FORMAT = 3
"""Each format has more kinds of event than the one before. From format 2 on, a long text may be kept in pieces."""
_ROWS_AT_ONCE = 500
_SECONDS_BETWEEN_CHECKPOINTS = 5
"""Until a checkpoint, a commit is only in the -wal file, and is lost to a power cut or to a copy without that file."""
_APPLICATION = int.from_bytes(b"unrt")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE events (
    cursor INTEGER PRIMARY KEY,
    elapsed REAL NOT NULL,
    kind TEXT NOT NULL,
    position TEXT,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX once ON events (position, kind) WHERE position IS NOT NULL;
CREATE TABLE blobs (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
"""


class Entry(NamedTuple):
    cursor: int
    elapsed: float
    event: Event


class Rows(NamedTuple):
    """Rows as they are stored, in a form fit for JSON, by which a journal is copied piece by piece."""

    events: list[Any]
    blobs: list[Any]
    cursors: tuple[int, int]


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def _parse(body: str, blobs: object) -> Event:
    """A later release may store settings and fields that this one does not know."""
    return _adapter().validate_json(body, context=blobs, extra="ignore")


def _key_of(event: Event) -> str | None:
    """Of what is paid for only once. A greeting is no step of an attempt, which may need any number of them."""
    if isinstance(event, Prompted | Replied | Observed | Evaluated) and event.position.role != "greeting":
        return event.position.key
    return None


def _is_newer(release: str) -> bool:
    return Version(release) > Version(version("unrut"))


class _Blobs:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.get = lru_cache(maxsize=1024)(self._get)

    def put(self, text: str) -> str:
        content = text.encode()
        digest = hashlib.sha256(content).hexdigest()
        if not self._connection.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
            self._connection.execute("INSERT INTO blobs VALUES (?, ?)", (digest, zlib.compress(content, 1)))
        return digest

    def _get(self, digest: str) -> str:
        row = self._connection.execute("SELECT content FROM blobs WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            raise ValueError("a text is missing")
        return zlib.decompress(row[0]).decode()


class _NoBlobs:
    @staticmethod
    def get(digest: str) -> str:
        return ""


class Journal:
    """Open it with `read` or, as the run's one driver, with `create` or `write`."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        self._writable = writable
        self._checkpointed = -math.inf
        with self._explained("opened"):
            uri = f"{path.absolute().as_uri()}?mode={'rwc' if writable else 'ro'}"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self._blobs = _Blobs(self._connection)

    @classmethod
    def create(cls, path: Path, started: RunStarted) -> Self:
        return cls._created(path, lambda journal: journal.append([started], elapsed=0))

    @classmethod
    def copy(cls, path: Path, rows: Rows) -> Self:
        """The copy of another journal, new or not, with `rows` added."""
        if not path.exists():
            return cls._created(path, lambda journal: journal.add_rows(rows))
        journal = cls.write(path)
        journal.add_rows(rows)
        return journal

    @classmethod
    def _created(cls, path: Path, begin: Callable[["Journal"], None]) -> Self:
        """The file appears whole or not at all, so that a journal always has its first event."""
        draft = path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with cls(draft, writable=True) as journal, journal._explained("written"):
            journal._connection.executescript(_SCHEMA)
            begin(journal)
        draft.rename(path)
        return cls.write(path)

    @classmethod
    def write(cls, path: Path) -> Self:
        journal = cls(path, writable=True)
        with journal._explained("written"):
            # A commit survives the death of the process at once, and a power cut from the next checkpoint on.
            journal._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            journal._connection.execute(f"PRAGMA user_version = {FORMAT}")
        return journal

    @classmethod
    def read(cls, path: Path) -> Self:
        journal = cls(path, writable=False)
        try:
            journal._check_format()
        except UnrutError:
            journal.close()
            raise
        return journal

    @property
    def cursor(self) -> int:
        """That of the latest event."""
        with self._explained("read"):
            return int(self._connection.execute("SELECT coalesce(max(cursor), 0) FROM events").fetchone()[0])

    @property
    def lacks_its_log(self) -> bool:
        """Whether this file was taken from under a writer, without the -wal file that held its latest commits."""
        with self._explained("read"):
            (mode,) = self._connection.execute("PRAGMA journal_mode").fetchone()
        log = Path(f"{self.path.resolve()}-wal")  # To open the journal makes an empty one.
        return mode == "wal" and not (log.exists() and log.stat().st_size)

    def append(self, events: Sequence[Event], *, elapsed: float) -> None:
        """Record all of `events` or none."""
        with self._explained("written"), self._connection:
            for event in events:
                self._connection.execute(
                    "INSERT INTO events (elapsed, kind, position, body) VALUES (?, ?, ?, ?)",
                    (elapsed, event.kind, _key_of(event), event.model_dump_json(context=self._blobs)),
                )
        self._checkpoint_if_due()

    def since(self, cursor: int = 0, *, prompts: bool = False) -> Iterator[Entry]:
        """The events after `cursor`. Prompts are most of a journal and no part of its state, so they are optional."""
        query = (
            "SELECT cursor, elapsed, body FROM events WHERE cursor > ? AND (? OR kind != 'prompted') ORDER BY cursor"
        )
        with self._explained("read"):
            for number, elapsed, body in self._connection.execute(query, (cursor, prompts)):
                yield Entry(number, elapsed, _parse(body, self._blobs))

    def outline(self, cursor: int) -> Iterator[Entry]:
        """As `since`, but quicker: without the free evaluations, and with the attempts' long texts empty."""
        query = (
            "SELECT cursor, elapsed, body, kind IN ('replied', 'observed', 'attempt_finished') FROM events "
            "WHERE cursor > ? AND kind != 'prompted' "
            "AND (kind != 'evaluated' OR json_extract(body, '$.verdict.usage') IS NOT NULL) ORDER BY cursor"
        )
        return self._entries(query, cursor)

    def at(self, cursor: int) -> Event:
        return next(self._select("cursor = ?", cursor))

    def steps_of(self, attempt: Position) -> Iterator[Event]:
        """Its prompts, replies, observations and verdicts, in order."""
        start = f"{attempt.problem}/{attempt.epoch}/{attempt.attempt_id}"
        return self._select("position > ? AND position < ?", f"{start}/", f"{start}0")  # "0" comes right after "/".

    def first(self) -> RunStarted:
        event = next(self._select("cursor = 1"), None)
        if not isinstance(event, RunStarted):
            raise UnrutError(f"{self.path} is damaged: its first event is missing.")
        return event

    def fold(self, state: RunState | None = None) -> RunState:
        """The run's state. One that an earlier call gave is brought up to date."""
        state = state or RunState(self.first())
        query = (
            "SELECT cursor, elapsed, body, kind IN ('replied', 'observed') FROM events "
            "WHERE cursor > ? AND kind != 'prompted' ORDER BY cursor"
        )
        with self.folding():
            for cursor, elapsed, event in self._entries(query, state.folded):
                state.apply(event, elapsed)
                state.folded = cursor
        # Of all the replies and observations, only those of unfinished work are needed with their texts.
        for recorded in state.recorded.values():
            for key in recorded:
                for event in self._select("position = ? AND kind IN ('replied', 'observed')", key):
                    assert isinstance(event, Replied | Observed)
                    recorded[key] = event.reply if isinstance(event, Replied) else event.observation
        return state

    @contextmanager
    def folding(self) -> Iterator[None]:
        try:
            with collections_paused():
                yield
        except KeyError as error:
            raise UnrutError(f"{self.path} is damaged: the events of {error} are missing.") from None

    def last_launch(self) -> dict[str, Any]:
        """How the latest driver began, as it is stored, with whatever this release does not know."""
        query = "SELECT body FROM events WHERE kind IN ('run_started', 'resumed') ORDER BY cursor DESC LIMIT 1"
        launch: dict[str, Any] = json.loads(self._connection.execute(query).fetchone()[0])
        return launch

    def refuse_if_newer(self) -> None:
        if _is_newer(release := self.last_launch()["version"]):
            raise UnrutError(f"{self.path} is from unrut {release}, which is newer than this one. Upgrade unrut.")

    @property
    def last_rows(self) -> tuple[int, int]:
        """The cursors from which a copy goes on: those of its last event and its last text."""
        with self._explained("read"):
            return self.cursor, self._connection.execute("SELECT coalesce(max(rowid), 0) FROM blobs").fetchone()[0]

    def rows_after(self, event: int, blob: int) -> Rows:
        """The next rows. Events end with a commit, and come only with or after all the texts that they refer to."""
        with self._explained("read"):
            # The events of one commit share their `elapsed`.
            events = self._connection.execute(
                "SELECT * FROM events WHERE cursor > ?1 AND cursor < coalesce("
                "(SELECT cursor FROM events WHERE cursor > ?2 "
                "AND elapsed != (SELECT elapsed FROM events WHERE cursor = ?2) ORDER BY cursor LIMIT 1), "
                "(SELECT max(cursor) + 1 FROM events)) ORDER BY cursor",
                (event, event + _ROWS_AT_ONCE),
            ).fetchall()
            query = "SELECT rowid, digest, content FROM blobs WHERE rowid > ? ORDER BY rowid LIMIT ?"
            stored = self._connection.execute(query, (blob, _ROWS_AT_ONCE)).fetchall()
        blobs = [(number, digest, base64.b64encode(content).decode()) for number, digest, content in stored]
        events = [] if len(blobs) == _ROWS_AT_ONCE else events
        return Rows(events, blobs, (events[-1][0] if events else event, blobs[-1][0] if blobs else blob))

    def add_rows(self, rows: Rows) -> None:
        blobs = [(number, digest, base64.b64decode(content)) for number, digest, content in rows.blobs]
        with self._explained("written"), self._connection:
            self._connection.executemany("INSERT INTO blobs (rowid, digest, content) VALUES (?, ?, ?)", blobs)
            self._connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows.events)
        self._checkpoint_if_due()

    def serialised(self) -> bytes:
        with self._explained("read"):
            return self._connection.serialize()

    def close(self) -> None:
        if self._writable:
            # This leaves one file that opens anywhere, even read-only. With a reader attached, as the dashboard is,
            # only the checkpoint can be made. The -wal file then stays, but holds nothing more than the main one.
            with suppress(sqlite3.OperationalError):
                self._connection.executescript("PRAGMA busy_timeout = 1000; PRAGMA wal_checkpoint(FULL);")
                self._connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _checkpoint_if_due(self) -> None:
        if time.monotonic() - self._checkpointed >= _SECONDS_BETWEEN_CHECKPOINTS:
            with suppress(sqlite3.OperationalError):  # The commit stands. On a full disk the next one speaks up.
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            self._checkpointed = time.monotonic()

    def _entries(self, query: str, cursor: int) -> Iterator[Entry]:
        """The query's last column says whether an event's long texts are left empty."""
        with self._explained("read"):
            for number, elapsed, body, is_bulky in self._connection.execute(query, (cursor,)):
                yield Entry(number, elapsed, _parse(body, _NoBlobs if is_bulky else self._blobs))

    def _select(self, condition: str, *values: object) -> Iterator[Event]:
        with self._explained("read"):
            rows = self._connection.execute(f"SELECT body FROM events WHERE {condition} ORDER BY +cursor", values)
            return iter([_parse(body, self._blobs) for (body,) in rows])

    def _check_format(self) -> None:
        with self._explained("read"):
            (application,) = self._connection.execute("PRAGMA application_id").fetchone()
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION:
            raise UnrutError(f"{self.path} is not a journal of unrut's.")
        if version > FORMAT:
            raise UnrutError(f"{self.path} has format {version}, and this unrut reads up to {FORMAT}. Upgrade unrut.")

    def _blame_a_newer_release(self, error: ValidationError) -> None:
        """Damage does not make a well-formed word, such as a new kind of event or a setting's new value."""
        with suppress(ValueError, KeyError, TypeError):
            self.refuse_if_newer()
        for problem in error.errors():
            if problem["type"] in ("union_tag_invalid", "literal_error") or "config" in problem["loc"]:
                what = ".".join(map(str, problem["loc"][1:])) or "a kind of event"
                raise UnrutError(f"{self.path} seems to be from a newer unrut, by {what}. Upgrade unrut.")

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UnrutError(f"{self.path} cannot be {verb}: {error}. What it holds is unchanged.") from error
        except (sqlite3.DatabaseError, zlib.error, ValueError) as error:
            if self._writable:
                raise
            if isinstance(error, ValidationError):
                self._blame_a_newer_release(error)
            raise UnrutError(f"{self.path} is damaged: {str(error).splitlines()[0]}. It is left as it is.") from error
