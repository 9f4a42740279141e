"""What a sandbox allows and grants, with the packages that are installed for it."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from unrut.core.config import EvaluatorConfig
from unrut.core.errors import ConfigError
from unrut.core.text import clip

VISIBLE_GPUS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")

_LEAST_SECONDS_TO_LOAD = 120
_SECONDS_TO_INSTALL = 1_800
_SETTINGS = {
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "GIT_CONFIG_NOSYSTEM": "1",  # Git gives up if /etc/gitconfig is there and cannot be read.
    "SHLVL": "1",  # Or bash takes a socket on its input for a remote login, and complains of /etc/bash.bashrc.
}


@dataclass(frozen=True)
class SandboxLimits:
    """The limits on each call, and what it is granted."""

    grants: EvaluatorConfig
    """Time, memory, network and `read`. With a container, `read` and `python` are paths within it."""
    python: Path
    settings: Mapping[str, str]
    """Variables that, unlike those of `env`, are no secret."""
    env: Mapping[str, str] = field(repr=False)
    hidden: Sequence[Path]
    parallel: int
    """How many calls run at once on the node, those of other sandboxes included."""
    section: str
    """Where in the config the user finds the grants, for messages."""

    @classmethod
    def of(
        cls,
        grants: EvaluatorConfig,
        env: Mapping[str, str],
        files: Mapping[str, bytes],
        hidden: Sequence[Path],
        parallel: int,
        section: str = "evaluator",
    ) -> Self:
        """Check the grants on this node, and install their requirements, which may name wheels among `files`."""
        if grants.container:  # Its paths are not this machine's, and so are not looked for.
            python = grants.python or Path("python3")
        else:
            python = _interpreter(grants.python or Path(sys.executable), section)
            if missing := next((path for path in grants.read if not path.exists()), None):
                raise ConfigError(f"{section}.read: there is no file or folder {missing}.")
        # A pool of threads does not survive a fork, and calls run side by side in any case. So one is the default.
        cpus = int(_reserved(grants, "cpu"))
        settings = {f"{library}_NUM_THREADS": str(cpus or 1) for library in ("OMP", "OPENBLAS", "MKL")}
        # What Ray has reserved, and what was installed for the evaluator, need no grant of their own.
        if _reserved(grants, "gpu"):
            settings |= {name: os.environ[name] for name in VISIBLE_GPUS if name in os.environ}
        if grants.requirements:
            settings["PYTHONPATH"] = str(_installed(grants.requirements, python, files))
        return cls(grants, python, {**_SETTINGS, **settings}, env, hidden, parallel, section)

    @property
    def variables(self) -> dict[str, str]:
        """Built from nothing, so that no other key is ever in the memory of a process that generated code runs in."""
        return {**self.settings, **self.env}

    @property
    def gpu(self) -> bool:
        """Outside Ray, nothing need name the devices that `resources` asks for."""
        return bool(_reserved(self.grants, "gpu") or any(map(self.variables.get, VISIBLE_GPUS)))

    @property
    def seconds_to_load(self) -> float:
        return max(self.grants.timeout, _LEAST_SECONDS_TO_LOAD)


def with_interpreter(words: Sequence[str], python: Path | str) -> list[str]:
    """In a command, `python` means the given interpreter."""
    return [str(python) if words[0] in ("python", "python3") else words[0], *words[1:]]


def _reserved(grants: EvaluatorConfig, resource: str) -> float:
    return next((amount for name, amount in grants.resources.items() if name.lower() == resource), 0)


def _interpreter(given: Path, section: str) -> Path:
    python = given / "bin" / "python" if given.is_dir() else given
    if not python.is_file():
        raise ConfigError(f"{section}.python: there is no interpreter {python}.")
    return python


def _installed(requirements: Sequence[str], python: Path, files: Mapping[str, bytes]) -> Path:
    """A folder for the import path, filled once on each node."""
    wheels = {name: files[name] for name in requirements if name in files}
    key = hashlib.sha256(repr((str(python), sorted(requirements))).encode() + b"".join(wheels.values())).hexdigest()
    target = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "unrut", "packages", key[:24])
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.is_dir():
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                for name, data in wheels.items():
                    Path(scratch, Path(name).name).write_bytes(data)
                wanted = [f"./{Path(it).name}" if it in wheels else it for it in requirements]
                _install(wanted, python, Path(scratch))
                Path(scratch, "packages").rename(target)
    return target


def _install(requirements: Sequence[str], python: Path, scratch: Path) -> None:
    uv = shutil.which("uv")  # Its virtual environments have no pip.
    installer = [uv, "pip", "install", "--python", str(python)] if uv else [str(python), "-m", "pip", "install"]
    words = [*installer, "--quiet", "--target", "packages", "--", *requirements]
    try:
        subprocess.run(words, cwd=scratch, check=True, capture_output=True, text=True, timeout=_SECONDS_TO_INSTALL)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"evaluator.requirements could not be installed:\n{clip(str(error.stderr), 2_000)}") from None
