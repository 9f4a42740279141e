"""A run as folders and a CSV file, for reading without unrut."""

from pathlib import Path

from unrut.archive.export import AttemptResult, folder_name, read_state, result_of, write_files
from unrut.archive.folder import RunFolder
from unrut.archive.spreadsheet import write_csv
from unrut.core.errors import ConfigError

_COLUMNS = ("id", "problem", "epoch", "lineage", "intent", "category", "status", "score", "feedback", "reflection")
_COSTS = ("calls", "input_tokens", "output_tokens", "usd")


def export_to(folder: RunFolder, target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ConfigError(f"{target} is not empty. Choose a new folder.")
    state, live = read_state(folder)
    result = result_of(folder, state, live=live)
    try:
        target.mkdir(parents=True, exist_ok=True)
        (target / "result.json").write_text(result.model_dump_json(indent=2), encoding="utf-8")
        write_csv(target / "attempts.csv", [(*_COLUMNS, *_COSTS), *map(_row, result.attempts)])
        for search in state.searches.values():
            root = target / folder_name(search.problem)
            write_files(search.best.artifact if search.best else None, root / "best")
            for rank, attempt in enumerate(search.best_per_category(search.attempts), start=1):
                write_files(attempt.artifact, root / "portfolio" / f"{rank}-{attempt.id}")
            for attempt in search.attempts:
                place = root / f"epoch-{attempt.position.epoch}" / attempt.id
                texts = {
                    "feedback": attempt.verdict.feedback,
                    "reflection": attempt.reflection,
                    "trajectory": attempt.trajectory,
                }
                write_files({f"{name}.txt": text for name, text in texts.items() if text}, place)
                write_files(attempt.artifact, place / "artifact")
    except OSError as error:
        raise ConfigError(f"{target} cannot be written: {error.strerror}.") from None


def _row(attempt: AttemptResult) -> list[object]:
    return [*(getattr(attempt, it) for it in _COLUMNS), *(getattr(attempt.usage, it) for it in _COSTS)]
