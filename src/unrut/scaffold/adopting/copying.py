"""Which of the other tool's files are copied, and what is said of the rest."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from unrut.core.errors import ConfigError
from unrut.core.paths import is_set_apart
from unrut.evaluation.bundle import MOST_BYTES, MOST_ENTRIES, MOST_FILES, Bundle
from unrut.scaffold.adopting.folder import glance, is_yaml

# What one of the two tools leaves in a run's folder.
_OF_A_RUN = ("gen_0", "*_db.sqlite", "programs.sqlite", "logs/openevolve_*.log", "checkpoints/checkpoint_*/programs")
_LIKE_OUTPUT = re.compile(r"(result|output|log|run|checkpoint)s?(\b|_)")
_KEY_SETTING = re.compile(r"""api_key\W? *: *+(?!["']?\$\{\w+\}|null\b)""", re.IGNORECASE)
_OF_NO_INTEREST = re.compile(r"\.(git\w*|DS_Store|venv|idea|vscode|\w+_cache|ipynb_checkpoints)")
# The adapter and the config must travel too.
_ROOM_FOR_FILES, _ROOM_FOR_BYTES = MOST_FILES - 10, MOST_BYTES - 1_000_000
_MOST_NAMED = 5

_WHY = {
    "run": "as old runs",
    "key": "as it may hold a key",
    "hidden": "being hidden, unreadable or a link that leads out",
    "limit": f"being beyond the limit of {MOST_FILES:,} files and {MOST_BYTES / 1e6:g} MB",
}
_REMEDY = {
    "key": " Put the key in the environment or in .env. If the evaluator reads that file, copy it without the key.",
    "limit": " If the evaluator needs them, grant them with evaluator.read.",
}


@dataclass
class _Listing:
    folder: Path
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def leave(self, path: Path, why: str) -> None:
        self.left_out[why].append(path.relative_to(self.folder).as_posix() + "/" * path.is_dir())

    def files(self, path: Path, above: Sequence[Path] = ()) -> Iterator[Path]:
        """Those at or below `path` that belong to the task."""
        real = Path(os.path.realpath(path))
        if _OF_NO_INTEREST.fullmatch(path.name) or is_set_apart(path) or real in (self.folder, *above):
            return
        if path.name.startswith(".") or not (real.is_relative_to(self.folder) and os.access(path, os.R_OK)):
            self.leave(path, "hidden")
        elif path.is_file():
            if is_yaml(path.name) and _KEY_SETTING.search(glance(path)):
                self.leave(path, "key")
            else:
                yield path
        elif path.name.startswith("openevolve_output") or any(any(path.glob(it)) for it in _OF_A_RUN):
            self.leave(path, "run")
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                yield from self.files(child, (*above, real))


def files_to_copy(folder: Path, needed: Sequence[str], notes: list[str]) -> Bundle:
    """As many as can travel with an evaluator: those that are `needed`, then the smallest groups of the others."""
    listing = _Listing(folder)
    groups: dict[str, list[Path]] = defaultdict(list)
    for entry in sorted(folder.iterdir()):
        found = listing.files(entry)
        groups[_group(entry)] += islice(found, MOST_ENTRIES)
        if any(found):
            listing.leave(entry, "limit")
    in_order = sorted(groups, key=lambda name: _share(groups[name]))
    files: dict[str, bytes] = {}
    room = _ROOM_FOR_BYTES
    for path in dict.fromkeys([*(folder / it for it in needed), *(it for name in in_order for it in groups[name])]):
        if len(files) < _ROOM_FOR_FILES and path.stat().st_size <= room:
            files[path.relative_to(folder).as_posix()] = data = path.read_bytes()
            room -= len(data)
        else:
            listing.leave(path, "limit")
    if missing := [name for name in needed if name not in files]:
        raise ConfigError(f"{folder / missing[0]} is larger than the limit of {MOST_BYTES / 1e6:g} MB.")
    for why, names in listing.left_out.items():
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        notes.append(f"Not copied, {_WHY[why]}: {', '.join(names[:_MOST_NAMED])}{more}.{_REMEDY.get(why, '')}")
    return Bundle(files, frozenset(name for name in files if (folder / name).stat().st_mode & 0o100))


def _group(entry: Path) -> str:
    """Old runs that bear no mark are many files of one kind, or many folders with like names."""
    if not entry.is_dir():
        return f"*{entry.suffix}"
    return "output" if _LIKE_OUTPUT.match(entry.name) else re.sub(r"\d", "", entry.name)


def _share(paths: list[Path]) -> float:
    """Of the limit that they come nearer to."""
    return max(len(paths) / MOST_FILES, sum(path.stat().st_size for path in paths) / MOST_BYTES)
