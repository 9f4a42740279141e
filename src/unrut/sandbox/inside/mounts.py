"""A private view of the file system: read-only beside Landlock, or a new root folder where the kernel has none."""

from __future__ import annotations

import errno
import os
import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from . import landlock, processes
from .linux import call

SHARED_MEMORY = Path("/dev/shm")
PROC = Path("/proc")

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS = 0x20000, 0x8000000, 0x10000000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_LOCKED = 0x2 | 0x4 | 0x8  # nosuid, nodev and noexec, which a remount must repeat
_DETACH = 2
_NOBODY = 65534
_STREAMS = {"fd": "", "stdin": "0", "stdout": "1", "stderr": "2"}


def enter_read_only(writable: Path, hidden: Sequence[Path], *, spare_processes: bool) -> bool:
    """Make the file system read-only if that is possible, and say whether it was.

    Landlock does not cover a file's mode, owner or times, and `multiprocessing` needs a /dev/shm to write to.
    `spare_processes` leaves the processes' own folders in /proc writable.
    """
    if not processes.succeeds(lambda: _read_only(writable, hidden, spare_processes)):
        return False
    _read_only(writable, hidden, spare_processes)
    return True


def clear_shared_memory(before: float) -> None:
    """Remove what was last changed before that time."""
    for path in SHARED_MEMORY.iterdir():
        with suppress(OSError):
            if path.lstat().st_ctime < before:
                path.unlink()


def _separate() -> None:
    """Take mounts and shared memory of this process's own, by its privileges or else in a user namespace."""
    try:
        call("unshare", _NEW_MOUNTS | _NEW_IPC)
    except PermissionError:
        _separate_as(os.geteuid())


def _separate_as(inner_user: int) -> None:
    """Likewise, always in a new user namespace, where this process's user has the given number."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", _NEW_USERS | _NEW_MOUNTS | _NEW_IPC)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{inner_user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _read_only(writable: Path, hidden: Sequence[Path], spare_processes: bool) -> None:
    _separate()
    _change(Path("/"), add=_READ_ONLY, flags=_AT_RECURSIVE)
    call("mount", bytes(writable), bytes(writable), None, _BIND, None)
    _change(writable, remove=_READ_ONLY)
    if spare_processes:
        _mount_kernel_settings_apart()
        _change(PROC, remove=_READ_ONLY)
    for folder in hidden:
        if folder.is_dir() and not writable.is_relative_to(folder):
            call("mount", b"hidden", bytes(folder), b"tmpfs", _READ_ONLY, None)
    call("mount", b"shm", bytes(SHARED_MEMORY), b"tmpfs", 0, None)
    writable.stat()  # It is out of sight now if it lies in /dev/shm.


def _change(mount: Path, *, add: int = 0, remove: int = 0, flags: int = 0) -> None:
    attributes = struct.pack("QQQQ", add, remove, _PRIVATE, 0)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, bytes(mount), flags, attributes, len(attributes))


def enter_new_root(root: Path, rules: Sequence[tuple[str, int]], names: Sequence[Path]) -> bool:
    """Enter a root folder that holds only what `rules` allow if that is possible, and say whether it was.

    It stands in for Landlock, and so keeps to the system calls of older kernels. It comes with a user namespace, from
    which no process outside can be traced, nor its memory or environment be read. `names` may lead to what `rules`
    allow by links.
    """

    def try_it() -> None:
        _new_root(root, rules, names)
        narrow(root, root / "home", root / "view")

    if not processes.succeeds(try_it):
        return False
    _new_root(root, rules, names)
    return True


def narrow(root: Path, home: Path, scratch: Path) -> None:
    """Of the sandbox's folder, keep only `home` to read and `scratch` to write in. Drop privileges after this."""
    _enter_user_namespace()
    kept = {folder: os.open(folder, os.O_PATH) for folder in (home, scratch)}
    _mount_empty(root)
    for folder, handle in kept.items():
        _bind(PROC / "self/fd" / str(handle), folder)
        os.close(handle)
    _protect(home)
    _protect(root)


def _new_root(root: Path, rules: Sequence[tuple[str, int]], names: Sequence[Path]) -> None:
    _separate()
    call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    stage = root / "view"
    stage.mkdir(exist_ok=True)
    _mount_empty(stage)
    _fill(stage, rules, names)
    _bind(root, _on(stage, root), flags=0)
    os.chdir(stage)
    call("pivot_root", b".", b".")
    call("umount2", b".", _DETACH)
    os.chdir("/")
    _mount_kernel_settings_apart()  # The rest of /proc stays writable, for forks to set up their namespaces.
    for mount in _mount_points() - {root, SHARED_MEMORY, PROC}:
        _protect(mount)
    _enter_user_namespace()


def _mount_kernel_settings_apart() -> None:
    """So that they can be read-only in a writable /proc, where root could otherwise change them."""
    for entry in PROC.iterdir():
        if not (entry.name.isdigit() or entry.is_symlink()):
            _bind(entry, entry)


def _fill(stage: Path, rules: Sequence[tuple[str, int]], names: Sequence[Path]) -> None:
    # Links come first, while all that can be written to is the stage's own.
    listed = [Path(path) for path, rights in rules if rights == landlock.LIST]
    for folder in [*listed, SHARED_MEMORY]:
        _on(stage, folder).mkdir(parents=True, exist_ok=True)
    for name, number in _STREAMS.items():
        (stage / "dev" / name).symlink_to(PROC / "self/fd" / number)
    _copy_links(stage, [*names, *(entry for folder in listed for entry in folder.iterdir())])
    for path in (Path(path) for path, rights in rules if rights != landlock.LIST):
        if os.access(path, os.F_OK):
            _bind(path, _on(stage, path))
    _mount_empty(_on(stage, SHARED_MEMORY))


def _copy_links(stage: Path, paths: Iterable[Path]) -> None:
    """Copy every link on the way to each path."""
    for step in {step for path in paths for step in (path, *path.parents)}:
        if os.path.islink(step):  # noqa: PTH114 - never raises
            folder = Path(os.path.realpath(step.parent))
            copy = _on(stage, folder / step.name)
            if not copy.is_symlink():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.symlink_to(step.readlink())
                _copy_links(stage, [folder / step.readlink()])


def _enter_user_namespace() -> None:
    """Only with privileges can a process be root in a new namespace, so root goes by another number."""
    _separate_as(os.geteuid() or _NOBODY)


def _mount_points() -> set[Path]:
    escaped = (line.split()[4] for line in (PROC / "self/mountinfo").read_bytes().splitlines())
    return {Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda it: bytes([int(it[1], 8)]), path))) for path in escaped}


def _on(stage: Path, path: Path) -> Path:
    return stage / path.relative_to("/")


def _mount_empty(folder: Path) -> None:
    call("mount", b"empty", bytes(folder), b"tmpfs", 0, None)


def _bind(source: Path, target: Path, flags: int = _RECURSIVE) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        (target.mkdir if source.is_dir() else target.touch)()
    call("mount", bytes(source), bytes(target), None, _BIND | flags, None)


def _protect(mount: Path) -> None:
    try:
        locked = os.statvfs(mount).f_flag & _LOCKED
        call("mount", None, bytes(mount), None, _REMOUNT | _BIND | _READ_ONLY | locked, None)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.EINVAL):  # It is covered, or out of reach.
            raise
