"""Ray clusters on loopback, each in a process of its own."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from unrut.orchestrator.runtime.ray_connection import LOOPBACK, QUIET


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 150
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return outcome


@contextmanager
def cluster_of(script, *ports):
    """Commands that are put into its `started` are killed with it."""
    folder, token = tempfile.mkdtemp(prefix="ray-", dir="/tmp"), secrets.token_hex(16)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, **QUIET, **LOOPBACK, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token, "PATH": path}
    words = [sys.executable, Path(__file__).with_name(script), folder, *map(str, ports)]
    with subprocess.Popen(words, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        cluster = SimpleNamespace(
            started=[],
            address=json.loads(process.stdout.readline())["address"],
            env=env,
            folder=Path(folder),
            process=psutil.Process(process.pid),
            tell=tell,
        )
        try:
            yield cluster
        finally:
            own = [*cluster.started, *cluster.process.children(recursive=True)]
            for it in own:
                with suppress(psutil.Error):
                    it.kill()
    shutil.rmtree(folder, ignore_errors=True)


def processes_of(cluster, name):
    found = []
    for process in cluster.process.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * (name in "".join(process.cmdline()[:1]))
    return found
