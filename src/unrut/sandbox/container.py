"""Starts a sandbox's supervisor by a container command that the user names.

An engine such as Docker passes on no open files. So the container finds a Unix socket in the one folder that it must
mount, and is handed the supervisor's channels through that. From then on all is as without a container. It ends when
the supervisor's socket closes, whatever has become of the command that started it.
"""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

from unrut.core.errors import ConfigError
from unrut.core.records import Isolation
from unrut.core.text import clip
from unrut.sandbox import inside
from unrut.sandbox.clock import waking_timeout
from unrut.sandbox.launch import BOOTSTRAP, Amend, Channels, search_path
from unrut.sandbox.limits import SandboxLimits
from unrut.sandbox.process import Capture, to_the_end

_FOLDER = "{folder}"
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_END = 10
# Some commands hand their whole environment to the container, so they get only what engines are set up by.
_FOR_THE_ENGINE = re.compile(
    r"(?!.*(KEY|TOKEN|SECRET|PASSWORD))"
    r"(HOME|USER|LOGNAME|DBUS_SESSION_BUS_ADDRESS|(XDG|DOCKER|PODMAN|CONTAINERS?|APPTAINER|SINGULARITY)_\w+)"
)
_ADVICE = (
    f"The command must run the words that follow it, on this machine's kernel and as you or as root, with {_FOLDER} "
    "mounted writable at the same path. It needs Python 3.9 or later, as python3 or at evaluator.python."
)


@asynccontextmanager
async def in_a_container(root: Path, limits: SandboxLimits, channels: Channels) -> AsyncIterator[Amend]:
    """On leaving, which is after the supervisor has ended, the command has ended too."""
    if sys.platform != "linux":
        raise ConfigError("evaluator.container needs Linux. On other systems, run unrut itself in the container.")
    package = root / "inside"
    shutil.copytree(Path(inside.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    launch = {"arguments": ["-c", BOOTSTRAP, str(package / "__init__.py"), "stay", str(root)], "env": limits.variables}
    words = [word.replace(_FOLDER, str(root)) for word in limits.grants.container or ()]
    words += [str(limits.python), "-I", str(package / "standalone" / "container_entry.py"), str(root)]
    engine, grace = None, 0
    try:
        with _listen(root) as listener:
            engine = _start(words, channels.log)
            with await _accept(listener, engine, words[0], limits.seconds_to_load, channels.log) as connection:
                await _hand_over(connection, channels, launch)
        grace = _SECONDS_TO_END
        yield partial(_amend, Path(words[0]).name)
    finally:
        if engine:
            await to_the_end(asyncio.to_thread(_end, engine, grace))


@contextmanager
def _listen(root: Path) -> Iterator[socket.socket]:
    folder = os.open(root, os.O_RDONLY)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"/proc/self/fd/{folder}/entry")  # The folder's own path may be too long for a socket.
            listener.listen()
            listener.setblocking(False)
            yield listener
    finally:
        os.close(folder)


def _start(words: list[str], log: Capture) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if _FOR_THE_ENGINE.fullmatch(name)}
    try:
        return subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=log.write_end,
            stderr=log.write_end,
            cwd="/",
            env={**environment, "PATH": search_path(Path(sys.executable))},
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
        )
    except OSError as error:
        raise ConfigError(
            f'evaluator.container: the program "{words[0]}" cannot be run: {error.strerror}. '
            "Install it on every node, or give its full path."
        ) from None


async def _accept(
    listener: socket.socket, engine: subprocess.Popen[bytes], name: str, seconds: float, log: Capture
) -> socket.socket:
    with suppress(TimeoutError):
        async with waking_timeout(seconds):
            while engine.poll() is None:
                with suppress(BlockingIOError):
                    return listener.accept()[0]
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    if engine.returncode is None:
        fault = f"had not started the sandbox after {seconds:g} seconds. Fetch its image beforehand"
    else:
        fault = f"exited with code {engine.returncode} before the sandbox started"
    lines = (f"evaluator.container: {name} {fault}.", clip(log.text().strip(), 2_000), _ADVICE)
    raise ConfigError("\n".join(filter(None, lines)))


async def _hand_over(connection: socket.socket, channels: Channels, launch: object) -> None:
    """Granted variables go this way too, and so show in no command line and in no record of the engine's."""
    supervisor, control, log = channels
    connection.setblocking(False)
    with supervisor.far, control.far, suppress(ConnectionError):  # Loading then fails, and shows the log.
        socket.send_fds(connection, [b"."], [supervisor.far.fileno(), control.far.fileno(), log.write_end])
        await asyncio.get_running_loop().sock_sendall(connection, json.dumps(launch).encode())


def _end(engine: subprocess.Popen[bytes], grace: float) -> None:
    """An engine that is left to end by itself, or is asked to, also removes its container."""
    for seconds, then in ((grace, signal.SIGTERM), (_SECONDS_TO_END, signal.SIGKILL)):
        with suppress(subprocess.TimeoutExpired):
            engine.wait(seconds)
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(engine.pid, then)
    with suppress(subprocess.TimeoutExpired):
        engine.wait(_SECONDS_TO_END)


def _amend(name: str, isolation: Isolation) -> Isolation:
    """What the container itself keeps out is up to its command, so no gap is taken to be closed."""
    return Isolation(
        mechanisms=(f"container ({name})", *isolation.mechanisms),
        gaps=tuple(f"{gap.removesuffix('.')}, as far as the container lets it." for gap in isolation.gaps),
    )
