"""How fast unrut runs, and OpenEvolve beside it, against a loopback server. It needs Linux and an idle machine.

    python benchmarks/speed.py rate steady --tool unrut openevolve --openevolve VENV/bin/python
    python benchmarks/speed.py rate uneven
    python benchmarks/speed.py rate wide
    python benchmarks/speed.py endurance
    python benchmarks/speed.py start
    python benchmarks/speed.py evaluation
    python benchmarks/speed.py commands

Both tools run through their own commands. unrut has its default settings, so it also plans, reflects and referees.
OpenEvolve rewrites whole programs of any length, and otherwise has its defaults. Give it an environment of its own.
"""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import speed_commands
import speed_endurance
import speed_rate
from speed_server import Latency, serving
from speed_tools import MOST_OPENEVOLVE_WORKERS, OpenEvolve, Tool, Unrut
from speed_trial import TrialFailed, Window

Row = Callable[[argparse.Namespace, Path], None]


def rate(options: argparse.Namespace, folder: Path) -> None:
    """The share of the ideal rate and of slots busy, with memory, CPU and start-up."""
    usual = speed_rate.CASES[options.case]
    case = speed_rate.Case(
        in_flight=options.in_flight or usual.in_flight,
        latency=Latency(
            mean=usual.latency.mean if options.latency is None else options.latency,
            sigma=usual.latency.sigma if options.sigma is None else options.sigma,
        ),
        window=Window(*options.window) if options.window else usual.window,
        programs=options.programs,
    )
    if case.latency.mean <= 0:
        sys.exit("--latency must be above 0, or there is no ideal rate.")
    if case.window.last - case.window.first < case.in_flight:
        sys.exit(f"--window must span at least the {case.in_flight:,} candidates that are in flight at once.")
    tools = {name: _tool(name, options.openevolve, case.in_flight) for name in options.tool}
    speed_rate.compare(tools, case, folder, options.timeout)


def endurance(options: argparse.Namespace, folder: Path) -> None:
    """CPU per attempt and memory, early and late in a long run; then the time to resume it."""
    half = options.span // 2
    early = Window(options.early - half, options.early - half + options.span)
    late = Window(options.attempts - options.span, options.attempts)
    if early.first < 1 or early.last > late.first:
        sys.exit(f"The two windows, {early} and {late}, do not fit in the run one after the other. Lower --span.")
    with serving(Latency(0), options.programs) as server:
        speed_endurance.measure(
            early, late, server, options.in_flight, resumes=options.resumes, folder=folder, timeout=options.timeout
        )


def start(options: argparse.Namespace, folder: Path) -> None:
    """The time from the command to the first request, beside the time to import LiteLLM."""
    speed_commands.measure_start(options.repeats, folder, options.timeout)


def evaluation(options: argparse.Namespace, folder: Path) -> None:
    """The overhead of one sandboxed evaluation that uses NumPy and SciPy."""
    import speed_evaluation  # It alone loads unrut, which the server's process would otherwise load too.

    speed_evaluation.measure(options.repeats, folder)


def commands(options: argparse.Namespace, folder: Path) -> None:
    """The time that `--help` and `status` take."""
    speed_commands.measure(
        options.run, attempts=options.attempts, repeats=options.repeats, folder=folder, timeout=options.timeout
    )


def _tool(name: str, python: Path | None, in_flight: int) -> Tool:
    if name != "openevolve":
        return Unrut()
    if python is None:
        sys.exit("Give --openevolve the Python of an environment in which OpenEvolve is installed.")
    if in_flight > MOST_OPENEVOLVE_WORKERS:
        sys.exit(f"OpenEvolve takes a process for each call in flight, and is not run above {MOST_OPENEVOLVE_WORKERS}.")
    tool = OpenEvolve(python)
    print(f"OpenEvolve {tool.version()}")
    return tool


def _at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    rows, count = parser.add_subparsers(required=True), _at_least(1)

    def row(function: Row) -> Callable[..., Any]:
        it = rows.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        it.set_defaults(row=function)
        it.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which the runs are left")
        if function is not evaluation:
            it.add_argument("--timeout", type=float, default=3_600, help="seconds that one command may take")
        return it.add_argument

    option = row(rate)
    option("case", nargs="?", choices=speed_rate.CASES, default="steady", help="gives the sizes that you do not")
    option("--tool", nargs="+", choices=("unrut", "openevolve"), default=["unrut"])
    option("--openevolve", type=Path, metavar="PYTHON", help="an interpreter that has OpenEvolve")
    option("--programs", type=Path, metavar="FOLDER", help="Python files, one of which each candidate begins with")
    option("--in-flight", type=count)
    option("--latency", type=float, help="mean seconds")
    option("--sigma", type=float, help="of the latency's logarithm; at 0 it is fixed")
    option("--window", type=count, nargs=2, metavar=("FIRST", "LAST"), help="the candidates that are measured")

    option = row(endurance)
    option("--attempts", type=count, default=20_000)
    option("--early", type=count, default=2_000, help="the middle of the early window")
    option("--span", type=count, default=1_000, help="attempts in each window")
    option("--in-flight", type=count, default=64)
    option("--resumes", type=_at_least(0), default=3)
    option("--programs", type=Path, metavar="FOLDER", help="as for `rate`")

    option = row(start)
    option("--repeats", type=count, default=3)

    option = row(evaluation)
    option("--repeats", type=_at_least(2), default=500)

    option = row(commands)
    option("--run", type=Path, help="a run for `status`; by default one is made")
    option("--attempts", type=count, default=200, help="of the run that is made")
    option("--repeats", type=count, default=9)
    return parser


def main() -> None:
    options = _parser().parse_args()
    # As an exception, a SIGTERM unwinds the blocks that end the tool and the server.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.keep and options.keep.exists():
        sys.exit(f"{options.keep} exists already. Give --keep a new folder.")
    with tempfile.TemporaryDirectory(prefix="speed-") as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            options.row(options, folder)
        except TrialFailed as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
