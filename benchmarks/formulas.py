"""Formula finding on NIST's data sets with a real model. Run it again with the same arguments to resume.

    python -m benchmarks.formulas NIST_FOLDER OUT [--sets A,B,C] [--model NAME]

The protocol, fixed before any result was seen:
- The demo's task, prompts and intents, with patience 2, so that a collapse can be found within 60 calls.
- Eckerle4, Rat43 and Thurber, with seeds 0 to 2. Gauss1, Kirby2 and Misra1a are kept back to confirm a change.
- The aim: twice the good approaches of `independent`, and a best score no worse than that of `hinted`.
- Good approaches are counted by unrut's instrument, and by the two labellings in `formulas_variety`.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from unrut import demo

CALLS = 60
SEEDS = 3
SETTINGS = {"budget.attempts": CALLS, "controller.patience": 2, "runtime": "inline"}
STRATEGIES = ("independent", "hinted", "parallel", str(Path(__file__).with_name("no-intents.yaml")), "unrut")
_FIRST_DATA_LINE = 60


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", default="Eckerle4,Rat43,Thurber", type=lambda names: names.split(","))
    parser.add_argument("--strategies", default=STRATEGIES, type=lambda names: names.split(","))
    return parser


def config_of(out: Path, name: str) -> Path:
    return out / "tasks" / name / "run.yaml"


def prepare(nist: Path, out: Path, name: str, model: str | None) -> Path:
    rows = (line.split() for line in (nist / f"{name}.dat").read_text().splitlines()[_FIRST_DATA_LINE:])
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as data:
        print("x,y", *(f"{x},{y}" for y, x in filter(None, rows)), sep="\n", file=data, flush=True)
        return demo.prepare(config_of(out, name).parent, Path(data.name), model)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("nist", type=Path, help="a folder of NIST StRD nonlinear regression files, such as Rat43.dat")
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", help="any LiteLLM name; by default the demo's local model")
    words, more = parser.parse_known_args()
    configs = [prepare(words.nist, words.out, name, words.model) for name in words.sets]
    options = [f"--strategies={','.join(words.strategies)}", f"--seeds={SEEDS}", f"--out={words.out}", "--parallel=5"]
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    sys.exit(subprocess.call([sys.executable, "-m", "unrut", "compare", *configs, *options, *settings, *more]))


if __name__ == "__main__":
    main()
