"""Runs a program confined, any number of times. It knows nothing of scores.

This is the host's half. `unrut.evaluation.inside` is the other.
"""

import asyncio
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from unrut.core.errors import UnrutError
from unrut.core.records import Isolation
from unrut.evaluation.container import in_a_container
from unrut.evaluation.inside.folders import remove
from unrut.evaluation.job import Conversation, Job, Outcome, until_closed
from unrut.evaluation.launch import Channels, directly
from unrut.evaluation.scratch import Scratch
from unrut.evaluation.streams import Capture, Line
from unrut.evaluation.terms import NotLoaded, Terms
from unrut.evaluation.waiting import to_the_end


class Sandbox:
    """A fork server, with the files that its jobs start from."""

    isolation: Isolation

    def __init__(self, root: Path, terms: Terms, control: Line) -> None:
        self.root = root
        self.files = root / "home" / "files"
        self._terms = terms
        self._control = control
        self._starting = asyncio.Lock()
        self._idle: list[Scratch] = []
        self._scratches = 0

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Scratch]:
        """Borrow a clean folder for one job."""
        if not self._idle:
            self._scratches += 1
            self._idle.append(Scratch(self.root / f"job-{self._scratches}", self.files))
        scratch = self._idle.pop()
        try:
            await to_the_end(asyncio.to_thread(scratch.reset))
            yield scratch
        finally:
            self._idle.append(scratch)

    async def run(self, arguments: Sequence[str], scratch: Scratch) -> Outcome:
        """Run the program once. When this returns or is cancelled, all that it started is gone."""
        with Capture() as answer:
            async with self._job(arguments, scratch, answer.inlet) as job:
                return replace(await job.finish(), answer=answer.text())

    @asynccontextmanager
    async def converse(self, arguments: Sequence[str], scratch: Scratch) -> AsyncIterator[Conversation]:
        """Keep a job alive to answer one message after another. On leaving, all that it started is gone."""
        with Line() as line:
            async with self._job(arguments, scratch, line.far.fileno()) as job:
                line.far.close()
                yield Conversation(job, line)

    @asynccontextmanager
    async def _job(self, arguments: Sequence[str], scratch: Scratch, answer: int) -> AsyncIterator[Job]:
        with Line() as line, Capture() as output, Capture() as errors:
            folders = {"scratch": scratch.path, "working": scratch.working, "temporary": scratch.temporary}
            await line.send({"arguments": arguments, **{name: str(path) for name, path in folders.items()}})
            job = Job(line, output, errors, seconds=self._terms.seconds, megabytes=self._terms.megabytes)
            try:
                pid = await self._start(line, [output.inlet, errors.inlet, answer])
                job.follow(None if self._terms.container else pid)  # A container may number its processes itself.
                yield job
            finally:
                await job.end()

    async def _start(self, line: Line, pipes: list[int]) -> int:
        # One at a time, as the server takes them, so that the control socket never fills.
        async with self._starting:
            pid: int | None = None
            with suppress(ConnectionError, TimeoutError):
                socket.send_fds(self._control.near, [b"."], [line.far.fileno(), *pipes])
                line.far.close()
                async with asyncio.timeout(self._terms.seconds_to_load):
                    pid = await line.receive()
        if pid is None:
            raise UnrutError("The sandbox has stopped and could not start again. The machine may be out of memory.")
        return pid

    async def _load(self, lifeline: Line, log: Capture, program: Mapping[str, object]) -> Isolation:
        temporary = self.files.with_name("tmp")
        temporary.mkdir()
        settings = {
            "program": program,
            "home": str(self.files.parent),
            "working": str(self.files),
            "temporary": str(temporary),
            "memory": self._terms.megabytes * 2**20,
            "network": self._terms.network,
            "read": [str(path.absolute()) for path in self._terms.read],
            "hidden": [str(path.absolute()) for path in self._terms.hidden],
        }
        with suppress(ConnectionError):
            await lifeline.send(settings)
        try:
            async with asyncio.timeout(self._terms.seconds_to_load):
                report = await self._control.receive()
        except TimeoutError:
            report = {"error": f"It was still loading after {self._terms.seconds_to_load:g} seconds.\n{log.text()}"}
        report = report or {"error": f"Its process ended while loading.\n{log.text()}"}
        if "error" in report:
            raise NotLoaded(report["error"].replace(f"{self.files}/", "").strip())
        return Isolation(**report)


@asynccontextmanager
async def open_sandbox(terms: Terms, install: Callable[[Path], Mapping[str, object]]) -> AsyncIterator[Sandbox]:
    """Start a sandbox, and on leaving remove it with all its processes and files.

    `install` fills the folder that jobs start from, and returns the program in the form that `inside.programs` loads.
    Jobs can also read what it puts beside that folder.
    """
    root = Path(tempfile.mkdtemp(prefix="unrut-")).resolve()  # noqa: ASYNC240 - too brief for a thread
    launch = in_a_container if terms.container else directly
    with Line() as lifeline, Line() as control, Capture() as log:
        async with AsyncExitStack() as stack:
            stack.callback(remove, root)  # In case no warden ever ran, or the folder was a mount to it.
            try:
                sandbox = Sandbox(root, terms, control)
                sandbox.files.mkdir(parents=True)
                # The warden comes before the files, so that they are removed even if this process is killed.
                amend = await stack.enter_async_context(launch(root, terms, Channels(lifeline, control, log)))
                program = await to_the_end(asyncio.to_thread(install, sandbox.files))
                sandbox.isolation = amend(await sandbox._load(lifeline, log, program))
                yield sandbox
            finally:
                lifeline.far.close()
                control.hang_up()
                lifeline.hang_up()
                await to_the_end(until_closed(lifeline))
