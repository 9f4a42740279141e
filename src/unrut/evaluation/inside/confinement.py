"""Puts together the best confinement that this machine has, and says what it leaves open."""

from __future__ import annotations

import os
import resource
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import landlock, linux, mounts, policy, seccomp, view

LARGEST_FILE = 2**30


class Confinement:
    """Creating one confines this process, the server, to the sandbox's folder. `narrow` confines a job to its own."""

    def __init__(self, root: Path, settings: dict[str, Any]) -> None:
        self._network: bool = settings["network"]
        self._memory: int = settings["memory"]
        self._landlock = landlock.version()
        hidden = [Path(path).resolve() for path in settings["hidden"]]
        names = policy.names(map(Path, settings["read"]))
        self._root, self._home = root, Path(settings["home"])
        self._rules = policy.rules(names, [*hidden, root])
        self._view = not self._landlock and view.enter(root, self._rules, names)
        self.private_mounts = self._view or mounts.enter(root, hidden)
        linux.drop_privileges()
        try:
            seccomp.restrict(network=self._network, unix_sockets=self._landlock >= landlock.UNIX_SOCKETS)
            self._seccomp = True
        except OSError:
            self._seccomp = False
        if self._landlock:
            self._rules.append((settings["home"], landlock.READ))
            own = [(str(root), landlock.EVERYTHING)]
            if self.private_mounts:
                own.append((str(mounts.SHARED_MEMORY), landlock.LIST))
            landlock.restrict([*self._rules, *own], network=self._network)
        _limit(resource.RLIMIT_CORE, 0)
        _limit(resource.RLIMIT_FSIZE, LARGEST_FILE)

    def narrow(self, scratch: str) -> None:
        """Shut this fork off from the server and from the other jobs."""
        if linux.LINUX:
            # Unlike a limit on address space, this does not count what libraries reserve and never use.
            pages_loaded = int(Path("/proc/self/statm").read_bytes().split()[5])
            _limit(resource.RLIMIT_DATA, pages_loaded * resource.getpagesize() + self._memory)
        if self._landlock:
            landlock.restrict([*self._rules, (scratch, landlock.EVERYTHING)], network=self._network)
        elif self._view:
            view.narrow(self._root, self._home, Path(scratch))
            linux.drop_privileges()

    @property
    def mechanisms(self) -> list[str]:
        in_use = {
            "process": True,
            "resource limits": True,
            "Landlock": self._landlock,
            "namespaces in place of Landlock": self._view,
            "seccomp": self._seccomp,
            "read-only mounts": self.private_mounts,
        }
        return [name for name, used in in_use.items() if used]

    @property
    def gaps(self) -> list[str]:
        abi, mounted = self._landlock, self.private_mounts
        possible = {
            "read your files, the run folder, and the keys that your other processes hold": not (abi or self._view),
            "change or delete your files": not abi and not mounted,
            "empty your files": 0 < abi < landlock.TRUNCATION and not mounted,
            "change the modes and times of your files, and use the machine's shared memory": abi and not mounted,
            "signal or kill your other processes": abi < landlock.SIGNALS,
            "use the network": not self._seccomp and not self._network,
            "leave a detached process running": not linux.LINUX,
        }
        return [f"Generated code can {what}." for what, is_possible in possible.items() if is_possible]


def settle_in(working: str, temporary: str) -> None:
    """Point this process at its folders."""
    os.chdir(working)
    os.environ.update(PWD=working, HOME=temporary, TMPDIR=temporary)
    tempfile.tempdir = None


def _limit(which: int, value: int) -> None:
    with suppress(ValueError):  # The hard limit is lower already.
        resource.setrlimit(which, (value, value))
