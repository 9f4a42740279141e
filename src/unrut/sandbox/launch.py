"""Starts a sandbox's supervisor, which is its first process, directly on this machine."""

import asyncio
import os
import shutil
import site
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from unrut.core.records import Isolation
from unrut.sandbox import inside, seatbelt
from unrut.sandbox.limits import SandboxLimits
from unrut.sandbox.process import Capture, JsonSocket, to_the_end

BOOTSTRAP = """\
import sys
if sys.version_info < (3, 9):
    sys.exit("The sandbox needs Python 3.9 or later, and this is " + sys.version.split()[0] + ".")
sys.path[:] = filter(None, sys.path)
from importlib import import_module, util
spec = util.spec_from_file_location("_sandbox", sys.argv.pop(1))
sys.modules[spec.name] = util.module_from_spec(spec)
import_module("_sandbox.supervisor").main()
"""
"""Takes the path of the `inside` package's first file, and then the supervisor's arguments."""

Amend = Callable[[Isolation], Isolation]
"""Adds what was put around a sandbox to the isolation that it reports from within."""


class Channels(NamedTuple):
    """What joins the host to a supervisor."""

    supervisor: JsonSocket
    control: JsonSocket
    log: Capture


class NotLoaded(Exception):
    """The program could not be loaded. The message is what the sandbox said of it."""


def search_path(python: Path) -> str:
    return f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


@asynccontextmanager
async def directly(root: Path, limits: SandboxLimits, channels: Channels) -> AsyncIterator[Amend]:
    """The supervisor detaches, so there is nothing to wait for on leaving."""
    try:
        amend = await to_the_end(asyncio.to_thread(_launch, root, limits, channels))
    except OSError as error:
        raise NotLoaded(f"{limits.python} cannot be run: {error.strerror}.") from None
    yield amend


def _launch(root: Path, limits: SandboxLimits, channels: Channels) -> Amend:
    supervisor, control, log = channels
    environment = {
        "PATH": search_path(limits.python),
        "PYTHONUSERBASE": site.getuserbase(),
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        **limits.variables,
    }
    if limits.gpu and not Path("/dev/nvidia-uvm").exists() and (helper := shutil.which("nvidia-modprobe")):
        # CUDA runs this to make the device after a boot, but it needs privileges that the sandbox gives up.
        subprocess.run([helper, "-u", "-c=0"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    with supervisor.far, control.far:
        profile = seatbelt.profile_for(root, limits, environment)
        arguments = ["-c", BOOTSTRAP, inside.__file__, "detach", str(root), str(control.far.fileno())]
        subprocess.run(
            [*profile.words, limits.python, *arguments],
            stdin=supervisor.far.fileno(),
            stdout=log.write_end,
            stderr=log.write_end,
            pass_fds=[control.far.fileno()],
            cwd="/",
            env=environment,
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            check=False,
        )
    return profile.amend
