"""How close each tool comes to the rate that the model's latency allows."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from speed_server import Call, Latency, serving
from speed_tools import Tool
from speed_trial import Window, breakdown, describe_outcomes, total, trying


@dataclass(frozen=True)
class Case:
    in_flight: int
    latency: Latency
    window: Window
    programs: Path | None = None


CASES = {
    "steady": Case(64, Latency(1), Window(1_500, 3_000)),
    "uneven": Case(32, Latency(1, sigma=1), Window(300, 1_800)),
    "wide": Case(1_000, Latency(30), Window(1_500, 4_500)),
}


@dataclass(frozen=True)
class Flow:
    seconds: float
    candidates_per_second: float
    calls_per_second: float
    mean_in_flight: float
    most_in_flight: int


def flow_of(calls: Sequence[Call], window: Window) -> Flow:
    """Between the requests for the window's first and last candidates.

    A call counts by the share of it that lies between them. At a fixed latency calls come in waves, and a count of
    whole calls would gain or lose up to a wave, by where the window's edges happen to fall.
    """
    asked = [call.arrived for call in calls if call.is_candidate]
    start, end = asked[window.first - 1], asked[window.last - 1]
    inside = [(call, min(call.due, end) - max(call.arrived, start)) for call in calls]
    inside = [(call, seconds) for call, seconds in inside if seconds > 0]
    shares = [(call, seconds / (call.due - call.arrived)) for call, seconds in inside]
    changes = sorted(change for call, _ in inside for change in ((call.arrived, 1), (call.due, -1)))
    return Flow(
        seconds=end - start,
        candidates_per_second=sum(share for call, share in shares if call.is_candidate) / (end - start),
        calls_per_second=sum(share for _, share in shares) / (end - start),
        mean_in_flight=sum(seconds for _, seconds in inside) / (end - start),
        most_in_flight=max(itertools.accumulate(step for _, step in changes)),
    )


def compare(tools: Mapping[str, Tool], case: Case, folder: Path, timeout: float) -> None:
    print(f"{case.in_flight:,} in flight at {case.latency}, over {case.window}")
    results = {name: _measure(name, tool, case, folder / name, timeout) for name, tool in tools.items()}
    (first, (rate, megabytes)), *others = results.items()
    for other, (its_rate, its_megabytes) in others:
        print(
            f"\n{first} over {other}: {rate / its_rate:.2f} times the candidates a second, "
            f"in {megabytes / its_megabytes:.2f} times the memory"
        )


def _measure(name: str, tool: Tool, case: Case, folder: Path, timeout: float) -> tuple[float, float]:
    """Print a tool's figures, and give its candidates a second and its peak megabytes."""
    with serving(case.latency, case.programs) as server:
        with trying(tool, tool.prepare(folder, server.url, case.in_flight), server, folder, timeout) as trial:
            start_up = trial.seconds_to_first_request()
            cost = trial.cost_of(case.window)
        flow = flow_of(server.calls(), case.window)
    ideal = case.in_flight / case.latency.mean
    print(
        f"\n{name}\n"
        f"  Rate: {flow.candidates_per_second:.1f} candidates a second over {flow.seconds:.1f} s, "
        f"at {flow.calls_per_second / flow.candidates_per_second:.2f} calls each\n"
        f"  Share of the ideal {ideal:.1f} calls a second: {flow.calls_per_second / ideal:.1%}\n"
        f"  Slots busy: {flow.mean_in_flight / case.in_flight:.1%}, with at most {flow.most_in_flight:,} in flight\n"
        f"  CPU per candidate: {cost.describe_cpu()}\n"
        f"  Peak memory: {breakdown(trial.peak_megabytes, 'MB')}\n"
        f"  From the command to the first request: {start_up:.1f} s\n"
        f"  Its log: {describe_outcomes(tool, folder)}"
    )
    return flow.candidates_per_second, total(trial.peak_megabytes)
