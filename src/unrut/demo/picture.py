"""Draws fitted formulas over the data."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unrut.demo.task.formula import parse
from unrut.demo.task.points import read_points

_MAX_CURVES = 8
_MAX_LABEL = 40
_MAX_FORMULA = 70


@dataclass(frozen=True)
class Curve:
    """A scored formula: its artifact's `text`, and the `score` and `metrics` that the evaluator gave it."""

    label: str
    text: str
    score: float
    metrics: dict[str, float]


def draw(folder: Path, curves: Sequence[Curve], png: Path) -> None:
    """Draw the best `curves` over the data of the task in `folder`, and under them what each one misses by."""
    import matplotlib
    from matplotlib.figure import Figure

    x, y = read_points(folder)
    grid = np.linspace(x.scaled[0], x.scaled[-1], 600)
    # Names come from the user and formulas from a model, so a dollar sign must not start mathtext.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(10, 8), layout="constrained")
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        handles = top.plot(x.values, y.values, "o", color="black", markersize=4 if len(x.values) < 200 else 1, zorder=3)
        labels = ["data"]
        reach = 0.0
        for rank, curve in enumerate(sorted(curves, key=lambda curve: curve.score)[:_MAX_CURVES]):
            formula = parse(curve.text)
            values = np.array([curve.metrics[f"fitted_{name}"] for name in formula.parameters])
            misses = (formula(x.scaled, values) - y.scaled) * y.unit
            style = {"color": f"C{rank}", "linewidth": 1.2 if rank else 2.5, "zorder": 2.5 - rank / 100}
            handles += top.plot(grid * x.unit + x.origin, formula(grid, values) * y.unit + y.origin, **style)
            bottom.plot(x.values, misses, **style)
            labels.append(
                f"{_short(curve.label, _MAX_LABEL)}, error {curve.score:.3g}:  y = {_short(formula.text, _MAX_FORMULA)}"
            )
            reach = reach or 2.5 * float(np.abs(misses).max())
        # The limits follow the data and the best curve, so that a poor one cannot flatten the picture.
        margin = np.ptp(y.values) / 10
        top.set(ylabel=y.name, ylim=(y.values.min() - margin, y.values.max() + margin))
        top.set_title(f"The best formula of each approach\nx = {x.definition},  y = {y.definition}")
        bottom.set(xlabel=x.name, ylabel="curve minus data", ylim=(-reach, reach) if reach else None)
        bottom.axhline(0, color="black", linewidth=0.6)
        figure.legend(handles, labels, loc="outside lower left", frameon=False)
        png.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(png, format="png", dpi=120)


def _short(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
