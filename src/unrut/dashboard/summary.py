"""A run's standing in a few lines and a table, as `unrut status` prints it and as a run ends."""

from collections import Counter

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from unrut.archive.export import Result
from unrut.archive.folder import RunFolder
from unrut.archive.solve_rates import SuiteResult
from unrut.core.text import count
from unrut.dashboard import words

_PORTFOLIO_ROWS = 12
_STYLES = {"running": "cyan", "finished": "green", "interrupted": "yellow", "failed": "red", "crashed": "red"}


def summary(result: Result) -> RenderableType:
    lines = [Text.assemble((result.state.capitalize() + ".", f"bold {_STYLES[result.state]}"), " ", _why(result))]
    lines += [Text(words.inert(line)) for line in _facts(result)]
    lines += [Text(words.inert(f"Note: {note}"), "yellow") for note in result.notes]
    table = [_trials(result.suite)] if result.suite else [_portfolio(result)] if result.portfolio else []
    return Group(*lines, *table)


def where(result: Result) -> list[str]:
    """The paths that a user wants next."""
    best = RunFolder(result.path).best
    files = [path for path in best.rglob("*") if path.is_file()]
    artifact = [f"Best artifact: {files[0] if len(files) == 1 else best}"] if files else []
    return [f"Run folder: {result.path}", *artifact]


def _why(result: Result) -> str:
    if result.state == "crashed":
        return "Its driver is gone. All that it recorded is kept."
    return words.inert(result.stop_reason or "")


def _facts(result: Result) -> list[str]:
    cost = f"{words.spend(len(result.attempts), result.usage)}, in {words.duration(result.seconds)}"
    if suite := result.suite:
        problems = f"{count(suite.problems, 'problem')}, of which {suite.finished} are finished"
        facts = [f"Solved {len(suite.solved)} of {problems}. Spent: {cost}."]
    elif result.best is None:
        facts = [f"No valid result from {cost}."]
    elif result.best == result.baseline:
        facts = [f"Nothing beat the starting program's {words.score(result.best.score)} in {cost}."]
    else:
        start = f", from a baseline of {words.score(result.baseline.score)}" if result.baseline else ""
        facts = [f"Best score {words.score(result.best.score)} by {result.best.id}{start}. Spent: {cost}."]
    if failures := Counter(it.status.replace("_", " ") for it in result.attempts if it.status != "ok"):
        facts.append(f"Without a score: {', '.join(f'{n:,} {status}' for status, n in failures.most_common())}.")
    if result.best and result.best.judged:
        facts.append("Scores are a model judge's opinion, not a measurement.")
    if result.false_positive_rate is not None:
        facts.append(
            f"{result.false_positive_rate:.0%} of the attempts that passed their own tests failed the real ones."
        )
    if readings := [reading for reading in result.readings if reading.enough_evidence and not result.suite]:
        # The polish concentrates a cohort on purpose, which says nothing of how the search went.
        last = next((reading for reading in reversed(readings) if reading.planned < 1), readings[-1])
        facts.append(
            f"Concentration {last.concentration:.2f}, with {last.effective_approaches:.1f} effective approaches among "
            f"{last.n} lineages, after attempt {last.after}." + (" It rests mostly on unsure pairs." * last.doubtful)
        )
    kinds = [decision.kind for decision in result.decisions]
    nouns = {"reassign": "reassignment", "restart": "restart", "reveal": "reveal"}
    if acts := [count(kinds.count(kind), noun) for kind, noun in nouns.items() if kind in kinds]:
        facts.append(f"The controller made {', '.join(acts)}.")
    return facts


def _trials(suite: SuiteResult) -> Table:
    table = Table("By trial", "Solved", "Solve rate", "Spent up to then", box=box.SIMPLE_HEAD)
    for it in suite.trials:
        table.add_row(str(it.trial), str(it.solved), f"{it.solve_rate:.1%}", words.spend(it.attempts, it.usage))
    return table


def _portfolio(result: Result) -> Table:
    hidden = len(result.portfolio) - _PORTFOLIO_ROWS
    table = Table(box=box.SIMPLE_HEAD, caption=f"and {hidden} more" if hidden > 0 else None)
    for heading in ("Approach", "Best score", "Attempts", "Best attempt", "Intent", "Epoch"):
        table.add_column(heading, justify="right" if heading in ("Best score", "Attempts", "Epoch") else "left")
    categories = [attempt.category for attempt in result.attempts]
    for it in result.portfolio[:_PORTFOLIO_ROWS]:
        tries = categories.count(it.category) if it.category else 1
        name = words.chip(it.category, result.colors[it.category]) if it.category else Text("not read yet")
        cells = (words.score(it.score), tries, it.id, it.intent or "", it.epoch)
        table.add_row(name, *(Text(words.inert(str(cell))) for cell in cells))
    return table
