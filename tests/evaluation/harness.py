"""Shorthand for running candidates through a real sandbox."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

import psutil

from unrut.core.config import EvaluatorConfig
from unrut.core.records import Artifact, Verdict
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
