"""Forking children, hearing of their end, and leaving none of them alive."""

from __future__ import annotations

import os
import signal
import traceback
from collections.abc import Callable, Set
from contextlib import suppress
from pathlib import Path

_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()  # Not every kernel is built with that list.


def fork(body: Callable[[], object]) -> int:
    """Run `body` in a child, which never returns into the parent's code."""
    pid = os.fork()
    if pid:
        return pid
    try:
        body()
        os._exit(0)
    except BaseException:  # noqa: BLE001 - the edge of a process
        traceback.print_exc()
    finally:
        os._exit(1)


def succeeds(step: Callable[[], object]) -> bool:
    """Try a step in a child. Some systems allow its first part and refuse the next, and there is no way back."""
    child = os.fork()
    if child == 0:
        try:
            step()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


class ChildEnded:
    """A file that becomes readable when a child ends."""

    def __init__(self) -> None:
        self._read_end, self._write_end = os.pipe()
        os.set_blocking(self._write_end, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._write_end, warn_on_full_buffer=False)

    def fileno(self) -> int:
        return self._read_end

    def clear(self) -> None:
        os.read(self._read_end, 4096)

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.close(self._read_end)
        os.close(self._write_end)


def exit_code(pid: int) -> int | None:
    """Collect a child that has ended. A negative code is a signal."""
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def kill(pid: int) -> None:
    """Kill a child and the process group that it leads."""
    kill_group(pid)
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def kill_children(spare: Set[int] = frozenset()) -> None:
    """Kill all other children. A process that adopts orphans then inherits theirs, and so on until none is left."""
    while others := children() - spare:
        for pid in others:
            kill(pid)
        for pid in others:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def children() -> set[int]:
    """This process's children, as far as /proc tells."""
    me = os.getpid()
    return _children(me, [Path(f"/proc/{me}/task/{me}")])


def descendants(pid: int) -> set[int]:
    found: set[int] = set()
    waiting = [pid]
    while waiting:
        parent = waiting.pop()
        new = _children(parent, threads(parent)) - found
        found |= new
        waiting += new
    return found


def threads(pid: int) -> list[Path]:
    try:
        return list(Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return []


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])


def _children(pid: int, of_threads: list[Path]) -> set[int]:
    found: set[int] = set()
    if _LISTS_CHILDREN:
        for thread in of_threads:
            with suppress(OSError):
                found.update(map(int, (thread / "children").read_bytes().split()))
        return found
    for other in (int(it.name) for it in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if parent_of(other) == pid:
                found.add(other)
    return found
