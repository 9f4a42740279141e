"""What confined code may read, the best confinement that this machine has for it, and what that leaves open."""

from __future__ import annotations

import os
import resource
import shlex
import site
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import gpu, landlock, linux, mounts, seccomp

LARGEST_FILE = 2**30

# Named one by one, since /etc holds secrets and containers often keep their application in /usr/src.
_SYSTEM = {
    "/": "bin sbin lib* proc sys nix/store gnu/store",
    "/usr": "bin sbin lib* include share local *-linux-*",
    "/etc": "ld.so.* ld-musl* alternatives localtime timezone os-release passwd group mime.types fonts "
    "nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols "
    "ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/ca-trust ca-certificates crypto-policies "
    "python3* java* perl R matplotlibrc",
}
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Confinement:
    """Creating one confines this process, the server, to the sandbox's folder. `narrow` confines a fork to its own.

    If it has `notices`, no socket connects until they are answered. They must be given away before any other code runs.
    """

    def __init__(self, root: Path, settings: dict[str, Any]) -> None:
        self._network: bool = settings["network"]
        self._landlock = landlock.version()
        self._gpu: bool = settings["gpu"]
        names = _readable_names([*map(Path, settings["read"]), *(gpu.toolkits() if self._gpu else ())])
        devices = [*map(Path, _DEVICES), *(gpu.devices() if self._gpu else ())]
        needed = [*_system(), *devices, mounts.SHARED_MEMORY, *_interpreter()]
        hidden = sparing(needed, map(Path, settings["hidden"]), names)
        self._root, self._home = root, Path(settings["home"])
        self._rules = _rules(names, devices, [*hidden, root])
        self._new_root = not self._landlock and mounts.enter_new_root(root, self._rules, names)
        self.private_mounts = self._new_root or mounts.enter_read_only(root, hidden, spare_processes=self._gpu)
        linux.drop_privileges()
        self.notices: int | None = None
        try:
            kept_within = self._landlock >= landlock.UNIX_SOCKETS
            self.notices = seccomp.restrict(network=self._network, unix_sockets=kept_within, gpu=self._gpu)
            self._seccomp = True
        except OSError:
            self._seccomp = False
        if self._landlock:
            self._rules.append((settings["home"], landlock.READ))
            if self._gpu:
                # CUDA fails unless it can name its threads in /proc/PID/task, and a rule cannot name a future process.
                self._rules.append((str(mounts.PROC), landlock.OVERWRITE))
            own = [(str(root), landlock.EVERYTHING)]
            if self.private_mounts:
                own.append((str(mounts.SHARED_MEMORY), landlock.LIST))
            landlock.restrict([*self._rules, *own], network=self._network)
        _limit(resource.RLIMIT_CORE, 0)
        # Shared memory is a file to the kernel, and so is the heap of some of Java's collectors.
        _limit(resource.RLIMIT_FSIZE, max(LARGEST_FILE, settings["memory"]))

    def narrow(self, scratch: str) -> None:
        """Shut this fork off from the server and from the other forks."""
        if self._landlock:
            landlock.restrict([*self._rules, (scratch, landlock.EVERYTHING)], network=self._network)
        elif self._new_root:
            mounts.narrow(self._root, self._home, Path(scratch))
            linux.drop_privileges()

    @property
    def mechanisms(self) -> list[str]:
        in_use = {
            "process": True,
            "resource limits": True,
            "Landlock": self._landlock,
            "namespaces in place of Landlock": self._new_root,
            "seccomp": self._seccomp,
            "read-only mounts": self.private_mounts,
        }
        return [name for name, used in in_use.items() if used]

    @property
    def gaps(self) -> list[str]:
        abi, mounted = self._landlock, self.private_mounts
        possible = {
            "read your files, the run folder, and the keys that your other processes hold": not (abi or self._new_root),
            "change or delete your files": not abi and not mounted,
            "empty your files": 0 < abi < landlock.TRUNCATION and not mounted,
            "change the modes and times of your files, and use the machine's shared memory": abi and not mounted,
            "change your other processes' settings in /proc, which the GPU needs writable": self._gpu and linux.LINUX,
            "change the kernel's settings in /proc/sys": self._gpu and os.access("/proc/sys/kernel/hostname", os.W_OK),
            "signal or kill your other processes": abi < landlock.SIGNALS,
            "use the network": not self._seccomp and not self._network,
            "leave a detached process running": not linux.LINUX,
        }
        return [f"Generated code can {what}." for what, is_possible in possible.items() if is_possible]


def use_folders(working: str, temporary: str) -> None:
    """Point this process at its folders."""
    os.chdir(working)
    os.environ.update(PWD=working, HOME=temporary, TMPDIR=temporary)
    tempfile.tempdir = None
    tell_java(f"-Djava.io.tmpdir={shlex.quote(temporary)}")  # It ignores TMPDIR.


def tell_java(option: str) -> None:
    """Every JVM that this process starts takes the option, unless its command line says otherwise."""
    os.environ["JAVA_TOOL_OPTIONS"] = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {option}".lstrip()


def _limit(which: int, value: int) -> None:
    with suppress(ValueError):  # The hard limit is lower already.
        resource.setrlimit(which, (value, value))


def _readable_names(granted: Iterable[Path]) -> list[Path]:
    """The system, the interpreter with its packages, and what was granted, by paths that may lead through links."""
    return [*_system(), *_python(), Path(sys.executable), *granted]


def _system() -> list[Path]:
    return [path for folder, globs in _SYSTEM.items() for glob in globs.split() for path in Path(folder).glob(glob)]


def _interpreter() -> list[Path]:
    """Where Python and its packages are installed. An editable project is on its path too, but is not among these."""
    added = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return [*map(Path, (sys.prefix, sys.base_prefix, sys.executable, site.getusersitepackages(), *added))]


def sparing(needed: Iterable[Path], hidden: Iterable[Path], readable: Iterable[Path]) -> list[Path]:
    """All of `hidden` but what is `needed`. An evaluator's folder, for one, may hold the virtual environment."""
    kept, reached = _real(needed), _real(readable)

    def parts(path: Path) -> Iterator[Path]:
        if not any(it.is_relative_to(path) for it in kept):
            yield path
        elif path not in kept:
            with suppress(OSError):
                for entry in path.iterdir():
                    in_reach = any(entry.is_relative_to(it) or it.is_relative_to(entry) for it in reached)
                    if in_reach and not entry.is_symlink():
                        yield from parts(entry)

    return [part for path in sorted(_real(hidden)) for part in parts(path)]


def key_files(python: Iterable[Path]) -> list[Path]:
    """An editable install puts a whole project on the path, and a project's keys are in its .env."""
    return [path for folder in python for path in folder.glob(".env*") if path.is_file()]


def _rules(named: Iterable[Path], devices: Iterable[Path], hidden: Iterable[Path]) -> list[tuple[str, int]]:
    """What is named and the devices, without what is hidden, as Landlock rules."""
    closed = _real([*hidden, *key_files(_python())])
    readable = _real(named)
    outermost = [path for path in readable if readable.isdisjoint(path.parents)]
    return [
        *(rule for path in outermost for rule in _around(path, closed)),
        *((str(path), landlock.DEVICE) for path in devices),
        (str(mounts.SHARED_MEMORY), landlock.USE_BY_NAME),
    ]


def _python() -> list[Path]:
    return [Path(path) for path in (sys.prefix, sys.base_prefix, *sys.path)]


def _real(paths: Iterable[Path]) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths}


def _around(path: Path, closed: set[Path]) -> Iterator[tuple[str, int]]:
    """Landlock can only allow, so a folder with something to hide is allowed entry by entry."""
    if any(path.is_relative_to(secret) for secret in closed):
        return
    if not any(secret.is_relative_to(path) for secret in closed):
        yield str(path), landlock.READ
        return
    with suppress(OSError):
        entries = [entry for entry in path.iterdir() if not entry.is_symlink()]
        yield str(path), landlock.LIST
        for entry in entries:
            yield from _around(entry, closed)
