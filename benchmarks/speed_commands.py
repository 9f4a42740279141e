"""How long the commands take that should feel instant."""

import statistics
import subprocess
import time
from pathlib import Path

from loopback import environment_for
from speed_server import Latency, serving
from speed_tools import UNRUT, Unrut


def measure(run: Path | None, *, attempts: int, repeats: int, folder: Path, timeout: float) -> None:
    label = f"status of {run}" if run else f"status of a run of {attempts:,} attempts"
    run = run or _make_run(attempts, folder, timeout)
    for name, words in {"--help": ["--help"], label: ["status", str(run)]}.items():
        seconds = [_seconds(words, timeout) for _ in range(repeats)]
        print(f"{name}: {statistics.median(seconds):.2f} s at the median of {repeats}, {max(seconds):.2f} s at worst")


def _make_run(attempts: int, folder: Path, timeout: float) -> Path:
    with serving(Latency(0)) as server:
        command = Unrut().prepare(folder, server.url, in_flight=8)
        # Only the journal matters here, and it is the same without Ray.
        command += ["--set", f"budget.attempts={attempts}", "--set", "runtime=inline"]
        subprocess.run(command, env=environment_for(server.url), stdout=subprocess.DEVNULL, check=True, timeout=timeout)
    return folder / "run"


def _seconds(words: list[str], timeout: float) -> float:
    start = time.perf_counter()
    subprocess.run([*UNRUT, *words], stdout=subprocess.PIPE, check=True, timeout=timeout)
    return time.perf_counter() - start
