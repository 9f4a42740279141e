"""A comparison as a picture: a row for each task, with its best score against spend and then each measure."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from unrut.core.palette import colors_of
from unrut.study.comparison import Comparison, Finding
from unrut.study.outcome import Outcome
from unrut.study.tables import ALL_TASKS, TITLES

_POINTS = 200
_WIDE_RANGE = 20


def draw(comparison: Comparison, outcomes: Sequence[Outcome], png: Path) -> None:
    tasks = list(dict.fromkeys(finding.task for finding in comparison.findings))
    colors = colors_of(run.strategy for run in comparison.runs)
    # Names come from the user, so a dollar sign must not start mathtext.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(15, 0.6 + len(tasks) * max(2.8, 1 + 0.3 * len(colors))), layout="constrained")
        rows = figure.subplots(len(tasks), 4, squeeze=False, width_ratios=(3, 2, 2, 2))
        for task, (curves, *panels) in zip(tasks, rows, strict=True):
            curves.set_title(task or ALL_TASKS, loc="left", fontweight="bold")
            if task is None:
                curves.set_axis_off()
            else:
                _curves(curves, [it for it in outcomes if it.trial.arm.task == task], colors)
            findings = [it for it in comparison.findings if it.task == task]
            for panel, measure in zip(panels, dict.fromkeys(it.measure for it in findings), strict=True):
                _measure(panel, comparison, [it for it in findings if it.measure == measure], colors)
                panel.tick_params(labelleft=panel is panels[0])
        lines = [Line2D([], [], color=color, linewidth=3) for color in colors.values()]
        figure.legend(lines, list(colors), loc="outside upper left", ncols=min(len(colors), 7), frameon=False)
        figure.supxlabel(
            "Small dots are runs and large ones means. A bar is the paired 95% interval against "
            f"{comparison.reference}: where it crosses the dashed line, there is no clear difference.",
            fontsize="medium",
        )
        figure.savefig(png, format="png", dpi=110)


def _curves(axes: Axes, outcomes: Sequence[Outcome], colors: Mapping[str, str]) -> None:
    task, limits = outcomes[0].task, outcomes[0].trial.arm.charter.config.budget.limits
    most = {unit: max((it.steps[-1].spent[unit] for it in outcomes if it.steps), default=0) for unit in limits}
    unit = max(limits, key=lambda unit: most[unit] / limits[unit])
    spends, shown = np.linspace(0, most[unit], _POINTS), []
    for strategy, color in colors.items():
        if own := [it for it in outcomes if it.trial.arm.strategy == strategy]:
            merits = np.median([[task.merit(it.best_by(unit, spend)) for spend in spends] for it in own], axis=0)
            scores = np.where(np.isfinite(merits), task.merit(1) * merits, np.nan)
            axes.plot(spends, scores, color=color, drawstyle="steps-post")
            shown += [score for score in scores[_POINTS // 10 :] if np.isfinite(score)]
    # The limits leave out the first tenth of the spend, whose poor scores would flatten the rest.
    if shown and (low := min(shown)) < (high := max(shown)):
        if 0 < _WIDE_RANGE * low < high:
            axes.set(yscale="log", ylim=(low / 1.3, high * 1.3))
            axes.yaxis.set_major_formatter("{x:g}")  # The usual labels are mathtext, which is off.
        else:
            axes.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    better = "higher" if task.direction == "maximize" else "lower"
    axes.set(xlabel=f"Spend in {unit}", ylabel=f"Median best ({better} is better)")


def _measure(axes: Axes, comparison: Comparison, findings: Sequence[Finding], colors: Mapping[str, str]) -> None:
    task, measure = findings[0].task, findings[0].measure
    runs = [run for run in comparison.runs if task in (None, run.task) and getattr(run, measure) is not None]
    theirs = [getattr(run, measure) for run in runs if run.strategy == comparison.reference]
    if theirs:
        axes.axvline(fmean(theirs), color="grey", linestyle="--", linewidth=1)
    for row, finding in enumerate(findings):
        color = colors[finding.strategy]
        values = [getattr(run, measure) for run in runs if run.strategy == finding.strategy]
        axes.plot(values, [row + 0.22] * len(values), ".", color=color, alpha=0.5)
        if finding.interval:
            axes.plot(np.add(finding.interval, fmean(theirs)), [row, row], color=color, linewidth=2)
        if finding.mean is not None:
            axes.plot(finding.mean, row, "o", color=color)
    axes.set_yticks(range(len(findings)), [finding.strategy for finding in findings])
    axes.set(xlabel=TITLES[measure], ylim=(len(findings) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4)
