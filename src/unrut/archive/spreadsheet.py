"""CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable
from pathlib import Path

_LONGEST_CELL = 32_000
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    # The mark tells a spreadsheet that it is UTF-8. Quotes keep a text in one cell whatever the locale's separator.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula. A leading apostrophe keeps it text."""
    if not isinstance(value, str):
        return value
    is_risky = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    return ("'" if is_risky else "") + value[:_LONGEST_CELL]
