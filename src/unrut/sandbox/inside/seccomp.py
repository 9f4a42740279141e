"""A system call filter for what Landlock leaves open: sockets, key rings, and other processes' limits."""

from __future__ import annotations

import ctypes
import errno
import platform
import socket
import struct

from .linux import call

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_NUMBERS = {  # On each of those, in their order.
    "socket": (41, 198),
    "connect": (42, 203),
    "socketpair": (53, 199),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "prlimit": (302, 261),
    "seccomp": (317, 277),
}
_IO_URING_SETUP = 425
_FIRST_X32_CALL = 0x40000000
_SET_SECCOMP, _MODE_FILTER = 22, 2
_SET_FILTER, _WITH_NOTICES = 1, 8
_CLOSED = errno.ENETUNREACH  # Unlike "Permission denied", it tells which grant is missing.

# Classic BPF, over the kernel's `struct seccomp_data`.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SOCKET_TYPE = 0xF


def restrict(*, network: bool, unix_sockets: bool, gpu: bool) -> int | None:
    """Install the filter, or raise OSError. `unix_sockets` says that something else keeps those within the sandbox.

    If nothing does, this may return a file of notices for `connections` to answer.
    """
    machine = platform.machine()
    if machine not in _ARCHITECTURES or struct.calcsize("P") != 8:
        raise OSError(errno.ENOSYS, f"no filter for {machine}")
    numbers = {name: each[list(_ARCHITECTURES).index(machine)] for name, each in _NUMBERS.items()}
    allow = _step(_RETURN, _ALLOW)
    program = [
        _step(_LOAD, _ARCHITECTURE),
        _step(_IF_EQUAL, _ARCHITECTURES[machine], skip_if_true=1),
        _fail(errno.ENOSYS),
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _FIRST_X32_CALL, skip_if_false=1),
        _fail(errno.ENOSYS),
    ]
    # A ring could open sockets with no system call for the filter to see.
    for number in (_IO_URING_SETUP, numbers["add_key"], numbers["request_key"], numbers["keyctl"]):
        program += _on(number, [_fail(errno.ENOSYS)])
    program += _on(numbers["prlimit"], [*_only_if(_FIRST_ARGUMENT, [0], errno.EPERM), allow])
    if not network:
        is_unix = _only_if(_FIRST_ARGUMENT, [socket.AF_UNIX], _CLOSED)
        # A datagram socket, even one of a pair, can send to any address without connecting.
        connected = _only_if(_SECOND_ARGUMENT, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _CLOSED, _SOCKET_TYPE)
        checks = [] if unix_sockets else connected
        program += _on(numbers["socket"], [*is_unix, *checks, allow]) + _on(numbers["socketpair"], [*checks, allow])
    if network or unix_sockets:
        _install([*program, allow])
        return None
    try:
        return _install_with_notices([*program, *_on(numbers["connect"], [_step(_RETURN, _NOTIFY)]), allow], numbers)
    except OSError:  # The kernel is too old, or an outer sandbox takes the notices.
        # CUDA looks for a daemon's socket, and goes on only if there is none.
        _install([*program, *_on(numbers["connect"], [_fail(errno.ENOENT if gpu else _CLOSED)]), allow])
        return None


def _install_with_notices(program: list[bytes], numbers: dict[str, int]) -> int:
    code = ctypes.create_string_buffer(b"".join(program))
    return call("syscall", numbers["seccomp"], _SET_FILTER, _WITH_NOTICES, _header(code))


def _install(program: list[bytes]) -> None:
    code = ctypes.create_string_buffer(b"".join(program))
    call("prctl", _SET_SECCOMP, _MODE_FILTER, _header(code), 0, 0)


def _header(code: ctypes.Array[ctypes.c_char]) -> bytes:
    return struct.pack("HP", len(code) // 8, ctypes.addressof(code))


def _step(operation: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)


def _fail(code: int) -> bytes:
    return _step(_RETURN, _FAIL | code)


def _on(number: int, steps: list[bytes]) -> list[bytes]:
    return [_step(_IF_EQUAL, number, skip_if_false=len(steps)), *steps]


def _only_if(argument: int, values: list[int], code: int, mask: int = 0xFFFFFFFF) -> list[bytes]:
    """Steps that fail the call unless the argument has one of the values."""
    tests = [_step(_IF_EQUAL, value, skip_if_true=len(values) - at) for at, value in enumerate(values)]
    return [_step(_LOAD, argument), _step(_AND, mask), *tests, _fail(code)]
