"""A private, read-only view of the file system, where the machine allows one.

Landlock does not cover a file's mode, owner or times, and `multiprocessing` needs a /dev/shm to write to.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from . import processes
from .linux import call

SHARED_MEMORY = Path("/dev/shm")

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS = 0x20000, 0x8000000, 0x10000000
_BIND, _PRIVATE = 0x1000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1


def enter(writable: Path, hidden: Sequence[Path]) -> bool:
    """Enter the view if that is possible, and say whether it was."""
    if not processes.succeeds(lambda: _enter(writable, hidden)):
        return False
    _enter(writable, hidden)
    return True


def clear_shared_memory(before: float) -> None:
    """Remove what was last changed before that time."""
    for path in SHARED_MEMORY.iterdir():
        with suppress(OSError):
            if path.lstat().st_ctime < before:
                path.unlink()


def separate() -> None:
    """Take mounts and shared memory of this process's own, by its privileges or else in a user namespace."""
    try:
        call("unshare", _NEW_MOUNTS | _NEW_IPC)
    except PermissionError:
        separate_as(os.geteuid())


def separate_as(inner_user: int) -> None:
    """Likewise, always in a new user namespace, where this process's user has the given number."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", _NEW_USERS | _NEW_MOUNTS | _NEW_IPC)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{inner_user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _enter(writable: Path, hidden: Sequence[Path]) -> None:
    separate()
    _change(Path("/"), add=_READ_ONLY, flags=_AT_RECURSIVE)
    call("mount", bytes(writable), bytes(writable), None, _BIND, None)
    _change(writable, remove=_READ_ONLY)
    for folder in hidden:
        if folder.is_dir() and not writable.is_relative_to(folder):
            call("mount", b"hidden", bytes(folder), b"tmpfs", _READ_ONLY, None)
    call("mount", b"shm", bytes(SHARED_MEMORY), b"tmpfs", 0, None)
    writable.stat()  # It is out of sight now if it lies in /dev/shm.


def _change(mount: Path, *, add: int = 0, remove: int = 0, flags: int = 0) -> None:
    attributes = struct.pack("QQQQ", add, remove, _PRIVATE, 0)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, bytes(mount), flags, attributes, len(attributes))
