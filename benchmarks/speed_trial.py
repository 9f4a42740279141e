"""One command against the server: following its progress, and what a window of its candidates cost."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopback import environment_for
from speed_processes import Tree, cpu_seconds, running
from speed_server import Server
from speed_tools import Command, Tool

_SECONDS_BETWEEN_POLLS = 0.02
_SECONDS_BETWEEN_MEMORY_SAMPLES = 10
_SECONDS_TO_STOP = 60


class TrialFailed(Exception):
    """The tool ended or stalled before it had asked for enough candidates."""


@dataclass(frozen=True)
class Window:
    """Candidates, counted from 1 in the order in which they are asked for."""

    first: int
    last: int

    def __str__(self) -> str:
        return f"candidates {self.first:,} to {self.last:,}"


@dataclass(frozen=True)
class Cost:
    """Both by kind of process."""

    cpu_ms: Mapping[str, float]
    """Per candidate, over a window."""
    megabytes: Mapping[str, float]
    """At the window's end."""
    server_cpu_ms: float

    def describe_cpu(self) -> str:
        return f"{breakdown(self.cpu_ms, 'ms', 1)}, and {self.server_cpu_ms:.1f} ms in the server"


class Trial:
    def __init__(self, tree: Tree, server: Server, output: Path, before: int, timeout: float) -> None:
        self.peak_megabytes: Mapping[str, float] = {}
        self._tree, self._server, self._output, self._before = tree, server, output, before
        self._deadline = tree.started + timeout
        self._sampled = tree.started

    def seconds_to_first_request(self) -> float:
        self._reach(1)
        started = self._tree.started
        return next(call.arrived for call in self._server.calls() if call.arrived > started) - started

    def cost_of(self, window: Window) -> Cost:
        first = self._reach(window.first)
        before, server_before = self._tree.cpu_seconds(), cpu_seconds(self._server.process)
        # Candidates come in bursts, so more may have been asked for than were waited for.
        candidates = self._reach(max(window.last, first + 1)) - first
        after, server_after = self._tree.cpu_seconds(), cpu_seconds(self._server.process)
        return Cost(
            cpu_ms={kind: 1000 * (after[kind] - before.get(kind, 0)) / candidates for kind in after},
            megabytes=self._sample_memory(),
            server_cpu_ms=1000 * (server_after - server_before) / candidates,
        )

    def _reach(self, candidate: int) -> int:
        while (reached := self._server.candidates - self._before) < candidate:
            now, ended = time.monotonic(), self._tree.root.poll() is not None
            if ended or now > self._deadline:
                raise TrialFailed(
                    f"The tool {'ended' if ended else 'ran past --timeout'} at candidate {reached:,} of {candidate:,}. "
                    f"Its last output:\n{self._output.read_text(errors='replace')[-2000:]}"
                )
            # Nothing is sampled during start-up, which is being timed.
            if reached and now - self._sampled > _SECONDS_BETWEEN_MEMORY_SAMPLES:
                self._sample_memory()
            time.sleep(_SECONDS_BETWEEN_POLLS)
        return reached

    def _sample_memory(self) -> Mapping[str, float]:
        megabytes = self._tree.megabytes()
        self._sampled = time.monotonic()
        self.peak_megabytes = max(self.peak_megabytes, megabytes, key=total)
        return megabytes


@contextmanager
def trying(tool: Tool, command: Command, server: Server, folder: Path, timeout: float) -> Iterator[Trial]:
    output, before = folder / "output.txt", server.candidates
    with running(command, environment_for(server.url), output, tool.kind_of, _SECONDS_TO_STOP) as tree:
        yield Trial(tree, server, output, before, timeout)


def seconds_to_start(tool: Tool, command: Command, server: Server, folder: Path, timeout: float) -> float:
    with trying(tool, command, server, folder, timeout) as trial:
        return trial.seconds_to_first_request()


def total(by_kind: Mapping[str, float]) -> float:
    return sum(by_kind.values())


def breakdown(by_kind: Mapping[str, float], unit: str, decimals: int = 0) -> str:
    parts = ", ".join(f"{kind} {by_kind[kind]:,.{decimals}f}" for kind in sorted(by_kind, key=str.lower))
    return f"{total(by_kind):,.{decimals}f} {unit} ({parts})"


def describe_outcomes(tool: Tool, folder: Path) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in tool.outcomes(folder).most_common()) or "nothing"
