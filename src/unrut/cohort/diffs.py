"""An edit as a prompt shows it."""

from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import pairwise, takewhile
from operator import eq

from unrut.core.patch import patch_in, readable
from unrut.core.records import Artifact
from unrut.core.text import clip
from unrut.repository.store import Store

_LIMIT = 6_000
_PATCH_LIMIT = 16_000
_CONTEXT = 2
_LARGEST_EDIT = 2 / 3
"""The lines taken out and put in, as a share of the larger version. More are harder to read than a second copy."""
_MOST_NEW_NEIGHBOURS = 400
_MOST_LINES = 200_000
_MOST_STEPS = 2_000_000


class _TooCostly(Exception):
    pass


class _Matcher(SequenceMatcher[str]):
    """difflib takes up to cubic time on lines that repeat, so this counts its steps and gives up."""

    def __init__(self, old: list[str], new: list[str], steps: int) -> None:
        super().__init__(None, old, new)
        self._costs = [1 + len(self.b2j.get(line, ())) for line in old]  # type: ignore[attr-defined]
        self._steps = steps

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        self._steps -= sum(self._costs[alo:ahi])
        if self._steps < 0:
            raise _TooCostly
        return super().find_longest_match(alo, ahi, blo, bhi)


def edit_between(before: Artifact | None, after: Artifact | None) -> str | None:
    """A unified diff of bounded length, which is empty if no line differs. None if it is a rewrite, and no edit."""
    if not (before and after):
        return None
    lines: list[str] = []
    changed, paths = 0, before | after
    edited = [path for path in paths if before.get(path) != after.get(path)]
    if sum(files.get(path, "").count("\n") for path in edited for files in (before, after)) > _MOST_LINES:
        return None
    for path in edited:
        old, new = (_lines(files.get(path, "")) for files in (before, after))
        if (Counter(pairwise(new)) - Counter(pairwise(old))).total() > _MOST_NEW_NEIGHBOURS:
            return None
        try:
            diff = list(_hunks(old, new, _MOST_STEPS // len(edited)))
        except _TooCostly:
            return None
        changed += sum(len(line) for line in diff if line[0] in "+-")
        lines += [f"--- {path}", f"+++ {path}", *diff] if diff and len(paths) > 1 else diff
    size = max(sum(map(len, files.values())) for files in (before, after))
    return clip("\n".join(lines), _LIMIT) if changed <= _LARGEST_EDIT * size else None


def patch_shown(artifact: Artifact | None) -> str:
    return clip(readable(patch_in(artifact)), _PATCH_LIMIT)


def patch_between(store: Store, before: Artifact | None, after: Artifact | None) -> str | None:
    """As `edit_between`, in a repository."""
    if not (before and after):
        return None
    return clip(readable(store.between(patch_in(before), patch_in(after))), _PATCH_LIMIT)


def _hunks(old: list[str], new: list[str], steps: int) -> Iterator[str]:
    """The lines of a unified diff. What both versions begin and end with costs no steps."""
    head = _in_common(old, new)
    tail = _in_common(old[head:][::-1], new[head:][::-1])
    head, tail = max(0, head - _CONTEXT), max(0, tail - _CONTEXT)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for hunk in _Matcher(old, new, steps).get_grouped_opcodes(_CONTEXT):
        (_, start, _, new_start, _), (_, _, end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_span(head + start, end - start)} +{_span(head + new_start, new_end - new_start)} @@"
        for kind, start, end, new_start, new_end in hunk:
            yield from (f"{' ' if kind == 'equal' else '-'}{line}" for line in old[start:end])
            yield from (f"+{line}" for line in new[new_start:new_end] if kind != "equal")


def _in_common(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _span(before: int, length: int) -> str:
    return f"{before + 1}" if length == 1 else f"{before + bool(length)},{length}"


def _lines(text: str) -> list[str]:
    return text.rstrip().split("\n") if text else []
