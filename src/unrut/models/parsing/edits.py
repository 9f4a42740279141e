"""Search-and-replace edits. They apply all together or not at all, and one that is in doubt does not apply."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from unrut.core.records import Artifact
from unrut.core.text import clip, lines_of, unix_lines
from unrut.models.parsing.blocks import blocks_in, has_blocks
from unrut.models.parsing.indentation import indent_of, reindented
from unrut.models.parsing.markup import REPLACE, SEARCH, Unapplied
from unrut.models.parsing.names import FileNames

_MOST_EDITS = 200
"""Each one reads the file that it changes."""

_DIVIDER = "======="
# `x = 1` must not match in `max = 10`, nor in `x = 1.5`.
_INSIDE_A_WORD = re.compile(r"(?<=\w)\w|(?<=\d)\.\d|(?<=\d\.)\d")
_MOST_PLACES = 10
_LONGEST_QUOTE = 600


@dataclass(frozen=True)
class Edit:
    caption: str
    """The lines just above it, which may name its file."""
    search: str
    replacement: str


class _Place(NamedTuple):
    path: str
    lines: list[str]
    """All of the file's."""
    span: range
    column: int | None = None
    """Where the match begins, if it is only a part of its line."""


def find_edits(text: str) -> list[Edit]:
    lines = lines_of(unix_lines(text))
    edits: list[Edit] = []
    start, done = None, 0
    for at, line in enumerate(lines):
        if SEARCH.match(line):
            if start is not None:
                break
            start = at
        elif REPLACE.match(line):
            if start is None:
                raise Unapplied(f"After {len(edits)} edits, a >>>>>>> REPLACE line has no <<<<<<< SEARCH line.")
            if len(edits) == _MOST_EDITS:
                raise Unapplied(f"A reply may hold {_MOST_EDITS} edits. Join those that lie close together.")
            caption = "".join([it for it in lines[done:start] if it.strip()][-2:]).rstrip("\n")
            edits.append(Edit(caption, *_halves(lines[start : at + 1], len(edits) + 1)))
            start, done = None, at + 1
    if start is not None:
        raise Unapplied(f"Edit {len(edits) + 1} lacks its >>>>>>> REPLACE line.")
    return edits


def _halves(lines: list[str], number: int) -> tuple[str, str]:
    """A line of equals signs that is indented unlike the other two markers is content: an underline, say."""
    margins = ("", indent_of(lines[0]), indent_of(lines[-1]))
    dividers = [at for at, line in enumerate(lines) if line.strip() == _DIVIDER and indent_of(line) in margins]
    if not dividers:
        raise Unapplied(f"Edit {number} lacks its {_DIVIDER} line.")
    if len(dividers) > 1:
        raise Unapplied(
            f"Edit {number} has {len(dividers)} {_DIVIDER} lines, so it is unclear where its SEARCH part ends. "
            "If one of them belongs to the file, leave it out of the edit, or give the whole file."
        )
    return "".join(lines[1 : dividers[0]]), "".join(lines[dividers[0] + 1 : -1])


def apply_edits(edits: list[Edit], base: Artifact, *, in_blocks: bool = True) -> Artifact:
    """Without `in_blocks`, the markers of editable blocks are text like any other."""
    names = FileNames(base) if len(base) > 1 else None
    return base | edited_files(edits, base, list(base), names, in_blocks=in_blocks and has_blocks(base))


def edited_files(
    edits: list[Edit], files: Mapping[str, str], usual: Sequence[str], names: FileNames | None, *, in_blocks: bool
) -> Artifact:
    """The new text of each file that the edits change. One that names no file is looked for in the `usual` ones."""
    changed: Artifact = {}
    now = ChainMap(changed, files)  # type: ignore[arg-type]  # Only `changed` is written to.
    latest: list[str] = []
    for number, edit in enumerate(edits, start=1):
        label = names and names.above_an_edit(edit.caption)
        if not edit.search.strip():
            if not label or in_blocks or now.get(label, "").strip():
                raise Unapplied(f"Edit {number} has an empty SEARCH part. Quote the lines that it replaces.")
            changed[label], latest = edit.replacement, [label]
            continue
        if label and label not in now:
            raise Unapplied(f"Edit {number} is for {label}, and there is no such file.")
        # Without a label, it may be for a file that is mentioned above it, or for that of the edit before.
        choices = [[label]] if label else [names.files_in(edit.caption) if names else [], latest, [*usual, *changed]]
        place = _only_place(edit, number, ({it: now[it] for it in paths} for paths in choices), in_blocks)
        changed[place.path], latest = _applied(edit, number, place), [place.path]
    return changed


def _only_place(edit: Edit, number: int, choices: Iterable[Artifact], in_blocks: bool) -> _Place:
    """It is in the first of the choices of files that has a match."""
    search = _trimmed(edit)[0]
    places = next(filter(None, (_places(search, files, in_blocks) for files in choices)), [])
    if len(places) != 1:
        several = f"matches {len(places)}{' or more' * (len(places) == _MOST_PLACES)} places; quote more lines"
        found = several if places else "matches nothing that may change"
        raise Unapplied(f"The SEARCH part of edit {number} {found}:\n{clip(edit.search.rstrip(), _LONGEST_QUOTE)}")
    return places[0]


def _trimmed(edit: Edit) -> tuple[list[str], list[str]]:
    """The lines of both parts, without the blank ones around the quotation, and as many around the replacement."""
    search, replacement = lines_of(edit.search), lines_of(edit.replacement)
    for _ in range(2):
        blank, also_blank = (len(list(takewhile(str.isspace, lines))) for lines in (search, replacement))
        search, replacement = search[blank:][::-1], replacement[min(blank, also_blank) :][::-1]
    return search, replacement


def _places(search: list[str], candidates: Artifact, in_blocks: bool) -> list[_Place]:
    """The first few matches of the strictest kind that has any."""
    clue = max(map(str.strip, search), key=len)
    files = {path: lines_of(text) for path, text in candidates.items() if clue in text}
    # An edit may quote a marker that it keeps.
    regions = [
        _Place(path, lines, span)
        for path, lines in files.items()
        for span in (
            [range(it.start - 1, it.stop + 1) for it in blocks_in(lines)] if in_blocks else [range(len(lines))]
        )
    ]
    for matcher in (partial(_whole_lines, str.rstrip), partial(_whole_lines, str.strip), _within_a_line):
        if found := list(islice((it for region in regions for it in matcher(search, region)), _MOST_PLACES)):
            return found
    return []


def _whole_lines(key: Callable[[str], str], search: list[str], region: _Place) -> Iterator[_Place]:
    lines = region.lines[region.span.start : region.span.stop]
    wanted, text = ("\n".join(["", *map(key, it), ""]) for it in (search, lines))
    at = -1
    while (at := text.find(wanted, at + 1)) >= 0:
        start = region.span.start + text.count("\n", 0, at)
        yield region._replace(span=range(start, start + len(search)))


def _within_a_line(search: list[str], region: _Place) -> Iterator[_Place]:
    if len(search) > 1:
        return
    fragment = search[0].strip()
    # A compiled literal is searched for in linear time, which a pattern that begins by looking behind is not.
    pattern = re.compile(re.escape(fragment))
    for number in region.span:
        for match in pattern.finditer(line := region.lines[number]):
            if not (_INSIDE_A_WORD.match(line, match.start()) or _INSIDE_A_WORD.match(line, match.end())):
                yield region._replace(span=range(number, number + 1), column=match.start())


def _applied(edit: Edit, number: int, place: _Place) -> str:
    search, replacement = _trimmed(edit)
    found = place.lines[place.span.start : place.span.stop]
    if place.column is None:
        new = reindented(replacement, search, found, place.lines)
        fault = "is indented unlike the file, and the depth of the new lines is unclear. Quote these as they are"
    else:
        new = _spliced(replacement, search[0], found[0], place.column)
        fault = "is only a part of a line, so the depth of the new lines is unclear. Quote all of it"
    if new is None:
        raise Unapplied(f"The SEARCH part of edit {number} {fault}:\n{clip(''.join(found).rstrip(), _LONGEST_QUOTE)}")
    return "".join([*place.lines[: place.span.start], *new, *place.lines[place.span.stop :]])


def _spliced(replacement: list[str], quoted: str, line: str, column: int) -> list[str] | None:
    filled = [it for it in replacement if it.strip()] or [indent_of(quoted)]
    if len(filled) > 1 or (column == len(indent_of(line)) and indent_of(filled[0]) != indent_of(quoted)):
        return None
    return [line[:column] + filled[0].strip() + line[column + len(quoted.strip()) :]]
