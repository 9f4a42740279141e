"""Unix sockets within one call, on a kernel whose Landlock cannot keep them there. `multiprocessing` needs them.

The system call filter holds up every `connect`, and the supervisor is told. It never lets the call go on, since
another thread could change the address after it was checked. It connects by itself, and swaps the caller's socket for
the connected one. That takes Linux 5.9.
"""

from __future__ import annotations

import errno
import fcntl
import os
import select
import socket
import struct
from contextlib import suppress
from pathlib import Path

from . import processes

_RECEIVE, _ANSWER, _SWAP_FILE = 0xC0502100, 0xC0182101, 0x40182103
_NOTICE = struct.Struct("QI20x3Q24x")  # Its id, the thread that calls, and the three arguments.
_AT_THIS_NUMBER = 1
_LONGEST_ADDRESS = 110
_SECONDS_TO_CONNECT = 5  # It waits only while the listener's queue is full.


def answer_one(notices: int, root: Path, server: int) -> None:
    """Make or refuse a connection that one of the `server`'s processes is waiting for."""
    waiting = select.poll()
    waiting.register(notices, select.POLLIN)
    if not any(events & select.POLLIN for _, events in waiting.poll(0)):
        return
    with suppress(FileNotFoundError, InterruptedError):  # The caller has ended, or was interrupted.
        notice, caller, file, address, length = _NOTICE.unpack(fcntl.ioctl(notices, _RECEIVE, bytes(_NOTICE.size)))
        code = 0
        try:
            with _connect(_path(caller, address, length), root) as connection:
                listener = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
                if caller != server and _call_of(listener, server) != _call_of(caller, server):
                    raise PermissionError
                _swap(notices, notice, caller, file, connection)
        except (FileNotFoundError, ConnectionRefusedError, BlockingIOError) as error:
            code = error.errno or 0
        except (OSError, ValueError, OverflowError, struct.error):
            code = errno.ENETUNREACH
        fcntl.ioctl(notices, _ANSWER, struct.pack("QqiI", notice, 0, -code, 0))


def _path(caller: int, address: int, length: int) -> Path:
    with Path(f"/proc/{caller}/mem").open("rb", buffering=0) as memory:
        name = os.pread(memory.fileno(), min(length, _LONGEST_ADDRESS), address)[2:].partition(b"\0")[0]
    if not name:  # An abstract address, which lies in no folder.
        raise PermissionError
    return Path(f"/proc/{caller}/cwd").readlink() / os.fsdecode(name)


def _connect(path: Path, root: Path) -> socket.socket:
    handle = os.open(path, os.O_PATH)  # What is checked is then what is reached, whatever becomes of the path.
    connection = socket.socket(socket.AF_UNIX)
    try:
        held = Path(f"/proc/self/fd/{handle}")
        if not held.readlink().is_relative_to(root):
            raise PermissionError
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _SECONDS_TO_CONNECT, 0))
        connection.connect(str(held))
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 0))
        return connection
    except OSError:
        connection.close()
        raise
    finally:
        os.close(handle)


def _call_of(pid: int, server: int) -> int:
    """The server's child beneath which a process runs."""
    while (parent := processes.parent_of(pid)) != server:
        if not parent:
            raise PermissionError
        pid = parent
    return pid


def _swap(notices: int, notice: int, caller: int, file: int, connection: socket.socket) -> None:
    flags = int(Path(f"/proc/{caller}/fdinfo/{file}").read_text().partition("flags:")[2].split()[0], 8)
    connection.setblocking(not flags & os.O_NONBLOCK)
    request = struct.pack("Q4I", notice, _AT_THIS_NUMBER, connection.fileno(), file, flags & os.O_CLOEXEC)
    fcntl.ioctl(notices, _SWAP_FILE, request)
