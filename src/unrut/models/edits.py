"""Search-and-replace edits. They apply all together or not at all."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from unrut.core.records import Artifact
from unrut.core.text import clip, unix_lines
from unrut.models.blocks import editable_lines

_START = re.compile(r"^[ \t]*<{4,} ?SEARCH\b.*\n", re.MULTILINE | re.IGNORECASE)
_DIVIDER = re.compile(r"^[ \t]*={7}[ \t]*\n", re.MULTILINE)
_END = re.compile(r"^[ \t]*>{4,} ?REPLACE\b", re.MULTILINE | re.IGNORECASE)


class Unapplied(Exception):
    """Why the edits changed nothing, in words for the model."""


@dataclass(frozen=True)
class Edit:
    caption: str
    """The lines just above it, which may name its file."""
    search: str
    replacement: str


def find_edits(text: str) -> list[Edit]:
    edits = []
    before, *parts = _START.split(unix_lines(text))
    for number, part in enumerate(parts, start=1):
        body, *after = _END.split(part, maxsplit=1)
        halves = _DIVIDER.split(body, maxsplit=1)
        if not after or len(halves) < 2:
            raise Unapplied(f"Edit {number} lacks its ======= line or its >>>>>>> REPLACE line.")
        edits.append(Edit("\n".join(before.splitlines()[-2:]), *halves))
        before = after[0]
    return edits


def apply_edits(edits: list[Edit], base: Artifact) -> Artifact:
    files = dict(base)
    for number, edit in enumerate(edits, start=1):
        if not edit.search.strip():
            raise Unapplied(f"Edit {number} has an empty SEARCH part. Quote the lines that it replaces.")
        named = sorted((path for path in files if path in edit.caption), key=len)[-1:]
        places = _places(edit, {path: files[path] for path in named}, files) or _places(edit, files, files)
        if len(places) != 1:
            found = f"matches {len(places)} places; quote more lines" if places else "matches nothing that may change"
            raise Unapplied(f"The SEARCH part of edit {number} {found}:\n{clip(edit.search.rstrip(), 600)}")
        path, text = places[0]
        files[path] = text
    return files


def _places(edit: Edit, candidates: Artifact, files: Artifact) -> list[tuple[str, str]]:
    """Each file as it would be, for each match of the strictest kind that has any."""
    editable = editable_lines(files)
    for matcher in (_whole_lines(str.rstrip), _whole_lines(str.strip), _within_a_line):
        found = [
            (path, edited)
            for path, text in candidates.items()
            for lines, edited in matcher(edit, text.splitlines(keepends=True))
            if editable[path].issuperset(lines)
        ]
        if found:
            return found
    return []


_Matcher = Callable[[Edit, list[str]], Iterator[tuple[range, str]]]


def _whole_lines(key: Callable[[str], str]) -> _Matcher:
    def matches(edit: Edit, lines: list[str]) -> Iterator[tuple[range, str]]:
        search = edit.search.strip("\n").splitlines()
        wanted, keys = [key(line) for line in search], [key(line) for line in lines]
        for start in range(len(lines) - len(wanted) + 1):
            if keys[start] == wanted[0] and keys[start : start + len(wanted)] == wanted:
                replacement = _reindented(edit.replacement, _indent(search[0]), _indent(lines[start]))
                end = start + len(wanted)
                yield range(start, end), "".join([*lines[:start], replacement, *lines[end:]])

    return matches


def _within_a_line(edit: Edit, lines: list[str]) -> Iterator[tuple[range, str]]:
    fragment = edit.search.strip()
    # Whole words only: `x = 1` must not match in `max = 10`.
    pattern = re.compile(r"(?<!\w)" * fragment[0].isalnum() + re.escape(fragment) + r"(?!\w)" * fragment[-1].isalnum())
    for number, line in enumerate(lines):
        for match in pattern.finditer(line):
            edited = line[: match.start()] + edit.replacement.strip() + line[match.end() :]
            yield range(number, number + 1), "".join([*lines[:number], edited, *lines[number + 1 :]])


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindented(text: str, quoted: str, real: str) -> str:
    """A model that quotes lines at the wrong depth writes their replacement at that depth too."""
    if quoted == real:
        return text
    return "".join(real + it.removeprefix(quoted) if it.strip() else it for it in text.splitlines(keepends=True))
