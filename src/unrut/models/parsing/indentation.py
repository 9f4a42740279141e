"""The depth of an edit's new lines, when its old ones were quoted at the wrong depth.

There are a few ways to misquote. Each that explains the SEARCH part is applied to the replacement, and they must agree:
in Python a wrong guess is another program, which often runs.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from unrut.models.parsing.programs import defined_in

_OPENS_A_BLOCK = re.compile(r"(?:[:{]|\b(?:then|do|else))$")

_Depths = list[str | None]
"""The indentation of each line that is not blank. None where a reading has no place for the line."""


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindented(
    replacement: Sequence[str], search: Sequence[str], found: Sequence[str], file: Sequence[str]
) -> list[str] | None:
    """The replacement at the depth of the lines that were `found` for `search`, or None if that is in doubt."""
    new, quoted, real = ([line.rstrip() for line in lines if line.strip()] for lines in (replacement, search, found))
    if quoted == real or not new:
        return list(replacement)
    depths = _line_for_line(new, quoted, real) or _agreed(new, quoted, real, file)
    if depths is None:
        return None
    pending = iter(depths)
    return [f"{next(pending)}{line[len(indent_of(line)) :]}" if line.strip() else line for line in replacement]


def _line_for_line(new: list[str], quoted: list[str], real: list[str]) -> _Depths | None:
    """If one line changes, and not in its depth, it does not matter how the lines were quoted."""
    if list(map(indent_of, new)) == list(map(indent_of, quoted)) and sum(map(str.__ne__, new, quoted)) < 2:
        return list(map(indent_of, real))
    return None


def _agreed(new: list[str], quoted: list[str], real: list[str], file: Sequence[str]) -> _Depths | None:
    # The replacement may be at the true depth though the quotation is not.
    if indent_of(new[0]) != indent_of(quoted[0]) and set(new).isdisjoint(quoted):
        return None
    step = next((rise for rise, _ in Counter(_rises(file)).most_common(1)), "")
    readings = [it for it in _moved_alike(new, quoted, real, step) if None not in it]
    if not indent_of(quoted[0]) and quoted[1:] == real[1:]:
        # Perhaps only the first line has lost its indentation, as when a text is stripped.
        stripped: _Depths = [indent_of(real[0]), *(indent_of(line) or None for line in new[1:])]
        if len(quoted) > 1:
            readings.append([None] if indent_of(new[0]) else stripped)
        elif _looks_stripped(new, indent_of(real[0])):
            readings = [stripped]
    is_clear = readings and None not in readings[0] and all(it == readings[0] for it in readings)
    return readings[0] if is_clear else None


def _moved_alike(new: list[str], quoted: list[str], real: list[str], step: str) -> Iterator[_Depths]:
    """The readings in which lines of one depth in the edit have one depth in the file."""
    pairs = sorted(set(zip(map(indent_of, quoted), map(indent_of, real), strict=True)), key=lambda it: len(it[0]))
    if not all(len(a) < len(c) and len(b) < len(d) for (a, b), (c, d) in pairwise(pairs)):
        return
    yield list(map(dict(pairs).get, map(indent_of, new)))
    # The edit may indent by two spaces where the file has four, or a tab.
    own = {*_rises(quoted), *_rises(new)}
    converted = [(own.pop(), step)] if len(own) == 1 and step else []
    for steps in [*converted, ("", "")]:
        if all(_moved(depth, *pairs[0], *steps) == true for depth, true in pairs):
            yield [_moved(indent_of(line), *pairs[0], *steps) for line in new]
            return


def _moved(depth: str, quoted: str, real: str, own_step: str, step: str) -> str | None:
    """Where a line of `depth` belongs, if one of the depth `quoted` belongs at `real`."""
    shallow, deep = sorted((depth, quoted), key=len)
    gap = deep[len(shallow) :]
    if not deep.startswith(shallow) or (own_step != step and gap.replace(own_step, "")):
        return None
    gap = gap.replace(own_step, step)
    if depth == deep:
        return real + gap
    return real.removesuffix(gap) if real.endswith(gap) else None


def _looks_stripped(new: list[str], depth: str) -> bool:
    """One quoted line says nothing of the others' depth, but the step from the first new line to the second does."""
    if len(new) < 2 or indent_of(new[0]):
        return False
    second = indent_of(new[1])
    if _OPENS_A_BLOCK.search(first := _code(new[0])) or first.endswith(("(", "[")):
        return second.startswith(depth) and second != depth
    return bool(second) or (bool(defined_in(new[1])) and not first.startswith("@"))


def _rises(lines: Sequence[str]) -> Iterator[str]:
    """The indentation that each block adds."""
    for header, line in pairwise(filter(str.strip, lines)):
        outer, inner = indent_of(header), indent_of(line)
        if inner != outer and inner.startswith(outer) and _OPENS_A_BLOCK.search(_code(header)):
            yield inner[len(outer) :]


def _code(line: str) -> str:
    return line.partition(" # ")[0].partition(" // ")[0].rstrip()
