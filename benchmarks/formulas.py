"""Formula finding on NIST's data sets with a real model. Run it again with the same arguments to resume.

    python -m benchmarks.formulas {first,second} OUT NIST_FOLDER [--model NAME] [options of unrut compare]

Each part's data sets, seeds and strategies were fixed before it was run. In both:
- The task is the demo's, with patience 2, so that a collapse can be found within 60 calls.
- The aim is twice the good approaches of `independent`, and a best score no worse than that of `hinted`.
- Good approaches are counted by unrut's instrument, and by the two labellings in `formulas_variety`.

The second part tests, on other data and seeds, the remedies for what the first one found. `impatient` is the candidate.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from unrut import demo

CALLS = 60
SEEDS = 3
SETTINGS = {"budget.attempts": CALLS, "controller.patience": 2, "runtime": "inline"}
_FIRST_DATA_LINE = 60


class Part(NamedTuple):
    first_seeds: dict[str, int]
    """By data set."""
    strategies: tuple[str, ...]


def _own(name: str) -> str:
    return str(Path(__file__).with_name(f"{name}.yaml"))


PARTS = {
    "first": Part(
        {"Eckerle4": 0, "Rat43": 0, "Thurber": 0},
        ("independent", "hinted", "parallel", _own("no-intents"), "unrut"),
    ),
    "second": Part(
        {"Gauss1": 10, "Kirby2": 20, "Misra1a": 30},
        ("independent", "hinted", "unrut", _own("no-reflection"), _own("impatient")),
    ),
}


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("out", type=lambda path: Path(path).absolute())
    return parser


def config_of(out: Path, name: str) -> Path:
    return out / "tasks" / name / "run.yaml"


def prepare(nist: Path, out: Path, name: str, seed: int, model: str | None) -> Path:
    rows = (line.split() for line in (nist / f"{name}.dat").read_text().splitlines()[_FIRST_DATA_LINE:])
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as data:
        print("x,y", *(f"{x},{y}" for y, x in filter(None, rows)), sep="\n", file=data, flush=True)
        config = demo.prepare(config_of(out, name).parent, Path(data.name), model)
    config.write_text(f"{config.read_text()}seed: {seed}\n")
    return config


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("nist", type=Path, help="a folder of NIST StRD nonlinear regression files, such as Rat43.dat")
    parser.add_argument("--model", help="any LiteLLM name; by default the demo's local model")
    parser.add_argument("--only", metavar="SET", help="one of the part's data sets")
    given, more = parser.parse_known_args()
    part = PARTS[given.part]
    sets = {name: seed for name, seed in part.first_seeds.items() if given.only in (None, name)}
    configs = [prepare(given.nist, given.out, name, seed, given.model) for name, seed in sets.items()]
    options = [f"--strategies={','.join(part.strategies)}", f"--seeds={SEEDS}", f"--out={given.out}", "--parallel=5"]
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    sys.exit(subprocess.call([sys.executable, "-m", "unrut", "compare", *configs, *options, *settings, *more]))


if __name__ == "__main__":
    main()
