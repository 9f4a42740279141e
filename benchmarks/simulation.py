"""A SIMULATION of when to restart and reveal. `simulated_world` states its assumptions. It prints a Markdown table.

python -m benchmarks.simulation [--seeds N]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

from benchmarks.simulated_world import LANDSCAPES, World
from unrut.orchestrator.runtime import cores
from unrut.study.intervals import interval

NEVER = {"controller.restart": "never"}
# Each row's settings and instrument. It is compared with never restarting, on the same instrument.
ROWS: dict[str, tuple[dict[str, Any], str]] = {
    **{f"`patience: {n}`": ({"controller.patience": n}, "exact") for n in (1, 3, 6, 12)},
    **{f"`restart: {{every: {n}}}`": ({"controller.restart.every": n}, "exact") for n in (5, 10)},
    **{f"`reveal_after: {n}`": ({"controller.reveal_after": n}, "exact") for n in (1, 8, "never")},
    **{f"An instrument that {fault}": ({}, fault) for fault in ("splits", "merges")},
}


def column(seeds: int, world: World) -> list[str]:
    instruments = dict.fromkeys(instrument for _, instrument in ROWS.values())
    never = {it: [replace(world, instrument=it).play(NEVER, seed).best for seed in range(seeds)] for it in instruments}
    cells = [f"{100 * fmean(never['exact']):.1f}"]
    for settings, instrument in ROWS.values():
        runs = [replace(world, instrument=instrument).play(settings, seed) for seed in range(seeds)]
        gains = [100 * (run.best - other) for run, other in zip(runs, never[instrument], strict=True)]
        low, high = interval(gains)
        bold = "" if low <= 0 <= high else "**"
        restarts = fmean(run.restarts for run in runs)
        cells.append(f"{bold}{fmean(gains):+.1f}{bold} ±{(high - low) / 2:.1f} ({restarts:.1f})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    worlds = [World(landscape, has_intents) for has_intents, landscape in product((False, True), LANDSCAPES)]
    with ProcessPoolExecutor(cores()) as pool:
        columns = list(pool.map(partial(column, parser.parse_args().seeds), worlds))
    print(
        "| Simulated", *(f"{it.landscape}, {'4' if it.has_intents else 'no'} intents" for it in worlds), "", sep=" | "
    )
    print("|---" * (len(worlds) + 1) + "|")
    for name, *cells in zip(["Best score with `restart: never`", *ROWS], *columns, strict=True):
        print(f"| {name}", *cells, "", sep=" | ")


if __name__ == "__main__":
    main()
