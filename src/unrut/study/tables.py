"""A comparison as tables: for a terminal, and for a spreadsheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from unrut.archive.spreadsheet import write_csv
from unrut.core.text import count
from unrut.dashboard import words
from unrut.study.comparison import UNCLEAR, Comparison, Finding, Measure, Run
from unrut.study.intervals import FEWEST_PAIRS

TITLES: dict[Measure, str] = {
    "best": "Best score",
    "rank": "Rank of the best score",
    "good_approaches": "Good approaches",
    "concentration": "Concentration",
}
ALL_TASKS = "All tasks"


def summary(comparison: Comparison) -> RenderableType:
    tasks = dict.fromkeys(finding.task for finding in comparison.findings)
    notes = (Text(words.inert(note)) for note in _notes(comparison))
    return Group(*(_table(comparison, task) for task in tasks), *notes)


def write_runs(runs: Sequence[Run], path: Path) -> None:
    rows = [run.model_dump(exclude={"usage", "notes"}) | run.usage.model_dump(exclude={"estimated"}) for run in runs]
    write_csv(path, [list(rows[0]), *(list(row.values()) for row in rows)])


def _table(comparison: Comparison, task: str | None) -> Table:
    findings = [finding for finding in comparison.findings if finding.task == task]
    title = f"{task}: a good attempt scores {words.score(comparison.good_scores[task])} or better" if task else None
    table = Table(
        title=Text(words.inert(title or ALL_TASKS), "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
        pad_edge=False,
    )
    for heading in ("Strategy", *dict.fromkeys(TITLES[it.measure] for it in findings), "Mean spend; all remedies"):
        table.add_column(heading, overflow="fold")
    for strategy in dict.fromkeys(finding.strategy for finding in findings):
        runs = [run for run in comparison.runs if run.strategy == strategy and task in (None, run.task)]
        name = Text.assemble((words.inert(strategy), "bold"), "\n", count(len(runs), "run"))
        cells = (_cell(finding) for finding in findings if finding.strategy == strategy)
        table.add_row(name, *cells, "\n".join([_spend(runs), *_remedies(runs)]), end_section=True)
    return table


def _cell(finding: Finding) -> Text:
    if finding.mean is None:
        return Text("not in every run")
    lines = [Text(words.score(finding.mean) if finding.measure == "best" else f"{finding.mean:.2f}")]
    if finding.difference is not None:
        bounds = " [{:.3g}, {:.3g}]".format(*finding.interval) if finding.interval else ""
        style = "dim" if finding.verdict == UNCLEAR else "bold"
        lines += [Text(f"{finding.difference:+.3g}{bounds}", style), Text(finding.verdict or "", style)]
    return Text("\n").join(lines)


def _spend(runs: Sequence[Run]) -> str:
    prices = [run.usage.usd for run in runs if run.usage.usd is not None]
    return (
        f"{fmean(run.attempts for run in runs):,.0f} attempts, {fmean(run.usage.calls for run in runs):,.0f} calls\n"
        f"{fmean(run.usage.tokens for run in runs):,.0f} tokens\n"
        f"{words.dollars(fmean(prices) if len(prices) == len(runs) else None)}"
    )


def _remedies(runs: Sequence[Run]) -> list[str]:
    totals = {
        "reassignment": sum(run.reassignments for run in runs),
        "restart": sum(run.restarts for run in runs),
        "reveal": sum(run.reveals for run in runs),
    }
    return [count(total, name) for name, total in totals.items() if total]


def _notes(comparison: Comparison) -> Iterator[str]:
    yield f"Under each mean: its difference from {comparison.reference}, paired by seed, with a 95% interval."
    if any(finding.seeds < FEWEST_PAIRS for finding in comparison.findings):
        yield f"An interval needs {FEWEST_PAIRS} seeds or more."
    for note in dict.fromkeys(note for run in comparison.runs for note in run.notes):
        names = [f"{run.task}, {run.strategy}, seed {run.seed}" for run in comparison.runs if note in run.notes]
        yield f"{names[0]}{f', and {len(names) - 1} more' * (len(names) > 1)}: {note}"
    if len(comparison.runs) < comparison.planned_runs:
        yield f"Only {len(comparison.runs)} of {count(comparison.planned_runs, 'run')} are complete."
