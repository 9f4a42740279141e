"""Shorthand for running candidates through a real sandbox."""

import asyncio
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

import psutil
import pytest

import unrut
from unrut.core.config import EvaluatorConfig
from unrut.core.records import Artifact, Isolation, Verdict
from unrut.evaluation.bundle import gather
from unrut.evaluation.evaluator import open_evaluator

RUNS_THE_CANDIDATE = """
import runpy

def evaluate(path):
    return runpy.run_path(path).get("result", 1)
"""


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))
    return folder


def task(folder: Path, evaluator: str = RUNS_THE_CANDIDATE, **settings: Any) -> EvaluatorConfig:
    return EvaluatorConfig(file=write(folder / "task", {"evaluate.py": evaluator}) / "evaluate.py", **settings)


def judge(
    config: EvaluatorConfig,
    *candidates: str | Artifact,
    function: Callable[[str], object] | None = None,
    hidden: Sequence[Path] = (),
    parallel: int = 1,
) -> list[Verdict]:
    artifacts = [{"solution.py": dedent(each)} if isinstance(each, str) else each for each in candidates]

    async def run() -> list[Verdict]:
        async with open_evaluator(config, gather(config, function), hidden=hidden, parallel=parallel) as evaluator:
            return await asyncio.gather(*map(evaluator.evaluate, artifacts))

    return asyncio.run(run())


def isolation(config: EvaluatorConfig, hidden: Sequence[Path] = ()) -> Isolation:
    async def look() -> Isolation:
        async with open_evaluator(config, gather(config), hidden=hidden, parallel=1) as evaluator:
            return evaluator.isolation

    return asyncio.run(look())


def program(path: Path, source: str) -> Path:
    """An executable Python script."""
    path.write_text(f"#!{sys.executable}\n{dedent(source)}")
    path.chmod(0o755)
    return path


def older_kernel(folder: Path, *, namespaces: bool = True) -> Path:
    """An interpreter for which the kernel lacks Landlock and `mount_setattr`, as before Linux 5.12."""
    missing = [444, 442] if namespaces else [444, 442, {"x86_64": 272, "aarch64": 97}[platform.machine()]]
    source = f"""
        import errno, os, sys
        sys.path.insert(0, {str(Path(unrut.__file__).parents[1])!r})
        from unrut.sandbox.inside import linux, seccomp as s
        linux.call("prctl", linux._SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        missing = [step for call in {missing} for step in s._on(call, [s._fail(errno.ENOSYS)])]
        s._install([s._step(s._LOAD, s._NUMBER), *missing, s._step(s._RETURN, s._ALLOW)])
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    """
    return program(folder / "python", source)


def patched_inside(folder: Path, patch: str, around: Sequence[str] = ()) -> Path:
    """An interpreter that runs `patch` in the sandbox's first process, which it starts by the words `around`."""
    source = f"""
        import os, sys
        start, patch = 'import_module("_sandbox.supervisor")', {patch!r}
        words = [*{list(around)}, sys.executable, *(it.replace(start, f"{{patch}}\\n{{start}}") for it in sys.argv[1:])]
        os.execvp(words[0], words)
    """
    return program(folder / "python", source)


LIKE_DOCKER = """
import_module("_sandbox.landlock").version = lambda: 5
import_module("_sandbox.mounts").enter_read_only = lambda *_, **__: False
"""
"""A patch that leaves the Landlock of Linux 6.10, which cannot confine Unix sockets, and no namespaces."""


def bubblewrap() -> list[str]:
    """A real container that holds the system and the interpreter. Like Docker's, it inherits no open files."""
    words = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
    words += ["bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev"]
    for folder in ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix, sys.prefix):
        words += ["--ro-bind-try", folder, folder]
    if not shutil.which("bwrap") or subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("needs a bubblewrap that works")
    return [*words, "--bind", "{folder}", "{folder}"]


def marked(marker: str) -> list[psutil.Process]:
    """The descendants of a sandbox that have `marker` as an argument."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if marker in process.cmdline():
                found.append(process)
    return found


def leaves_a_daemon(marker: str) -> str:
    """A candidate whose grandchild detaches, and can be found by `marker`."""
    return dedent(f"""
        import signal, subprocess, sys
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        daemon = [sys.executable, "-c", "import time; time.sleep(120)", {marker!r}]
        detach = f"import subprocess; subprocess.Popen({{daemon}}, start_new_session=True)"
        subprocess.run([sys.executable, "-c", detach], check=True)
    """)


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
