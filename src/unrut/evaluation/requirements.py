"""The packages that an evaluator asks for, installed once on each node and beside the interpreter's own."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from unrut.core.errors import ConfigError
from unrut.core.text import clip

_SECONDS_TO_INSTALL = 1_800


def installed(requirements: Sequence[str], python: Path, files: dict[str, bytes]) -> Path:
    """A folder for the import path. A requirement may name a wheel among the evaluator's `files`."""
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
