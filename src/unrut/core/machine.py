"""What this machine has to offer a process."""

import gc
import math
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from unrut.core.errors import UnrutError

_CGROUP = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")
# By controller, which has no name in version 2 of cgroups: the files with a quota and its period.
_QUOTA_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}
_NETWORK_DISK = re.compile(r"nfs|cifs|smb|lustre|gpfs|beegfs|ceph|gluster|panfs|weka|sshfs|gcsfuse|s3fs")
_OPEN_FILES = 10_240
"""Enough for several large runs in one process, and the most that every macOS grants."""


def refuse_windows() -> None:
    if sys.platform == "win32" or not find_spec("fcntl"):
        raise UnrutError("unrut runs only on Linux and macOS. On Windows, install it in WSL 2 or a Linux container.")


def stopping_signals() -> list[signal.Signals]:
    """A hang-up is one of them, unless `nohup` or the program has given it another meaning."""
    hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL else []
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def raise_open_files(needed: int) -> float:
    """Raise this process's limit on open files well above `needed`, as far as it may. Returns the limit."""
    import resource  # Windows has none, and must get as far as its refusal.

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (math.inf if limit == resource.RLIM_INFINITY else limit for limit in limits)
    for wanted in (min(hard, max(_OPEN_FILES, 2 * needed)), min(hard, needed)):
        if wanted > soft:
            with suppress(OSError, ValueError):  # macOS has a ceiling below the hard limit that it reports.
                resource.setrlimit(resource.RLIMIT_NOFILE, (int(wanted), limits[1]))
                return wanted
    return soft


@contextmanager
def collections_paused() -> Iterator[None]:
    """While many objects are made to stay. The garbage collector would only walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def network_disk(path: Path) -> str | None:
    """The kind of network file system that `path` lies on, if it does."""
    import psutil

    real = path.resolve()
    above = {it.mountpoint: it.fstype for it in psutil.disk_partitions(all=True) if real.is_relative_to(it.mountpoint)}
    kind = above[max(above, key=len)] if above else ""
    return kind if _NETWORK_DISK.search(kind) else None


def cores() -> int:
    """The processors that this process may really use: those of its affinity, within every quota above it."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for controller, names in _QUOTA_FILES.items():
        for folder in _cgroups(controller):
            with suppress(OSError, ValueError):  # A container does not show this cgroup, or its quota is "max".
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                if quota > 0:
                    usable = min(usable, quota // period)
    return max(1, usable)


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of its ancestors."""
    own = PurePosixPath()
    with suppress(OSError, ValueError):
        for _, controllers, path in (line.split(":", 2) for line in _MEMBERSHIPS.read_text().splitlines()):
            if controller in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
    return (_CGROUP / controller / path for path in (own, *own.parents))
