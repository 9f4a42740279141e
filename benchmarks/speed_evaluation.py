"""What the sandbox adds to one evaluation that uses NumPy and SciPy."""

import asyncio
import runpy
import statistics
import time
from contextlib import suppress
from pathlib import Path

import psutil
from speed_processes import adopt_orphans, cpu_seconds, descendants

from unrut.core.config import EvaluatorConfig
from unrut.evaluation.bundle import gather
from unrut.evaluation.evaluator import open_evaluator

_EVALUATOR = """\
import runpy

import numpy
import scipy.optimize


def evaluate(path):
    curve = runpy.run_path(path)["curve"]
    return scipy.optimize.brentq(curve, 0, 2) + numpy.linspace(0, 1, 100).mean()
"""
_CANDIDATE = "import numpy\n\n\ndef curve(x):\n    return numpy.cos(x) - x\n"


def measure(repeats: int, folder: Path) -> None:
    evaluator, candidate = folder / "task" / "evaluate.py", folder / "solution.py"
    evaluator.parent.mkdir()
    evaluator.write_text(_EVALUATOR)
    candidate.write_text(_CANDIDATE)
    adopt_orphans()
    sandboxed = asyncio.run(_sandboxed(evaluator, repeats))
    direct = _direct(evaluator, candidate, repeats)
    print(
        f"Overhead: {statistics.median(sandboxed) - statistics.median(direct):.1f} ms at the median of {repeats:,}\n"
        f"  In the sandbox: {statistics.median(sandboxed):.1f} ms, "
        f"and {statistics.quantiles(sandboxed, n=10)[-1]:.1f} ms at the 90th percentile\n"
        f"  Called directly: {statistics.median(direct):.1f} ms"
    )


async def _sandboxed(file: Path, repeats: int) -> list[float]:
    config, milliseconds = EvaluatorConfig(file=file), []
    async with open_evaluator(config, gather(config), hidden=[], parallel=1) as evaluator:
        await evaluator.evaluate({"solution.py": _CANDIDATE})
        cpu_before = _cpu_seconds_of_all()
        for _ in range(repeats):
            start = time.perf_counter()
            verdict = await evaluator.evaluate({"solution.py": _CANDIDATE})
            milliseconds.append(1000 * (time.perf_counter() - start))
            if verdict.status != "ok":
                raise RuntimeError(f"The evaluation failed: {verdict.feedback}")
        print(f"Sandbox: {', '.join(evaluator.isolation.mechanisms) or 'none'}")
        print(f"CPU per evaluation, in all processes: {1000 * (_cpu_seconds_of_all() - cpu_before) / repeats:.1f} ms")
    return milliseconds


def _direct(file: Path, candidate: Path, repeats: int) -> list[float]:
    evaluate, milliseconds = runpy.run_path(str(file))["evaluate"], []
    for _ in range(repeats):
        start = time.perf_counter()
        evaluate(str(candidate))
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def _cpu_seconds_of_all() -> float:
    seconds = 0.0
    for process in (psutil.Process(), *descendants()):
        with suppress(psutil.NoSuchProcess):
            seconds += cpu_seconds(process)
    return seconds
