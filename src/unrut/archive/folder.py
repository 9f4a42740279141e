"""A run's folder: where its files lie, who drives it, and the inbox through which it is steered."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Self

from pydantic import ValidationError

from unrut.archive.journal import Journal
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.events import Command
from unrut.core.machine import network_disk
from unrut.core.state.run import RunState

_WITHOUT_ITS_LOG = (
    "journal.sqlite is here without journal.sqlite-wal. If it was copied alone from a live or crashed run, the latest "
    "attempts and spending may be missing. Copy the run's whole folder to get them."
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def existing(cls, path: str | os.PathLike[str]) -> Self:
        folder = cls(Path(path).absolute())
        if folder.path.name == folder.journal.name and folder.path.is_file():
            return cls(folder.path.parent)
        if not folder.journal.is_file() and not folder.ticket.is_file():
            why = "its run is still starting" if folder.is_live() else f"it holds no {folder.journal.name}"
            raise ConfigError(f"{path} cannot be opened as a run: {why}.")
        return folder

    @classmethod
    def for_output(cls, out: str | Path | None, name: str) -> Self:
        """The folder that the user chose, or else one under ./runs that no other run has taken."""
        if out is not None:
            return cls(Path(out).expanduser().absolute())
        stem = Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}").absolute()
        path, number = stem, 1
        while True:
            try:
                path.mkdir(parents=True)
            except FileExistsError:
                number += 1
                path = stem.with_name(f"{stem.name}-{number}")
            except OSError as error:
                raise ConfigError(f"{path} cannot be made: {error.strerror}. Choose another with --out.") from None
            else:
                return cls(path)

    @property
    def journal(self) -> Path:
        return self.path / "journal.sqlite"

    @property
    def log(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def best(self) -> Path:
        return self.path / "best"

    @property
    def base(self) -> Path:
        """The repository as the run found it, as a git bundle."""
        return self.path / "base.bundle"

    @property
    def plan(self) -> Path:
        return self.path / "intents.yaml"

    @property
    def ticket(self) -> Path:
        """It is there while the run is a job on a cluster, of which this folder is a copy."""
        return self.path / "job.json"

    @property
    def _lock(self) -> Path:
        return self.path / "driver.lock"

    @property
    def _inbox(self) -> Path:
        return self.path / "inbox"

    def read(self) -> Journal:
        if not self.journal.exists():
            raise ConfigError(f"The run in {self.path} has not begun.")
        return Journal.read(self.journal)

    @property
    def written(self) -> datetime:
        """When the journal was last added to. A reader may make an empty -wal file, which does not count."""
        times = [self.journal.stat().st_mtime]
        with suppress(OSError):
            log = Path(f"{self.journal.resolve()}-wal").stat()
            times += [log.st_mtime] * bool(log.st_size)
        return datetime.fromtimestamp(max(times))

    def losses(self, state: RunState) -> list[str]:
        """What a reader must be told of a run that has no driver."""
        if state.ended or not self.journal.exists():
            return []
        with self.read() as journal:
            return [_WITHOUT_ITS_LOG] if journal.lacks_its_log else []

    def warnings(self) -> list[str]:
        """What a driver must say of this place."""
        if kind := network_disk(self.path):
            return [
                f"The run's folder is on a network disk ({kind}). Until the run has ended, open it only on the machine "
                "that drives it: from any other, SQLite may misread or damage the journal."
            ]
        return []

    @contextmanager
    def driving(self, *, new: bool) -> Iterator[None]:
        """Be the run's one driver. The system frees the lock however the process ends."""
        if new and not self._lock.exists():
            for taken in filter(Path.exists, (self.journal, self.best, self.log, self.base, self.plan, self._inbox)):
                raise self._in_use() if taken == self.journal else ConfigError(f"A run would overwrite {taken}.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = self._lock.open("a")
        except OSError as error:
            raise ConfigError(f"{self.path} cannot be a run's folder: {error.strerror}.") from None
        with lock:
            self._take(lock)
            if new and (self.journal.exists() or self.ticket.exists()):
                raise self._in_use()
            try:
                yield
            finally:
                if not (self.journal.exists() or self.ticket.exists()):
                    self._clear_away()

    def is_live(self) -> bool:
        try:
            with self._lock.open() as lock:
                return not _try_lock(lock, fcntl.LOCK_SH)
        except OSError:
            return False

    def post(self, command: Command) -> None:
        """Leave a command for the driver. It is a file, so that the journal keeps its one writer."""
        draft = self._inbox / f"{time.time_ns()}-{command.id}.draft"
        try:
            self._inbox.mkdir(exist_ok=True)
            draft.write_text(command.model_dump_json(), encoding="utf-8")
            draft.rename(draft.with_suffix(".json"))
        except OSError as error:
            raise UnrutError(f"The command cannot be left in {self._inbox}: {error.strerror}.") from None

    def withdraw(self, command: Command) -> None:
        for path in self._inbox.glob(f"*-{command.id}.json"):
            path.unlink(missing_ok=True)

    def drain(self) -> Iterator[Command]:
        """The posted commands, oldest first. Each is removed only after the caller has dealt with it."""
        for path in sorted(self._inbox.glob("*.json")):
            try:
                command = Command.model_validate_json(path.read_bytes())
            except ValidationError:
                path.rename(path.with_suffix(".unreadable"))
            else:
                yield command
                path.unlink(missing_ok=True)

    def _take(self, lock: IO[str]) -> None:
        for _ in range(20):  # A reader that asks `is_live` holds the lock for an instant.
            try:
                if _try_lock(lock, fcntl.LOCK_EX):
                    return
            except OSError as error:
                with suppress(OSError):
                    self._lock.unlink()
                    self.path.rmdir()
                raise ConfigError(
                    f"The disk of {self.path} cannot lock files ({error.strerror}), as some network disks cannot. "
                    "Keep the run's folder on a local disk while it runs, and copy it here afterwards."
                ) from None
            time.sleep(0.01)
        raise ConfigError(
            f"{self.path} is being driven by another run. Follow it with `unrut watch`, "
            "or go on with `unrut resume` once it has stopped."
        )

    def _in_use(self) -> ConfigError:
        return ConfigError(f"{self.path} already holds a run. Go on with `unrut resume`, or choose another --out.")

    def _clear_away(self) -> None:
        """A run that never began leaves nothing behind."""
        with suppress(OSError):
            self.log.unlink(missing_ok=True)
            self.base.unlink(missing_ok=True)
            self._lock.unlink()
            self.path.rmdir()


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
