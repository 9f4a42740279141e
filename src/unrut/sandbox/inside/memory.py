"""The limit on memory, on Linux. It counts the pages that a call's processes really hold, together.

The kernel's own limits on a process count what it reserves, and sanitisers, the JVM and Bun reserve far more than
they use. A control group needs privileges. So the server looks, the more often the nearer a call is to its limit.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from . import processes

_FASTEST_GROWTH = 10 * 2**30  # Bytes a second.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
_PAUSE_PER_SECOND_OF_LOOKING = 5

# A file in /proc, its lines that count, and the one to use on a kernel that lacks them. Pages of mapped files do not
# count, since the kernel can drop them.
_RESIDENT = ("status", ("RssAnon", "RssShmem", "VmSwap"), "VmRSS")
_PROPORTIONAL = ("smaps_rollup", ("Pss_Anon", "Pss_Shmem", "SwapPss"), "Pss")
_SIZE = re.compile(r"^(\w+):\s+(\d+) kB$", re.MULTILINE)


def volunteer_to_be_killed() -> None:
    """If the machine runs out of memory all the same, the kernel is to end this process's descendants first."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


class MemoryWatch:
    """Create it once the program has loaded. Every fork starts with what that took, so it is not counted."""

    def __init__(self, limit: int) -> None:
        self._most = limit + _size(os.getpid(), *_RESIDENT)
        self._first_pause = _pause(limit)
        self._due: dict[int, float] = {}

    def follow(self, pid: int) -> None:
        self._due[pid] = time.monotonic() + self._first_pause

    def forget(self, pid: int) -> None:
        self._due.pop(pid, None)

    def seconds_to_next_look(self) -> float | None:
        return min(self._due.values()) - time.monotonic() if self._due else None

    def over_the_limit(self) -> list[int]:
        """Look at the calls that are due. Those that it names are followed no more."""
        over = []
        for pid in [pid for pid, due in self._due.items() if due <= time.monotonic()]:
            began = time.process_time()
            room = self._most - self._held_by([pid, *processes.descendants(pid)])
            effort = time.process_time() - began
            self._due[pid] = time.monotonic() + max(_pause(room), effort * _PAUSE_PER_SECOND_OF_LOOKING)
            if room < 0:
                over.append(pid)
                self.forget(pid)
        return over

    def _held_by(self, pids: Sequence[int]) -> int:
        """Resident size is quick to read, but counts again in each fork the pages that they all share."""
        resident = [_size(pid, *_RESIDENT) for pid in pids]
        if sum(resident) <= self._most or max(resident) > self._most:
            return sum(resident)
        # A process that refuses tracing shows only its resident size. One that has ended since shows neither.
        return sum(_size(pid, *_PROPORTIONAL) or _size(pid, *_RESIDENT) for pid in pids)


def _pause(room: int) -> float:
    return min(max(room / _FASTEST_GROWTH, _SHORTEST_PAUSE), _LONGEST_PAUSE)


def _size(pid: int, file: str, parts: Sequence[str], whole: str) -> int:
    """As any of its threads tells it, since the first may have ended."""
    for thread in processes.threads(pid):
        with suppress(OSError):
            sizes = dict(_SIZE.findall((thread / file).read_text(errors="replace")))
            if whole in sizes:
                return 1024 * sum(int(sizes.get(name, 0)) for name in (parts if parts[0] in sizes else [whole]))
    return 0
