"""What a GPU needs beyond the usual: its devices, its toolkit, and a process that has not inherited it."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import processes
from .programs import Loaded

# NVIDIA's, with the folder for MIG; the one that stands for them under WSL; and AMD's.
_DEVICES = ("nvidia*", "dxg", "kfd", "dri/renderD*")
_TOOLKITS = ("cuda*", "nvidia", "rocm*")


def devices() -> list[Path]:
    return [path for pattern in _DEVICES for path in Path("/dev").glob(pattern)]


def toolkits() -> list[Path]:
    return [path for pattern in _TOOLKITS for path in Path("/opt").glob(pattern)]


def load_for_forks(load: Callable[[], Loaded]) -> Loaded:
    """CUDA does not work in a fork of a process that has started it. A program that does so loads in each fork."""
    with tempfile.TemporaryFile("w+", buffering=1) as report:

        def trial() -> None:
            partner = load().partner
            if _holds_a_device():
                print(json.dumps(partner), file=report)

        processes.succeeds(trial)
        processes.kill_children()
        report.seek(0)
        said = report.read()
    return Loaded(partial(_load_and_run, load, Path.cwd()), json.loads(said)) if said else load()


def _holds_a_device() -> bool:
    """By name, since /dev cannot be listed any more."""
    held = [Path(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir()]
    return any(path.match(f"/dev/{pattern}") for path in held for pattern in _DEVICES)


def _load_and_run(load: Callable[[], Loaded], home: Path, *arguments: object) -> None:
    working = Path.cwd()
    os.chdir(home)
    program = load()
    os.chdir(working)
    program.run(*arguments)
