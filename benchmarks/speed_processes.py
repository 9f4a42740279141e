"""A command's tree of processes: its CPU and memory by kind of process, and its end."""

import ctypes
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

KindOf = Callable[[str], str]
"""From the command line of any process but the first, which is the driver."""

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_TIDY_UP = 5


class Tree:
    def __init__(self, root: psutil.Popen, kind_of: KindOf, started: float, others: set[psutil.Process]) -> None:
        self.root, self.started = root, started
        self._kind_of, self._others = kind_of, others

    def cpu_seconds(self) -> dict[str, float]:
        return self._by_kind(cpu_seconds)

    def megabytes(self) -> dict[str, float]:
        """PSS, which counts a shared page once in all. Reading it walks the page tables, so read it rarely."""
        return self._by_kind(lambda process: process.memory_full_info().pss / 1e6)

    def end(self, grace: float) -> None:
        """Ask the driver to stop, and after `grace` seconds kill whatever is left of the tree."""
        try:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                self.root.terminate()
                self.root.wait(grace)
                psutil.wait_procs(self._members(), timeout=_SECONDS_TO_TIDY_UP)
        finally:
            left = self._members()
            for process in left:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(left, timeout=_SECONDS_TO_TIDY_UP)

    def _members(self) -> set[psutil.Process]:
        return descendants() - self._others

    def _by_kind(self, measure: Callable[[psutil.Process], float]) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for process in self._members():
            # An evaluation may end, or lock itself up, while it is being read.
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                kind = "driver" if process.pid == self.root.pid else self._kind_of(" ".join(process.cmdline()))
                totals[kind] += measure(process)
        return dict(totals)


def adopt_orphans() -> None:
    """Keep every descendant beneath this process. The sandbox detaches itself, and would otherwise go uncounted."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "This process cannot adopt orphans.")


def descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def cpu_seconds(process: psutil.Process) -> float:
    """With that of the children that it has reaped, which is where a finished evaluation's time is."""
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


@contextmanager
def running(
    command: Sequence[str | Path], environment: Mapping[str, str], output: Path, kind_of: KindOf, grace: float
) -> Iterator[Tree]:
    """One at a time: every process that appears beneath this one meanwhile is taken to be the command's."""
    adopt_orphans()
    others = descendants()
    with output.open("ab") as file:
        started = time.monotonic()
        root = psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    tree = Tree(root, kind_of, started, others)
    try:
        yield tree
    finally:
        tree.end(grace)
