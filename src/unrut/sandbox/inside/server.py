"""The fork server: loads a program once, under confinement, and runs each call in a fork of itself.

The host asks for a process by passing four files over the control socket: a channel, and pipes for its output, its
errors and its answer. A fifth is a socket to its partner. The channel brings the request, and takes back the process's
id and then its exit code, or "memory" if it was killed at that limit. When the host shuts the channel down, the process
is killed.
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
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from . import gpu, linux, memory, mounts, processes, programs
from .answers import explain
from .confinement import Confinement, tell_java, use_folders

_CLOCK_SLACK = 0.1  # Files are stamped by a coarser clock than `time.time`.
_JAVA_HEAP_SHARE = 0.6
_LOADERS = {"environment": ".episodes", "candidate": ".candidate.module", "tests": ".tests.runner"}


class _Process(NamedTuple):
    channel: socket.socket
    started: float


def main(
    root: Path,
    control: socket.socket,
    supervisor: socket.socket,
    settings: dict[str, Any],
    on_loaded: Callable[[], None],
) -> None:
    linux.adopt_orphans()
    memory.volunteer_to_be_killed()
    # This package may be out of reach once the process is confined.
    loader = import_module(
        next((_LOADERS[key] for key in settings["program"] if key in _LOADERS), ".programs"), __package__
    )
    confinement = Confinement(root, settings)
    with supervisor:
        if confinement.notices is not None:
            socket.send_fds(supervisor, [b"."], [confinement.notices])
            os.close(confinement.notices)
    use_folders(settings["working"], settings["temporary"])
    # It would size its heap by the machine, and on a large one fill gigabytes with garbage before it collects any.
    tell_java(f"-XX:ErgoHeapSizeLimit={int(settings['memory'] * _JAVA_HEAP_SHARE)}")
    load = partial(loader.load, settings["program"])
    try:
        program: programs.Loaded = gpu.load_for_forks(load) if settings["gpu"] and linux.LINUX else load()
    except BaseException as error:  # noqa: BLE001 - the user's code may raise anything
        _send(control, {"error": str(error) if isinstance(error, programs.Unloadable) else explain(error)})
        return
    on_loaded()
    isolation = {"mechanisms": confinement.mechanisms, "gaps": confinement.gaps}
    _send(control, {**isolation, "partner": program.partner, "watches_memory": linux.LINUX})
    gc.freeze()  # Or a collection in a fork would touch, and so copy, every page of the program.
    _Server(control, confinement, program, settings["memory"]).serve()


class _Server:
    def __init__(self, control: socket.socket, confinement: Confinement, program: programs.Loaded, limit: int) -> None:
        self._control = control
        self._confinement = confinement
        self._program = program
        self._running: dict[int, _Process] = {}
        self._memory = memory.MemoryWatch(limit)
        self._too_large: set[int] = set()
        self._helpers = processes.children()  # Started by the program as it loaded, and so to be kept.
        self._child_ended = processes.ChildEnded()
        self._selector = selectors.PollSelector()
        self._selector.register(control, selectors.EVENT_READ)
        self._selector.register(self._child_ended, selectors.EVENT_READ)

    def serve(self) -> None:
        try:
            while self._handle_an_event():
                pass
        finally:
            for pid in self._running:
                processes.kill(pid)

    def _handle_an_event(self) -> bool:
        for pid in self._memory.over_the_limit():
            self._too_large.add(pid)
            processes.kill(pid)
        if not (events := self._selector.select(self._memory.seconds_to_next_look())):
            return True
        key, _ = events[0]
        if key.fileobj is self._child_ended:
            self._child_ended.clear()
            self._collect()
        elif key.fileobj is self._control:
            _, files, _, _ = socket.recv_fds(self._control, 1, 5)
            if not files:
                return False
            self._start(socket.socket(fileno=files[0]), files[1:])
        else:
            self._selector.unregister(key.fileobj)
            processes.kill(key.data)
        return True

    def _start(self, channel: socket.socket, pipes: list[int]) -> None:
        with channel.makefile("rb") as reader:
            request = json.loads(reader.readline())
        started = time.time()
        pid = processes.fork(lambda: self._run_in_fork(request, channel, *pipes))
        for pipe in pipes:
            os.close(pipe)
        self._running[pid] = _Process(channel, started)
        if linux.LINUX:
            self._memory.follow(pid)
        self._selector.register(channel, selectors.EVENT_READ, pid)
        _send(channel, pid)

    def _run_in_fork(
        self, request: dict[str, Any], channel: socket.socket, output: int, errors: int, *own: int
    ) -> None:
        for pipe, standard in ((output, 1), (errors, 2)):
            os.dup2(pipe, standard)
            os.close(pipe)
        for file in own:
            os.set_inheritable(file, False)
        self._child_ended.close()
        for inherited in (self._control, channel, *(process.channel for process in self._running.values())):
            inherited.close()
        os.setsid()
        # While a process lives, its descendants stay beneath it. So all that the server inherits is of one that ended.
        linux.adopt_orphans()
        self._confinement.narrow(request["scratch"])
        use_folders(request["working"], request["temporary"])
        self._program.run(request["arguments"], *own)

    def _collect(self) -> None:
        codes = {pid: code for pid in self._running if (code := processes.exit_code(pid)) is not None}
        ended = {pid: self._running.pop(pid) for pid in codes}
        for pid in ended:
            processes.kill_group(pid)
            self._memory.forget(pid)
        processes.kill_children(spare=self._running.keys() | self._helpers)
        if self._confinement.private_mounts:
            oldest = min((process.started for process in self._running.values()), default=float("inf"))
            mounts.clear_shared_memory(before=oldest - _CLOCK_SLACK)
        for pid, process in ended.items():
            with suppress(KeyError):
                self._selector.unregister(process.channel)
            _send(process.channel, "memory" if pid in self._too_large else codes[pid])
            self._too_large.discard(pid)
            process.channel.close()


def _send(channel: socket.socket, message: object) -> None:
    with suppress(ConnectionError):  # The host has closed its end.
        channel.sendall(json.dumps(message).encode() + b"\n")
