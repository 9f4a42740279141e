"""What confined code may read, as Landlock rules."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from . import landlock
from .mounts import SHARED_MEMORY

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


def names(granted: Iterable[Path]) -> list[Path]:
    """The system, the interpreter with its packages, and what was granted, by paths that may lead through links."""
    system = [path for folder, globs in _SYSTEM.items() for glob in globs.split() for path in Path(folder).glob(glob)]
    return [*system, *_python(), Path(sys.executable), *granted]


def key_files(python: Iterable[Path]) -> list[Path]:
    """An editable install puts a whole project on the path, and a project's keys are in its .env."""
    return [path for folder in python for path in folder.glob(".env*") if path.is_file()]


def rules(named: Iterable[Path], hidden: Iterable[Path]) -> list[tuple[str, int]]:
    """What is named and the usual devices, without what is hidden."""
    closed = _real([*hidden, *key_files(_python())])
    readable = _real(named)
    outermost = [path for path in readable if readable.isdisjoint(path.parents)]
    gpus = map(str, Path("/dev").glob("nvidia*")) if os.environ.get("CUDA_VISIBLE_DEVICES") else ()
    return [
        *(rule for path in outermost for rule in _around(path, closed)),
        *((path, landlock.USE_BY_NAME) for path in (*_DEVICES, *gpus, str(SHARED_MEMORY))),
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
