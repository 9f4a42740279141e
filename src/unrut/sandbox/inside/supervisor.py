"""The process that keeps a server running while the host lives, and then removes every trace of it."""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import connections, linux, processes, server

_HOST = 0  # The host's end of our standard input closes when it dies, however that happens.
_GRACE = 1.0


def main() -> None:
    mode, root, control = sys.argv[1], Path(sys.argv[2]), socket.socket(fileno=int(sys.argv[3]))
    control.set_inheritable(False)
    # Ray kills a worker's children when it exits, and this process has work to do after that.
    # But a container ends with its first process.
    if mode == "detach" and os.fork():
        os._exit(0)
    linux.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with os.fdopen(os.dup(_HOST), "rb") as host:
            line = host.readline()
        while line and _watch_a_server(root, control, json.loads(line)):
            processes.kill_children()
    finally:
        processes.kill_children()
        remove(root)


def _watch_a_server(root: Path, control: socket.socket, settings: dict[str, Any]) -> bool:
    """Run one server to its end, and say whether another should take its place."""
    loaded = root / "loaded"
    loaded.unlink(missing_ok=True)
    child_ended = processes.ChildEnded()
    near, far = socket.socketpair()

    def serve() -> None:
        child_ended.close()
        near.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.setsid()
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, _HOST)
        os.close(nothing)
        server.main(root, control, far, settings, on_loaded=loaded.touch)

    pid = processes.fork(serve)
    far.close()
    with near:
        notices = socket.recv_fds(near, 1, 1)[1]  # It sends one file, or none.
    try:
        while (code := processes.exit_code(pid)) is None:
            ready = select.select([_HOST, child_ended.fileno(), *notices], [], [])[0]
            if _HOST in ready:
                # Where orphans cannot be adopted, only the server can find its processes. Let it end them.
                select.select([child_ended], [], [], _GRACE)
                processes.kill(pid)
                return False
            if child_ended.fileno() in ready:
                child_ended.clear()
            else:
                connections.answer_one(notices[0], root, pid)
        return code != 0 and loaded.exists()
    finally:
        child_ended.close()
        for file in notices:
            os.close(file)


def remove(path: Path) -> None:
    """Remove a file or a folder, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # These tools cope with folders that have no permissions or are nested thousands deep.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, path], capture_output=True, check=False)
