"""Starts a sandbox's warden, which is its first process, directly on this machine."""

import asyncio
import os
import site
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from unrut.core.records import Isolation
from unrut.evaluation import inside, seatbelt
from unrut.evaluation.streams import Capture, Line
from unrut.evaluation.terms import NotLoaded, Terms
from unrut.evaluation.waiting import to_the_end

BOOTSTRAP = """\
import sys
if sys.version_info < (3, 9):
    sys.exit("The sandbox needs Python 3.9 or later, and this is " + sys.version.split()[0] + ".")
sys.path[:] = filter(None, sys.path)
from importlib import import_module, util
spec = util.spec_from_file_location("_sandbox", sys.argv.pop(1))
sys.modules[spec.name] = util.module_from_spec(spec)
import_module("_sandbox.warden").main()
"""
"""Takes the path of the `inside` package's first file, and then the warden's arguments."""

# A pool of threads does not survive a fork, and jobs run side by side in any case.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}

Amend = Callable[[Isolation], Isolation]
"""Adds what was put around a sandbox to the isolation that it reports from within."""


class Channels(NamedTuple):
    """What joins the host to a warden."""

    lifeline: Line
    control: Line
    log: Capture


def variables(terms: Terms) -> dict[str, str]:
    """Built from nothing, so that no key is ever in the memory of a process that generated code runs in."""
    return {
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        **_ONE_THREAD,
        **terms.settings,
        **terms.env,
    }


def search_path(python: Path) -> str:
    return f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


@asynccontextmanager
async def directly(root: Path, terms: Terms, channels: Channels) -> AsyncIterator[Amend]:
    """The warden detaches, so there is nothing to wait for on leaving."""
    try:
        amend = await to_the_end(asyncio.to_thread(_launch, root, terms, channels))
    except OSError as error:
        raise NotLoaded(f"{terms.python} cannot be run: {error.strerror}.") from None
    yield amend


def _launch(root: Path, terms: Terms, channels: Channels) -> Amend:
    lifeline, control, log = channels
    environment = {
        "PATH": search_path(terms.python),
        "PYTHONUSERBASE": site.getuserbase(),
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        **variables(terms),
    }
    with lifeline.far, control.far:
        belt = seatbelt.fit(root, terms, environment)
        subprocess.run(
            [*belt.words, terms.python, "-c", BOOTSTRAP, inside.__file__, "detach", root, str(control.far.fileno())],
            stdin=lifeline.far.fileno(),
            stdout=log.inlet,
            stderr=log.inlet,
            pass_fds=[control.far.fileno()],
            cwd="/",
            env=environment,
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            check=False,
        )
    return belt.amend
