"""The process that keeps a server running while the host lives, and then removes every trace of it."""

from __future__ import annotations

import json
import os
import select
import signal
import socket
import sys
from pathlib import Path
from typing import Any

from . import folders, linux, processes, server

_LIFELINE = 0  # The host's end of our standard input closes when it dies, however that happens.
_GRACE = 1.0


def main() -> None:
    manner, root, control = sys.argv[1], Path(sys.argv[2]), socket.socket(fileno=int(sys.argv[3]))
    control.set_inheritable(False)
    # Ray kills a worker's children when it exits, and this process has work to do after that.
    # But a container ends with its first process.
    if manner == "detach" and os.fork():
        os._exit(0)
    linux.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with os.fdopen(os.dup(_LIFELINE), "rb") as lifeline:
            line = lifeline.readline()
        while line and _watch_a_server(root, control, json.loads(line)):
            processes.sweep()
    finally:
        processes.sweep()
        folders.remove(root)


def _watch_a_server(root: Path, control: socket.socket, settings: dict[str, Any]) -> bool:
    """Run one server to its end, and say whether another should take its place."""
    loaded = root / "loaded"
    loaded.unlink(missing_ok=True)
    bell = processes.Bell()

    def serve() -> None:
        bell.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, _LIFELINE)
        os.close(nothing)
        server.main(root, control, settings, on_loaded=loaded.touch)

    pid = processes.fork(serve)
    try:
        while (code := processes.exit_code(pid)) is None:
            if _LIFELINE in select.select([_LIFELINE, bell.fileno()], [], [])[0]:
                # Where orphans cannot be adopted, only the server can find its jobs. Let it end them.
                select.select([bell], [], [], _GRACE)
                processes.kill(pid)
                return False
            bell.silence()
        return code != 0 and loaded.exists()
    finally:
        bell.close()
