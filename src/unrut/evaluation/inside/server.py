"""The fork server: loads a program once, under confinement, and runs each job in a fork of itself.

The host asks for a job by passing four files over the control socket: a line to the job, and pipes for its output,
its errors and its answer. The line brings the request, and takes back the job's process id and then its exit code.
When the host hangs up, the job is killed.
"""

from __future__ import annotations

import gc
import json
import os
import selectors
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import episodes, linux, mounts, processes, programs
from .confinement import Confinement, settle_in

_CLOCK_SLACK = 0.1  # Files are stamped by a coarser clock than `time.time`.


class _Job(NamedTuple):
    line: socket.socket
    started: float


def main(root: Path, control: socket.socket, settings: dict[str, Any], on_loaded: Callable[[], None]) -> None:
    linux.adopt_orphans()
    confinement = Confinement(root, settings)
    settle_in(settings["working"], settings["temporary"])
    load = episodes.load if "environment" in settings["program"] else programs.load
    try:
        program = load(settings["program"])
    except programs.Unloadable as error:
        _send(control, {"error": str(error)})
        return
    on_loaded()
    _send(control, {"mechanisms": confinement.mechanisms, "gaps": confinement.gaps})
    gc.freeze()  # Or a collection in a fork would touch, and so copy, every page of the program.
    _Server(control, confinement, program).serve()


class _Server:
    def __init__(self, control: socket.socket, confinement: Confinement, program: programs.Program) -> None:
        self._control = control
        self._confinement = confinement
        self._program = program
        self._jobs: dict[int, _Job] = {}
        self._helpers = processes.children()  # Started by the program as it loaded, and so to be kept.
        self._bell = processes.Bell()
        self._selector = selectors.PollSelector()
        self._selector.register(control, selectors.EVENT_READ)
        self._selector.register(self._bell, selectors.EVENT_READ)

    def serve(self) -> None:
        try:
            while self._handle_an_event():
                pass
        finally:
            for pid in self._jobs:
                processes.kill(pid)

    def _handle_an_event(self) -> bool:
        key, _ = self._selector.select()[0]
        if key.fileobj is self._bell:
            self._bell.silence()
            self._collect()
        elif key.fileobj is self._control:
            _, files, _, _ = socket.recv_fds(self._control, 1, 4)
            if not files:
                return False
            self._start(socket.socket(fileno=files[0]), files[1:])
        else:
            self._selector.unregister(key.fileobj)
            processes.kill(key.data)
        return True

    def _start(self, line: socket.socket, pipes: list[int]) -> None:
        with line.makefile("rb") as reader:
            request = json.loads(reader.readline())
        started = time.time()
        pid = processes.fork(lambda: self._be_the_job(request, line, *pipes))
        for pipe in pipes:
            os.close(pipe)
        self._jobs[pid] = _Job(line, started)
        self._selector.register(line, selectors.EVENT_READ, pid)
        _send(line, pid)

    def _be_the_job(self, request: dict[str, Any], line: socket.socket, output: int, errors: int, answer: int) -> None:
        for pipe, standard in ((output, 1), (errors, 2)):
            os.dup2(pipe, standard)
            os.close(pipe)
        os.set_inheritable(answer, False)
        self._bell.close()
        for channel in (self._control, line, *(job.line for job in self._jobs.values())):
            channel.close()
        os.setsid()
        # While a job lives, its descendants stay beneath it. So whatever the server inherits is of a job that ended.
        linux.adopt_orphans()
        self._confinement.narrow(request["scratch"])
        settle_in(request["working"], request["temporary"])
        self._program(request["arguments"], answer)

    def _collect(self) -> None:
        codes = {pid: code for pid in self._jobs if (code := processes.exit_code(pid)) is not None}
        ended = {pid: self._jobs.pop(pid) for pid in codes}
        for pid in ended:
            processes.kill_group(pid)
        processes.sweep(spare=self._jobs.keys() | self._helpers)
        if self._confinement.private_mounts:
            oldest = min((job.started for job in self._jobs.values()), default=float("inf"))
            mounts.clear_shared_memory(before=oldest - _CLOCK_SLACK)
        for pid, job in ended.items():
            with suppress(KeyError):
                self._selector.unregister(job.line)
            _send(job.line, codes[pid])
            job.line.close()


def _send(channel: socket.socket, message: object) -> None:
    with suppress(ConnectionError):  # The host has closed its end.
        channel.sendall(json.dumps(message).encode() + b"\n")
