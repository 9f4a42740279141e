"""Landlock: which files a process may touch, and which processes it may reach.

Under any version, a confined process cannot trace one outside, nor read its memory or its environment.
"""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterable

from .linux import call

# The first version of the kernel's interface that can confine each thing.
TRUNCATION, SIGNALS, UNIX_SOCKETS = 3, 6, 9

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in range(6))
_MAKE_REG, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 8, 1 << 14, 1 << 15, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX
_RIGHTS_SINCE = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

LIST = _READ_DIR
READ = _EXECUTE | _READ_FILE | _READ_DIR
USE_BY_NAME = _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_REG | _REMOVE_FILE
DEVICE = _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
OVERWRITE = _WRITE_FILE | _TRUNCATE
EVERYTHING = -1


def version() -> int:
    """The version of the kernel's interface, or 0 if there is none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict(rules: Iterable[tuple[str, int]], *, network: bool) -> None:
    """Deny this process and its descendants all but the given rights beneath the given paths."""
    abi = version()
    handled = (1 << max(count for since, count in _RIGHTS_SINCE.items() if since <= abi)) - 1
    scopes = _SCOPE_SIGNALS | _SCOPE_ABSTRACT_SOCKETS if abi >= SIGNALS else 0
    if network:
        handled &= ~_RESOLVE_UNIX
        scopes &= ~_SCOPE_ABSTRACT_SOCKETS
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in rules:
        _allow(ruleset, path, rights & handled)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except OSError:
        return  # What cannot be reached needs no rule.
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FOR_FILES
    call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
    os.close(target)
