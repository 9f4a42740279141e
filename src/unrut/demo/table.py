"""Reads two columns of numbers from a CSV file, as people and spreadsheets really save one."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

from unrut.core.errors import ConfigError
from unrut.core.text import count, read_text

MIN_POINTS = 8
MAX_POINTS = 10_000
_MAX_BYTES = 2_000_000
_MAX_NAME = 60
_LARGEST = 1e100
_DELIMITERS = ";\t,| "
_UNIT = re.compile(r"\(.*\)|\[.*\]|-")
# By decimal mark. The other mark, a space or an apostrophe may group the thousands.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?", re.ASCII
    )
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class Table:
    names: tuple[str, str]
    x: tuple[float, ...]
    y: tuple[float, ...]


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]

    @property
    def numbers(self) -> list[bool]:
        return [bool(_marks(cell)) for cell in self.cells]

    @property
    def is_data(self) -> bool:
        return len(self.cells) > 1 and all(self.numbers)

    @property
    def is_units(self) -> bool:
        return all(map(_UNIT.fullmatch, self.cells))

    @property
    def is_comment(self) -> bool:
        """Not every # begins one: a spreadsheet writes #DIV/0! for a number that is missing."""
        return self.cells[0].split()[0] == "#"


def read_table(path: Path) -> Table:
    """Read x and y, in the order of x. Titles above the table and notes below it are passed over."""
    text = read_text(path, limit=_MAX_BYTES)
    splits = {delimiter: _split(path, text, delimiter) for delimiter in _DELIMITERS if delimiter in text} or {",": []}
    delimiter = max(splits, key=lambda delimiter: _plausibility(splits[delimiter]))
    header, rows = _body(splits[delimiter])
    for row in rows:
        _check(path, row)
    if not MIN_POINTS <= len(rows) <= MAX_POINTS:
        raise ConfigError(
            f"{path}: {count(len(rows), 'row')} of two numbers. "
            f"The demo takes {MIN_POINTS} to {MAX_POINTS:,}, each with an x and then a y."
        )
    x, y = zip(*sorted(zip(*(_column(path, rows, side, delimiter) for side in (0, 1)), strict=True)), strict=True)
    for values, which in ((x, "first"), (y, "second")):
        if min(values) == max(values):
            raise ConfigError(f"{path}: every number in the {which} column is the same, so there is no curve to find.")
    x_name, y_name = header.cells if header and len(header.cells) == 2 else ("x", "y")
    return Table((x_name[:_MAX_NAME], y_name[:_MAX_NAME]), x, y)


def _split(path: Path, text: str, delimiter: str) -> list[_Row]:
    """The rows that hold anything, each without its empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for record in reader:
            if cells := [" ".join(cell.replace("\u2212", "-").split()) for cell in record if cell.strip()]:
                rows.append(_Row(reader.line_num, cells))
    except csv.Error as error:
        raise ConfigError(f"{path}:{reader.line_num}: not a CSV file ({error}). Is a quote left open?") from None
    return rows


def _plausibility(rows: list[_Row]) -> tuple[int, int]:
    """Where no split finds any data, the one that finds pairs gives the most useful message."""
    return sum(row.is_data for row in rows), sum(len(row.cells) == 2 and any(row.numbers) for row in rows)


def _body(rows: list[_Row]) -> tuple[_Row | None, list[_Row]]:
    """The header, and the rows that ought to be data. A damaged row counts as data, so that it is reported."""
    data = [index for index, row in enumerate(rows) if row.is_data]
    if not data:
        return None, [row for row in rows if len(row.cells) > 1 and any(row.numbers)]
    start, end = data[0], data[-1] + 1
    while start and _damaged(rows[start - 1]):
        start -= 1
    end = max((index + 1 for index in range(end, len(rows)) if _damaged(rows[index])), default=end)
    above = [row for row in rows[:start] if not row.is_units] or rows[:start]
    return above[-1] if above else None, [row for row in rows[start:end] if not row.is_comment]


def _damaged(row: _Row) -> bool:
    return row.numbers[0] or row.numbers == [False, True]


def _check(path: Path, row: _Row) -> None:
    if len(row.cells) != 2:
        raise ConfigError(f"{path}:{row.line}: {count(len(row.cells), 'value')}, where the demo needs two: x, then y.")
    for cell in row.cells:
        if not _marks(cell):
            raise ConfigError(f'{path}:{row.line}: "{cell[:_MAX_NAME]}" is not a number. Correct or remove this row.')


def _marks(cell: str) -> set[str]:
    """The decimal marks under which `cell` is a number."""
    return {mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)}


def _column(path: Path, rows: list[_Row], side: int, delimiter: str) -> list[float]:
    mark = _decimal_mark(path, rows, side, delimiter)
    values = [float(re.sub(rf"[^-+\deE{mark}]", "", row.cells[side]).replace(",", ".")) for row in rows]
    for row, value in zip(rows, values, strict=True):
        if value and not math.fabs(math.log10(abs(value))) < math.log10(_LARGEST):
            raise ConfigError(f'{path}:{row.line}: "{row.cells[side][:_MAX_NAME]}" is out of range. Use another unit.')
    return values


def _decimal_mark(path: Path, rows: list[_Row], side: int, delimiter: str) -> str:
    """`1,234` alone could be either, so ask the rest of its column, then the other column, then the delimiter."""
    marks = set(_NUMBERS)
    for row in rows:
        marks &= _marks(row.cells[side])
        if not marks:
            raise ConfigError(
                f'{path}:{row.line}: "{row.cells[side]}" has another decimal mark than the rows above. Use one for all.'
            )
    marks = marks.intersection(*(_marks(row.cells[1 - side]) for row in rows)) or marks
    doubtful = next((row for row in rows if re.search("[.,]", row.cells[side])), None)
    if len(marks) == 1 or not doubtful:
        return max(marks)
    # Semicolons are the sign of a spreadsheet that may well group thousands with points.
    usual = delimiter == "," or (delimiter != ";" and all("." in row.cells[side] for row in rows))
    if usual and not any("," in row.cells[side] for row in rows):
        return "."
    raise ConfigError(
        f'{path}:{doubtful.line}: "{doubtful.cells[side]}" could be a decimal or a number of thousands. '
        "Save the file without thousands separators, or with another number of decimals than three."
    )
