"""A study's report: tables for a terminal and a spreadsheet, and a picture."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from unrut.archive.files import drawing, write_csv
from unrut.core.config.run import Budget
from unrut.core.errors import UnrutError
from unrut.core.palette import colors_of
from unrut.core.paths import STUDY_MARKER
from unrut.core.scores import score_text
from unrut.core.text import count
from unrut.study.comparison import FEWEST_PAIRS, UNCLEAR, Comparison, Finding, Measure, Outcome, RunFigures
from unrut.study.design import unit_of
from unrut.views import words

FILES = _TABLE, _PICTURE, _RUNS, _JSON = "comparison.txt", "comparison.png", "runs.csv", "comparison.json"
_TITLES: dict[Measure, str] = {
    "best": "Best score",
    "rank": "Rank of the best score",
    "good_approaches": "Good approaches",
    "concentration": "Concentration",
}
_ALL_TASKS = "All tasks"
_POINTS = 200
_WIDE_RANGE = 20


def write_report(comparison: Comparison, outcomes: Sequence[Outcome], folder: Path) -> None:
    try:
        (folder / STUDY_MARKER).touch()  # So that no report travels with an evaluator, for candidates to read.
        (folder / _JSON).write_text(comparison.model_dump_json(indent=2), encoding="utf-8")
        with (folder / _TABLE).open("w", encoding="utf-8") as file:
            Console(file=file, width=160, color_system=None).print(summary(comparison, outcomes))
        _write_runs(comparison.runs, folder / _RUNS)
        draw(comparison, outcomes, folder / _PICTURE)
    except OSError as error:
        raise UnrutError(
            f"The report cannot be written in {folder}: {error.strerror}. The runs are recorded, "
            "so the same command writes it at no cost."
        ) from None


def summary(comparison: Comparison, outcomes: Sequence[Outcome]) -> RenderableType:
    tasks = dict.fromkeys(finding.task for finding in comparison.findings)
    notes = (Text(words.inert(note)) for note in _notes(comparison))
    return Group(*(_table(comparison, outcomes, task) for task in tasks), *notes)


def allowance(budget: Budget) -> str:
    """As in "200 calls, within $5": the limit that is made equal, and then the caps."""
    amounts = {unit: f"${it:,g}" if unit == "usd" else f"{it:,.10g} {unit}" for unit, it in budget.limits.items()}
    equal = amounts.pop(unit_of(budget))
    return f"{equal}, within {' and '.join(amounts.values())}" if amounts else equal


def _write_runs(runs: Sequence[RunFigures], path: Path) -> None:
    rows = [run.model_dump(exclude={"usage", "notes"}) | run.usage.model_dump(exclude={"estimated"}) for run in runs]
    write_csv(path, [list(rows[0]), *(list(row.values()) for row in rows)])


def _table(comparison: Comparison, outcomes: Sequence[Outcome], task: str | None) -> Table:
    findings = [finding for finding in comparison.findings if finding.task == task]
    outcomes = [it for it in outcomes if task in (None, it.task_name)]
    title = _ALL_TASKS
    if task:
        good = score_text(comparison.good_scores[task])
        title = f"{task}: each run gets {allowance(outcomes[0].budget)}; a good attempt scores {good} or better"
    table = Table(
        title=Text(words.inert(title), "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
        pad_edge=False,
    )
    for heading in ("Strategy", *dict.fromkeys(_TITLES[it.measure] for it in findings), "Mean spend; all remedies"):
        table.add_column(heading, overflow="fold")
    for strategy in dict.fromkeys(finding.strategy for finding in findings):
        runs = [run for run in comparison.runs if run.strategy == strategy and task in (None, run.task)]
        name = Text.assemble((words.inert(strategy), "bold"), "\n", count(len(runs), "run"))
        cells = (_cell(finding) for finding in findings if finding.strategy == strategy)
        share = fmean(it.share_spent for it in outcomes if it.strategy == strategy)
        spend = [f"{share:.0%} of the budget", _spend(runs), *_remedies(runs)]
        table.add_row(name, *cells, "\n".join(spend), end_section=True)
    return table


def _cell(finding: Finding) -> Text:
    if finding.mean is None:
        return Text("not in every run")
    lines = [Text(score_text(finding.mean) if finding.measure == "best" else f"{finding.mean:.2f}")]
    if finding.difference is not None:
        bounds = " [{:.3g}, {:.3g}]".format(*finding.interval) if finding.interval else ""
        style = "dim" if finding.verdict == UNCLEAR else "bold"
        lines += [Text(f"{finding.difference:+.3g}{bounds}", style), Text(finding.verdict or "", style)]
    return Text("\n").join(lines)


def _spend(runs: Sequence[RunFigures]) -> str:
    prices = [run.usage.usd for run in runs if run.usage.usd is not None]
    return (
        f"{fmean(run.attempts for run in runs):,.0f} attempts, {fmean(run.usage.calls for run in runs):,.0f} calls\n"
        f"{fmean(run.usage.tokens for run in runs):,.0f} tokens\n"
        f"{words.dollars(fmean(prices) if len(prices) == len(runs) else None)}"
    )


def _remedies(runs: Sequence[RunFigures]) -> list[str]:
    totals = {
        "reassign": sum(run.reassignments for run in runs),
        "restart": sum(run.restarts for run in runs),
        "reveal": sum(run.reveals for run in runs),
    }
    return words.remedies(totals)


def _notes(comparison: Comparison) -> Iterator[str]:
    yield f"Under each mean: its difference from {comparison.reference}, paired by seed, with a 95% interval."
    if any(finding.seeds < FEWEST_PAIRS for finding in comparison.findings):
        yield f"An interval needs {FEWEST_PAIRS} seeds or more."
    for note in dict.fromkeys(note for run in comparison.runs for note in run.notes):
        names = [f"{run.task}, {run.strategy}, seed {run.seed}" for run in comparison.runs if note in run.notes]
        yield f"{names[0]}{f', and {len(names) - 1} more' * (len(names) > 1)}: {note}"
    if len(comparison.runs) < comparison.planned_runs:
        yield f"Only {len(comparison.runs)} of {count(comparison.planned_runs, 'run')} are complete."


def draw(comparison: Comparison, outcomes: Sequence[Outcome], png: Path) -> None:
    """A row for each task, with its best score against spend and then each measure."""
    tasks = list(dict.fromkeys(finding.task for finding in comparison.findings))
    colors = colors_of(run.strategy for run in comparison.runs)
    with drawing(png, (15, 0.6 + len(tasks) * max(2.8, 1 + 0.3 * len(colors))), dpi=110) as figure:
        rows = figure.subplots(len(tasks), 4, squeeze=False, width_ratios=(3, 2, 2, 2))
        for task, (curves, *panels) in zip(tasks, rows, strict=True):
            curves.set_title(task or _ALL_TASKS, loc="left", fontweight="bold")
            if task is None:
                curves.set_axis_off()
            else:
                _draw_curves(curves, [it for it in outcomes if it.task_name == task], colors)
            findings = [it for it in comparison.findings if it.task == task]
            for panel, measure in zip(panels, dict.fromkeys(it.measure for it in findings), strict=True):
                _draw_measure(panel, comparison, [it for it in findings if it.measure == measure], colors)
                panel.tick_params(labelleft=panel is panels[0])
        lines = [Line2D([], [], color=color, linewidth=3) for color in colors.values()]
        figure.legend(lines, list(colors), loc="outside upper left", ncols=min(len(colors), 9), frameon=False)
        figure.supxlabel(
            "Small dots are runs and large ones means. A bar is the paired 95% interval against "
            f"{comparison.reference}: where it crosses the dashed line, there is no clear difference.",
            fontsize="medium",
        )


def _draw_curves(axes: Axes, outcomes: Sequence[Outcome], colors: Mapping[str, str]) -> None:
    task, unit = outcomes[0].task, unit_of(outcomes[0].budget)
    most = max((it.steps[-1].spent for it in outcomes if it.steps), default=0)
    spends, shown = np.linspace(0, most, _POINTS), []
    for strategy, color in colors.items():
        if own := [it for it in outcomes if it.strategy == strategy]:
            merits = np.median([[task.merit(it.best_by(spend)) for spend in spends] for it in own], axis=0)
            scores = np.where(np.isfinite(merits), task.merit(1) * merits, np.nan)
            axes.plot(spends, scores, color=color, drawstyle="steps-post")
            shown += [score for score in scores[_POINTS // 10 :] if np.isfinite(score)]
    # The limits leave out the first tenth of the spend, whose poor scores would flatten the rest.
    if shown and (low := min(shown)) < (high := max(shown)):
        if 0 < _WIDE_RANGE * low < high:
            axes.set(yscale="log", ylim=(low / 1.3, high * 1.3))
            axes.yaxis.set_major_formatter("{x:g}")  # The usual labels are mathtext, which is off.
            axes.yaxis.set_minor_formatter("")
        else:
            axes.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    better = "higher" if task.direction == "maximize" else "lower"
    axes.set(xlabel=f"Spend in {'dollars' if unit == 'usd' else unit}", ylabel=f"Median best ({better} is better)")


def _draw_measure(axes: Axes, comparison: Comparison, findings: Sequence[Finding], colors: Mapping[str, str]) -> None:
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
    axes.set(xlabel=_TITLES[measure], ylim=(len(findings) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4)
