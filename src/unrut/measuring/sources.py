"""Reads items from a folder, from JSON Lines, or from a caller's list."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from unrut.core.errors import ConfigError
from unrut.core.json_lines import read_entries
from unrut.core.languages import language_of
from unrut.core.text import count, read_text, well_formed
from unrut.measuring.items import LONGEST_TEXT, Item, item_from

Source = str | os.PathLike[str] | Iterable[str | Mapping[str, Any]]

_MOST_ITEMS = 100_000
_LARGEST_SOURCE = 100_000_000
_SKIPS_NAMED = 5


def read_items(source: Source) -> tuple[list[Item], list[str]]:
    """At least one item, in the source's order, and notes on what was left out."""
    skipped: list[str] = []
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))  # noqa: PTH111 - `Path` would raise for an unknown ~user
        origin = str(path)
        found = _of_folder(path, skipped) if os.path.isdir(path) else _of_file(path)  # noqa: PTH112 - never raises
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        origin, found = "items", _of_list(source)
    else:
        raise ConfigError(f"Measure a path, a list of texts or a list of dicts, not a {type(source).__name__}.")
    items = list(islice(found, _MOST_ITEMS + 1))
    notes = [f"Left out {reason}" for reason in skipped[:_SKIPS_NAMED]]
    if len(skipped) > _SKIPS_NAMED:
        notes.append(f"Left out {count(len(skipped) - _SKIPS_NAMED, 'more file')}.")
    if len(items) > _MOST_ITEMS:
        raise ConfigError(f"{origin}: more than the limit of {_MOST_ITEMS:,} items. Measure a sample, or in parts.")
    if not any(item.text.strip() for item in items):
        raise ConfigError("\n".join([f"{origin}: holds no text to measure.", *notes]))
    return items, notes


def _of_list(entries: Iterable[object]) -> Iterator[Item]:
    for number, entry in enumerate(entries, start=1):
        yield _checked(entry, f"item {number}", f"items: item {number}")


def _of_file(path: Path) -> Iterator[Item]:
    advice = 'Write one object on each line, such as {"text": "..."}, or name a folder of files.'
    for entry in read_entries(path, limit=_LARGEST_SOURCE, advice=advice):
        yield _checked(entry.value, entry.name, entry.where)


def _checked(entry: object, name: str, where: str) -> Item:
    try:
        return item_from(entry, name)
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from None


def _of_folder(folder: Path, skipped: list[str]) -> Iterator[Item]:
    size = 0
    for path in _files(folder, skipped):
        try:
            text = read_text(path, limit=LONGEST_TEXT)
        except ConfigError as error:
            skipped.append(well_formed(str(error)))
            continue
        if (size := size + len(text)) > _LARGEST_SOURCE:
            raise ConfigError(f"{folder}: larger than the limit of {_LARGEST_SOURCE / 1e6:g} MB.")
        # Replies are saved as .txt or .md whatever they hold, so those suffixes say nothing.
        language = language_of(path.name) if path.suffix else None
        name = well_formed(path.relative_to(folder).as_posix())
        yield Item(name=name, text=text, language=None if language == "text" else language)


def _files(folder: Path, skipped: list[str]) -> Iterator[Path]:
    """The visible files at any depth, by name. A link to a folder is not followed, as it may lead in a circle."""

    def skip(path: object, reason: str | None) -> None:
        skipped.append(well_formed(f"{path}: {reason}."))

    for parent, folders, files in os.walk(folder, onerror=lambda error: skip(error.filename, error.strerror)):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        for path in (Path(parent, name) for name in (*sorted(files), *folders) if not name.startswith(".")):
            if os.path.isfile(path):  # noqa: PTH113 - never raises
                yield path
            elif path.name not in folders:
                skip(path, "not a regular file")
            elif path.is_symlink():
                skip(path, "a link to a folder")
