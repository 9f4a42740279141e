"""A run's standing in a few lines and a table, as `unrut status` prints it and as a run ends."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from unrut.archive.folder import RunFolder
from unrut.archive.hindsight import last_reading
from unrut.archive.result import AttemptResult, Result, SuiteResult
from unrut.core.noise import CONFIDENCE
from unrut.core.patch import PATCH
from unrut.core.records import Reading, Usage
from unrut.core.scores import digits_for, score_text
from unrut.views import words
from unrut.views.yields import where_the_budget_went

_PORTFOLIO_ROWS = 12
_IDEA_WIDTH = 300
_STYLES = {"running": "cyan", "finished": "green", "interrupted": "yellow", "failed": "red", "crashed": "red"}


def summary(result: Result) -> RenderableType:
    lines = [Text.assemble((result.state.capitalize() + ".", f"bold {_STYLES[result.state]}"), " ", _why(result))]
    lines += [Text(words.inert(line), "bold yellow") for line in result.waiting]
    headline, *findings = result.verdict
    digits = digits_for(
        it.score for it in (result.baseline, *result.portfolio[:_PORTFOLIO_ROWS], *result.front[:_PORTFOLIO_ROWS]) if it
    )
    lines += [Text(words.inert(headline), "bold"), *map(Text, map(words.inert, (*findings, *_facts(result, digits))))]
    lines += [Text(words.inert(f"Note: {note}"), "yellow") for note in result.notes]
    table = [_trials(result.suite)] if result.suite else [_portfolio(result, digits)] if result.portfolio else []
    table += [_front(result, digits)] if len(result.front) > 1 and not result.suite else []
    shown = [] if result.suite else [it.category for it in result.portfolio[:_PORTFOLIO_ROWS]]
    described = [f"{name}: {result.descriptions[name]}" for name in shown if name in result.descriptions]
    budget = where_the_budget_went(result)
    gap = [Text()] if budget and (described or not table) else []
    return Group(*lines, *table, *(Text(words.inert(line), "dim") for line in described), *gap, *budget)


def where(result: Result) -> list[str]:
    """The paths that a user wants next."""
    best = RunFolder(result.path).best
    files = [path for path in best.rglob("*") if path.is_file()]
    artifact = [f"Best artifact: {files[0] if len(files) == 1 else best}"] if files else []
    if files == [best / PATCH]:
        export = f"To make it a branch: unrut export {shlex.quote(str(result.path))} --branch NAME"
        artifact = [*artifact, export] if result.best and result.best.artifact else []
    return [f"Run folder: {result.path}", *artifact]


def _why(result: Result) -> str:
    if result.state == "crashed":
        return "Its driver is gone. All that it recorded is kept."
    return words.inert(result.stop_reason or "")


def _facts(result: Result, digits: int) -> list[str]:
    facts = [f"Spent: {words.spend(len(result.attempts), result.usage)}, in {words.duration(result.seconds)}."]
    if (best := result.best) and best in result.attempts and not result.suite:
        start = f", from a baseline of {score_text(result.baseline.score, digits)}" if result.baseline else ""
        facts = [f"Best score {score_text(best.score, digits)} by {best.id}{start}. {facts[0]}"]
        facts += [f"Its idea: {words.one_line(best.idea, _IDEA_WIDTH)}"] if best.idea else []
    facts += _how_sure(result.best, result.baseline) if result.best and not result.suite else []
    if any(result.evaluator_usage.by_unit.values()):
        facts.append(f"The evaluator's part of the cost: {words.usage(result.evaluator_usage)}.")
    facts += _of_the_bill(result.usage, result.cut_off_usage)
    if failures := Counter(it.status.replace("_", " ") for it in result.attempts if it.status != "ok"):
        facts.append(f"Without a score: {', '.join(f'{n:,} {status}' for status, n in failures.most_common())}.")
    if result.best and result.best.judged:
        facts.append("Scores are a model judge's opinion, not a measurement.")
    if result.false_positive_rate is not None:
        facts.append(
            f"{result.false_positive_rate:.0%} of the attempts that passed their own tests failed the real ones."
        )
    if not result.suite and (last := last_reading(result.readings, result.decisions)):
        facts.append(
            f"Concentration {last.concentration:.2f}, with {last.effective_approaches:.1f} effective approaches among "
            f"{last.n} lineages, after attempt {last.after}." + _range(last)
        )
    return facts


def _of_the_bill(usage: Usage, cut_off: Usage) -> Iterator[str]:
    if cut_off.calls:
        yield (
            f"The cost includes an estimate for calls that were cut off and may have been billed: "
            f"{words.usage(cut_off.but(estimated=False))}."
        )
    if usage.cached_tokens:
        saving = f", which saved {words.dollars(usage.saved_usd)}" if usage.saved_usd > 0 else ""
        yield f"{usage.cached_tokens / usage.input_tokens:.0%} of the input came from the provider's cache{saving}."


def _how_sure(best: AttemptResult, baseline: AttemptResult | None) -> Iterator[str]:
    if best.interval:
        low, high = map(score_text, best.interval)
        yield (
            f"The score is noisy. This one is the mean of {len(best.measurements)} measurements made after the winner "
            f"was chosen, and its {CONFIDENCE:.0%} interval is {low} to {high}."
        )
    if best.holdout is not None and best.score is not None:
        has_start = baseline and baseline != best and baseline.holdout is not None
        start = f" The starting program scores {score_text(baseline.holdout)} there." if baseline and has_start else ""
        yield f"On the holdout it scores {score_text(best.holdout)}, {words.gap(best.holdout, best.score)}.{start}"


def _range(reading: Reading) -> str:
    low, high = reading.concentration_low, reading.concentration_high
    if low is None or high is None or low == high:
        return " It rests mostly on unsure pairs." * reading.doubtful
    return f" Some pairs are unsure, so it could be anything from {low:.2f} to {high:.2f}."


def _trials(suite: SuiteResult) -> Table:
    table = Table("By trial", "Solved", "Solve rate", "Spent up to then", box=box.SIMPLE_HEAD)
    for it in suite.trials:
        table.add_row(str(it.trial), str(it.solved), f"{it.solve_rate:.1%}", words.spend(it.attempts, it.usage))
    return table


def _portfolio(result: Result, digits: int) -> Table:
    hidden = len(result.portfolio) - _PORTFOLIO_ROWS
    table = Table(box=box.SIMPLE_HEAD, caption=f"and {hidden} more" if hidden > 0 else None)
    held_out = ["Holdout"] * any(it.holdout is not None for it in result.portfolio)
    for heading in ("Approach", "Best score", *held_out, "Attempts", "Best attempt", "Intent", "Epoch"):
        table.add_column(heading, justify="left" if heading in ("Approach", "Best attempt", "Intent") else "right")
    categories = [attempt.category for attempt in result.attempts]
    for it in result.portfolio[:_PORTFOLIO_ROWS]:
        tries = categories.count(it.category) if it.category else 1
        unnamed = "not read yet" if it in result.attempts else "a starting program"
        name = words.chip(it.category, result.colors[it.category]) if it.category else Text(unnamed)
        scores = (score_text(score, digits) for score in (it.score, *[it.holdout] * len(held_out)))
        cells = (*scores, tries, it.id, it.intent or "", it.epoch)
        table.add_row(name, *(Text(words.inert(str(cell))) for cell in cells))
    return table


def _front(result: Result, digits: int) -> Table:
    hidden = len(result.front) - _PORTFOLIO_ROWS
    table = Table("The front", box=box.SIMPLE_HEAD, caption=f"and {hidden} more" if hidden > 0 else None)
    held_out = ["Holdout"] * any(it.holdout is not None for it in result.front)
    for heading in ("Score", *held_out, *result.tradeoffs):
        table.add_column(Text(words.inert(heading)), justify="right")
    for it in result.front[:_PORTFOLIO_ROWS]:
        figures = (it.score, *[it.holdout] * len(held_out), *map(it.metrics.get, result.tradeoffs))
        table.add_row(Text(words.inert(it.id)), *(score_text(figure, digits) for figure in figures))
    return table
