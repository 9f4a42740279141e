"""The files that a study leaves beside its runs."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from unrut.core.errors import UnrutError
from unrut.evaluation.bundle import STUDY_MARKER
from unrut.study.comparison import Comparison
from unrut.study.outcome import Outcome
from unrut.study.plots import draw
from unrut.study.tables import summary, write_runs

FILES = _TABLE, _PICTURE, _RUNS, _JSON = "comparison.txt", "comparison.png", "runs.csv", "comparison.json"


def write_report(comparison: Comparison, outcomes: Sequence[Outcome], folder: Path) -> None:
    try:
        (folder / STUDY_MARKER).touch()  # So that no report travels with an evaluator, for candidates to read.
        (folder / _JSON).write_text(comparison.model_dump_json(indent=2), encoding="utf-8")
        with (folder / _TABLE).open("w", encoding="utf-8") as file:
            Console(file=file, width=160, color_system=None).print(summary(comparison))
        write_runs(comparison.runs, folder / _RUNS)
        draw(comparison, outcomes, folder / _PICTURE)
    except OSError as error:
        raise UnrutError(
            f"The report cannot be written in {folder}: {error.strerror}. The runs are recorded, "
            "so the same command writes it at no cost."
        ) from None
