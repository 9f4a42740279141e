"""Where generated code runs. Open a sandbox with a `Program`, and then `call` it with any number of `Request`s.

This is the host's half. `unrut.sandbox.inside` is the other.
"""

import asyncio
import json
import re
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from unrut.core.errors import ConfigError, UnrutError
from unrut.core.paths import BadPath, creating, is_plain
from unrut.core.records import Artifact, Isolation
from unrut.sandbox.clock import waking_timeout
from unrut.sandbox.container import in_a_container
from unrut.sandbox.inside.supervisor import remove
from unrut.sandbox.launch import Channels, NotLoaded, directly
from unrut.sandbox.limits import VISIBLE_GPUS, SandboxLimits
from unrut.sandbox.outcome import Outcome, Wording
from unrut.sandbox.process import Capture, Conversation, JsonSocket, Process, to_the_end, until_closed
from unrut.sandbox.scratch import ARTIFACT_FOLDER, WORKING, Scratch
from unrut.sandbox.turns import Turns

SCRATCH = "\0scratch"
"""In a request's arguments, the call's own folder. No real argument can hold a NUL."""
ARTIFACT = f"{SCRATCH}/{ARTIFACT_FOLDER}"

_MOST_REPEATS_AFTER_SLEEP = 2
# Beneath macOS's own temporary folder, the paths of `multiprocessing`'s sockets would be too long.
_ROOTS = "/tmp" if sys.platform == "darwin" else None
_FOR_THE_HARDWARE = re.compile("|".join([r"\w+_NUM_THREADS", *VISIBLE_GPUS]))


@dataclass(frozen=True)
class Program:
    """What a sandbox loads once, and runs in a fork for each call."""

    name: str
    """What an error calls it."""
    entry: Mapping[str, object]
    """A command, function, test runner or environment for `inside.server`. Paths start from the working folder."""
    unpack: Callable[[Path], None]
    """Fills the working folder, of which each call gets a copy."""
    beside: Mapping[str, bytes] = field(default_factory=dict)
    """Files for the folder above that one, which calls can read and get no copy of."""
    copies: Mapping[str, Path] = field(default_factory=dict)
    """Folders of the host of which each call gets a copy, by their names in its scratch folder."""
    modules: str = "in evaluator.folder"
    """Where a hint says that the user's modules are."""
    main_file: str = ""
    """Which of an artifact's files is the module behind `candidate`, if it has several."""
    imports: Sequence[str] = ()
    """What the sandbox behind `candidate` loads ahead, beside the libraries that the program itself has loaded."""


@dataclass(frozen=True)
class Request:
    arguments: Sequence[str]
    """A command's words, or a function's arguments."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Written into `SCRATCH`."""
    artifact: Artifact = field(default_factory=dict)
    """Written into `ARTIFACT`. If a path of it cannot be, the call raises `BadPath`."""

    @classmethod
    def of_json(cls, data: object) -> Self:
        """For a function that takes the path of a JSON file."""
        return cls([f"{SCRATCH}/request.json"], {"request.json": json.dumps(data)})


class Sandbox:
    """A fork server, with the files that its processes start from."""

    isolation: Isolation
    _server_watches_memory: bool

    def __init__(self, root: Path, program: Program, limits: SandboxLimits, control: JsonSocket) -> None:
        self.files = root / "home" / "files"
        self.limits = limits
        self._root = root
        self._program = program
        self._control = control
        self._turns = Turns(limits)
        self._starting = asyncio.Lock()
        self._idle: list[Scratch] = []
        self._scratches = 0
        self._partner: Sandbox | None = None

    async def call(self, request: Request, scratch: Scratch | None = None) -> Outcome:
        """Run the program once, in a process of its own. When this returns or is cancelled, all it started is gone.

        A caller that fills the working folder, or reads it afterwards, brings a `scratch` that it has borrowed.
        """
        async with nullcontext(scratch) if scratch else self.scratch() as folder:
            _write(request, folder)
            arguments = [word.replace(SCRATCH, str(folder.path)) for word in request.arguments]
            async with self._partner_process(request, folder) as (partner, sockets):
                with Capture() as answer:
                    async with self._process(arguments, folder, answer, *sockets) as process:
                        return await (process.finish_with(partner) if partner else process.finish())

    async def measure(self, request: Request, fill: Callable[[Path], None] | None = None) -> Outcome:
        """Call the program for a score. `fill` gets the artifact's folder beforehand.

        A call through which the machine slept is made again, since its own clocks and time limits have counted the
        sleep. One that has a key is not, as it would be paid for again.
        """
        for _ in range(1 if self.limits.grants.granted_keys else 1 + _MOST_REPEATS_AFTER_SLEEP):
            async with self.scratch() as scratch:
                if fill:
                    await to_the_end(asyncio.to_thread(fill, scratch.artifact))
                outcome = await self.call(request, scratch)
            if not outcome.slept:
                break
        return outcome

    @asynccontextmanager
    async def _partner_process(
        self, request: Request, scratch: Scratch
    ) -> AsyncIterator[tuple[Process | None, list[socket.socket]]]:
        """The candidate's process, if the program has one, and the socket to it. It runs within the caller's turn."""
        if not (sandbox := self._partner):
            yield None, []
            return
        async with nullcontext(scratch) if sandbox is self else sandbox._borrow() as folder:
            if sandbox is not self:
                _write(Request([], artifact=request.artifact), folder)
            near, far = socket.socketpair()
            with near, far:
                async with sandbox._process([str(folder.artifact)], folder, None, far) as process:
                    yield process, [near]

    @asynccontextmanager
    async def scratch(self, *, takes_a_turn: bool = True) -> AsyncIterator[Scratch]:
        """Borrow a clean folder for one call. Only `limits.parallel` of those that take a turn are lent at once."""
        with self._setting_up():
            async with self._turns.take() if takes_a_turn else nullcontext(), self._borrow() as scratch:
                yield scratch

    @asynccontextmanager
    async def converse(self) -> AsyncIterator[Conversation]:
        """Keep a process alive to answer one message after another. On leaving, all that it started is gone."""
        async with AsyncExitStack() as stack:
            with self._setting_up():
                scratch = await stack.enter_async_context(self._borrow())
                channel = stack.enter_context(JsonSocket())
                process = await stack.enter_async_context(self._process([], scratch, None, channel.far))
            yield Conversation(process, channel)

    @contextmanager
    def _setting_up(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnrutError(f"A process could not be set up in the sandbox {self._root}: {error}.") from error

    @asynccontextmanager
    async def _borrow(self) -> AsyncIterator[Scratch]:
        if not self._idle:
            self._scratches += 1
            originals = {WORKING: self.files, **self._program.copies}
            self._idle.append(Scratch(self._root / f"call-{self._scratches}", originals))
        scratch = self._idle.pop()
        try:
            await to_the_end(asyncio.to_thread(scratch.reset))
            yield scratch
        finally:
            self._idle.append(scratch)

    @asynccontextmanager
    async def _process(
        self, arguments: Sequence[str], scratch: Scratch, answer: Capture | None, *sockets: socket.socket
    ) -> AsyncIterator[Process]:
        """The `sockets` are given away, so that their other ends close when the process ends."""
        # What a process says must not depend on its folder, or a replay in another would not see the same.
        places = {
            **{str(path): "." for path in (scratch.artifact, scratch.working, self.files)},
            str(scratch.temporary): "$TMPDIR",
            str(scratch.path): "..",
            str(self._root): "$SANDBOX",
        }
        with JsonSocket() as channel, Capture() as output, Capture() as errors:
            folders = {"scratch": scratch.path, "working": scratch.working, "temporary": scratch.temporary}
            await channel.send({"arguments": arguments, **{name: str(path) for name, path in folders.items()}})
            process = Process(channel, output, errors, answer, Wording(self.limits, self._program.modules, places))
            try:
                pipes = [pipe.write_end for pipe in (output, errors, answer) if pipe]
                pid = await self._start(channel, [*pipes, *(it.fileno() for it in sockets)])
                for it in sockets:
                    it.close()
                process.follow(None if self._server_watches_memory else pid)
                yield process
            finally:
                await process.end()

    async def _start(self, channel: JsonSocket, pipes: list[int]) -> int:
        # One at a time, as the server takes them, so that the control socket never fills.
        async with self._starting:
            pid: int | None = None
            with suppress(ConnectionError, TimeoutError):
                socket.send_fds(self._control.near, [b"."], [channel.far.fileno(), *pipes])
                channel.far.close()
                async with waking_timeout(self.limits.seconds_to_load):
                    pid = await channel.receive()
        if pid is None:
            raise UnrutError("The sandbox has stopped and could not start again. The machine may be out of memory.")
        return pid

    async def _load(self, supervisor: JsonSocket, log: Capture) -> tuple[Isolation, Any]:
        """The isolation, and the partner that the program asks for."""
        await to_the_end(asyncio.to_thread(_install, self._program, self.files))
        temporary = self.files.with_name("tmp")
        temporary.mkdir()
        settings = {
            "program": self._program.entry,
            "home": str(self.files.parent),
            "working": str(self.files),
            "temporary": str(temporary),
            "memory": self.limits.grants.memory * 2**20,
            "network": self.limits.grants.network,
            "gpu": self.limits.gpu,
            "read": [str(path.absolute()) for path in self.limits.grants.read],
            "hidden": [str(path.absolute()) for path in self.limits.hidden],
        }
        with suppress(ConnectionError):
            await supervisor.send(settings)
        try:
            async with waking_timeout(self.limits.seconds_to_load):
                report = await self._control.receive()
        except TimeoutError:
            report = {"error": f"It was still loading after {self.limits.seconds_to_load:g} seconds.\n{log.text()}"}
        report = report or {"error": f"Its process ended while loading.\n{log.text()}"}
        if "error" in report:
            raise NotLoaded(report["error"].replace(f"{self.files}/", "").strip())
        self._server_watches_memory = report["watches_memory"]
        return Isolation(mechanisms=report["mechanisms"], gaps=report["gaps"]), report["partner"]


@asynccontextmanager
async def open_sandbox(program: Program, limits: SandboxLimits) -> AsyncIterator[Sandbox]:
    """Start a sandbox and load the program. On leaving, remove it with all its processes and files."""
    root = Path(tempfile.mkdtemp(prefix="unrut-", dir=_ROOTS)).resolve()  # noqa: ASYNC240 - too brief for a thread
    launch = in_a_container if limits.grants.container else directly
    with JsonSocket() as supervisor, JsonSocket() as control, Capture() as log:
        async with AsyncExitStack() as stack:
            stack.callback(remove, root)  # In case no supervisor ever ran, or the folder was a mount to it.
            try:
                sandbox = Sandbox(root, program, limits, control)
                sandbox.files.mkdir(parents=True)
                # The supervisor comes before the files, so that they are removed even if this process is killed.
                amend = await stack.enter_async_context(launch(root, limits, Channels(supervisor, control, log)))
                isolation, partner = await sandbox._load(supervisor, log)
                sandbox.isolation = amend(isolation)
            except NotLoaded as error:
                reason = Wording(limits, program.modules, {}).explained(str(error))
                raise ConfigError(f"{program.name} could not be loaded.\n{reason}") from None
            else:
                if partner == "self":
                    sandbox._partner = sandbox
                elif partner and program.copies:
                    raise ConfigError(f"{program.name} takes `candidate`, but a repository is no module. Use `path`.")
                elif partner:
                    entry = {**partner, "main": program.main_file, "imports": program.imports}
                    bare = Program("The candidate's sandbox", entry, lambda _: None)
                    sandbox._partner = await stack.enter_async_context(open_sandbox(bare, _ungranted(limits, root)))
                yield sandbox
            finally:
                supervisor.far.close()
                control.shut_down()
                supervisor.shut_down()
                await to_the_end(until_closed(supervisor))


def _ungranted(limits: SandboxLimits, root: Path) -> SandboxLimits:
    """The same limits and packages with no grant. The evaluator's files are hidden even where all else is readable."""
    grants = limits.grants
    folder = grants.folder or (grants.file and grants.file.parent)
    return replace(
        limits,
        grants=grants.model_copy(update={"env": (), "read": (), "network": False}),
        env={name: value for name, value in limits.env.items() if _FOR_THE_HARDWARE.fullmatch(name)},
        hidden=[*limits.hidden, *grants.read, root, *([folder] if folder else [])],
    )


def _install(program: Program, folder: Path) -> None:
    program.unpack(folder)
    for name, data in program.beside.items():
        with creating(folder.parent, name) as path:
            path.write_bytes(data)


def _write(request: Request, scratch: Scratch) -> None:
    for name, text in request.files.items():
        (scratch.path / name).write_bytes(text.encode())
    for name, text in request.artifact.items():
        if not is_plain(name):
            raise BadPath(name)
        with creating(scratch.artifact, name) as path:
            path.write_bytes(text.encode(errors="replace"))
