"""How long the commands take that should feel instant, and how long a run takes to start."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from loopback import environment_for
from speed_server import Latency, serving
from speed_tools import UNRUT, Unrut
from speed_trial import seconds_to_start

# Through unrut, which keeps LiteLLM from contacting anything, and pauses the garbage collector meanwhile.
_IMPORT_LITELLM = """
import time
from unrut.models.providers import load_litellm
start = time.perf_counter()
load_litellm()
print(time.perf_counter() - start)
"""


def measure(run: Path | None, *, attempts: int, repeats: int, folder: Path, timeout: float) -> None:
    label = f"status of {run}" if run else f"status of a run of {attempts:,} attempts"
    run = run or _make_run(attempts, folder, timeout)
    for name, words in {"--help": ["--help"], label: ["status", str(run)]}.items():
        seconds = [_seconds(words, timeout) for _ in range(repeats)]
        print(f"{name}: {statistics.median(seconds):.2f} s at the median of {repeats}, {max(seconds):.2f} s at worst")


def measure_start(repeats: int, folder: Path, timeout: float) -> None:
    tool, starts, imports = Unrut(), [], []
    with serving(Latency(1)) as server:
        for number in range(repeats):
            new = folder / str(number)
            starts.append(seconds_to_start(tool, tool.prepare(new, server.url, in_flight=8), server, new, timeout))
            imports.append(float(subprocess.check_output([sys.executable, "-c", _IMPORT_LITELLM], timeout=timeout)))
    to_start, to_import = statistics.median(starts), statistics.median(imports)
    print(
        f"At the median of {repeats}: {to_start:.1f} s to the first request and {to_import:.1f} s to import LiteLLM, "
        f"so {to_start / to_import:.2f} times"
    )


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
