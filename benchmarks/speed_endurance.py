"""Whether an attempt costs more late in a long run than early, and how long that run takes to resume."""

import statistics
from pathlib import Path

from speed_server import Server
from speed_tools import UNRUT, Unrut
from speed_trial import Window, breakdown, describe_outcomes, seconds_to_start, total, trying


def measure(
    early: Window, late: Window, server: Server, in_flight: int, *, resumes: int, folder: Path, timeout: float
) -> None:
    tool, long = Unrut(), folder / "long"
    print(f"{in_flight:,} in flight with no latency")
    with trying(tool, tool.prepare(long, server.url, in_flight), server, long, timeout) as trial:
        costs = []
        for window in (early, late):
            costs.append(cost := trial.cost_of(window))
            print(f"Over {window}\n  CPU per attempt: {cost.describe_cpu()}")
            print(f"  Memory: {breakdown(cost.megabytes, 'MB')}")
    before, after = costs
    print(
        f"Late over early: {total(after.cpu_ms) / total(before.cpu_ms):.2f} times the CPU, "
        f"and {total(after.megabytes) / total(before.megabytes):.2f} times the memory\n"
        f"Its log: {describe_outcomes(tool, long)}"
    )

    # In turn, so that both find the same files cached.
    fresh, resumed = [], []
    for number in range(resumes):
        new = folder / f"fresh-{number}"
        fresh.append(seconds_to_start(tool, tool.prepare(new, server.url, in_flight), server, new, timeout))
        resumed.append(seconds_to_start(tool, [*UNRUT, "resume", long / "run"], server, long, timeout))
    if resumes:
        to_start, to_resume = statistics.median(fresh), statistics.median(resumed)
        print(
            f"To the first request, at the median of {resumes}: {to_resume:.1f} s on resuming and {to_start:.1f} s "
            f"afresh, so {to_resume - to_start:.1f} s beyond start-up"
        )
