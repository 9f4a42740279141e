"""The formula study's tables in Markdown, from the runs of `benchmarks.formulas` and, if there, OpenEvolve's.

python -m benchmarks.formulas_report {first,second} OUT
"""

import json
import runpy
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import unrut
from benchmarks.formulas import PARTS, SEEDS, SETTINGS, Part, arguments, config_of
from benchmarks.formulas_openevolve import replies_of
from benchmarks.formulas_variety import by_misses, family
from unrut.core.records import Attempt, Position, Usage, Verdict
from unrut.metrics.reading import Instrument
from unrut.study.comparison import UNCLEAR, Comparison, Finding, compare
from unrut.study.design import Design, Trial
from unrut.study.outcome import Outcome, Step
from unrut.study.strategy import strategies_from


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    task: Path
    fitted: list[tuple[str, Mapping[str, float]]]
    """The source and the metrics of each valid attempt."""
    duplicates: int | None = None

    def labelled(self, labels: Sequence[str]) -> Outcome:
        valid = [step for step in self.outcome.steps if step.score is not None]
        return replace(self.outcome, steps=[it._replace(category=x) for it, x in zip(valid, labels, strict=True)])


def of_unrut(trial: Trial, task: Path) -> Run:
    attempts = unrut.load(trial.folder.path).attempts
    fitted = [(it.artifact, it.metrics) for it in attempts if it.score is not None]
    return Run(Outcome.read(trial), task, fitted, sum(it.status == "duplicate" for it in attempts))


def score(source: str, task: Path) -> dict[str, Any]:
    """By the task's own evaluator, which interprets a formula and never runs it."""
    if str(task) not in sys.path:
        sys.path.append(str(task))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(source, file=file, flush=True)
        return runpy.run_path(str(task / "evaluate.py"))["evaluate"](file.name)


def of_openevolve(like: Trial, task: Path, replies: Path) -> Run:
    """Its replies are scored by the same evaluator, and placed by the same instrument."""
    texts, charter = json.loads(replies.read_text()), like.arm.charter
    results = {text: score(text, task) for text in set(texts) if text}
    attempts = [
        Attempt(
            position=Position(epoch=0, lineage="L1", attempt=number),
            intent=None,
            artifact={charter.task.main_file: text},
            fingerprint=None,
            verdict=Verdict(status="error"),
        )
        for number, text in enumerate(texts)
        if text
    ]
    categories = Instrument(charter.task).read([], attempts).assigned
    steps = [
        Step({"calls": number + 1}, results.get(text, {}).get("score"), categories.get(f"L1.{number}"))
        for number, text in enumerate(texts)
    ]
    trial = replace(like, arm=replace(like.arm, strategy="OpenEvolve"))
    outcome = Outcome(trial, steps, Usage(calls=len(texts)))
    return Run(outcome, task, [(text, results[text]) for text in texts if "score" in results.get(text, {})])


def read(out: Path, part: Part) -> list[Run]:
    configs = [config_of(out, name) for name in part.first_seeds]
    design = Design.read(configs, strategies_from(part.strategies), SEEDS, SETTINGS)
    runs = []
    for trial in design.trials(out):
        task, replies = config_of(out, trial.arm.task).parent, replies_of(out, trial.arm.task, trial.seed)
        if trial.arm.strategy == "unrut" and replies.exists():
            runs.append(of_openevolve(trial, task, replies))
        runs.append(of_unrut(trial, task))
    return runs


def overall(runs: Sequence[Run]) -> Iterator[Sequence[object]]:
    labellings = (
        [run.outcome for run in runs],
        [run.labelled([family(source) for source, _ in run.fitted]) for run in runs],
        [run.labelled(by_misses(run.task, run.fitted)) for run in runs],
    )
    own, *others = (compare(outcomes, runs[-1].outcome.trial.arm.strategy, len(runs)) for outcomes in labellings)
    yield "Strategy", "Rank of the best", "Good approaches", "By family", "By residuals", "Concentration"
    for strategy in dict.fromkeys(run.strategy for run in own.runs):
        good = (_cell(it, strategy, "good_approaches") for it in (own, *others))
        yield strategy, _cell(own, strategy, "rank"), *good, _cell(own, strategy, "concentration")


def every_run(runs: Sequence[Run]) -> Iterator[Sequence[object]]:
    own = compare([run.outcome for run in runs], "unrut", len(runs))
    yield "Best error (good approaches)", *own.good_scores, "Attempts (duplicates)", "Reassignments, restarts, reveals"
    for strategy in dict.fromkeys(run.strategy for run in own.runs):
        theirs = [run for run in own.runs if run.strategy == strategy]
        cells = (
            ", ".join(f"{it.best:.3g} ({it.good_approaches})" for it in theirs if it.task == task)
            for task in own.good_scores
        )
        acts = ", ".join(
            str(sum(getattr(it, key) for it in theirs)) for key in ("reassignments", "restarts", "reveals")
        )
        repeats = [run.duplicates for run in runs if run.outcome.trial.arm.strategy == strategy]
        made = f"{fmean(it.attempts for it in theirs):.0f}" + ("" if None in repeats else f" ({fmean(repeats):.0f})")
        yield strategy, *cells, made, acts
    yield "Good from", *(f"{it:.3g}" for it in own.good_scores.values()), "", ""


def restarts(runs: Sequence[Run]) -> Iterator[Sequence[object]]:
    """Each restart: the epoch that it ended against the next, up to the polish."""
    yield "Restart in", "Attempts", "Share in the rut", "Categories", "Of them new", "Best error"
    for trial in (run.outcome.trial for run in runs if run.outcome.decisions["restart"]):
        result = unrut.load(trial.folder.path)
        polish = next((it.after for it in result.decisions if it.kind == "polish"), None)
        placed = [it for it in result.attempts[:polish] if it.category]
        for restart in (it for it in result.decisions if it.kind == "restart"):
            before, after = ([it for it in placed if it.epoch == restart.epoch + step] for step in (0, 1))
            old, new = (Counter(it.category for it in epoch) for epoch in (before, after))
            (rut, _), *_ = old.most_common()
            errors = (min((it.score for it in epoch if it.score), default=float("nan")) for epoch in (before, after))
            yield (
                trial,
                f"{len(before)} → {len(after)}",
                " → ".join(f"{it[rut] / max(1, it.total()):.0%}" for it in (old, new)),
                f"{len(old)} → {len(new)}",
                len(new.keys() - old.keys()),
                " → ".join(f"{error:.3g}" for error in errors),
            )


def _cell(comparison: Comparison, strategy: str, measure: str) -> str:
    it: Finding = next(
        it for it in comparison.findings if (it.task, it.strategy, it.measure) == (None, strategy, measure)
    )
    if it.interval is None:
        return f"{it.mean:.2f}"
    bold = "" if it.verdict == UNCLEAR else "**"
    return f"{bold}{it.mean:.2f}{bold} (Δ {it.interval[0]:+.2f} to {it.interval[1]:+.2f})"


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    all_runs = read(given.out, PARTS[given.part])
    for heading, *rows in (table(all_runs) for table in (overall, every_run, restarts)):
        for row in (heading, ["---"] * len(heading), *rows) if rows else ():
            print("|", " | ".join(map(str, row)), "|")
        print()
