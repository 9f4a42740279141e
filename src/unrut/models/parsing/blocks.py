"""Editable blocks. Once a starting program marks any, all that lies outside them is fixed."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from unrut.core.records import Artifact
from unrut.core.text import lines_of
from unrut.models.parsing.indentation import indent_of
from unrut.models.parsing.programs import defined_in

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"

_COMMENT = re.compile(r"\s*+(?:#(?![a-z])|//|/?\*|-- )")
_IMPORT = re.compile(r"\s*+(?:import|from|#include|use|using)\b")
_END_OF_THE_NAMES = re.compile(r"[=(:{\[]|\b\d")
_WORD = re.compile(r"\w+")


def blocks_in(lines: Sequence[str]) -> list[range]:
    """The numbers, from 0, of the lines between each pair of markers."""
    blocks, start = [], None
    for number, marker in _markers(lines).items():
        if marker == START:
            start = number + 1
        elif start is not None:
            blocks.append(range(start, number))
            start = None
    return blocks


def has_blocks(files: Artifact) -> bool:
    return any(START in text and blocks_in(lines_of(text)) for text in files.values())


def with_fixed_parts(base: Artifact, changed: Artifact) -> Artifact | None:
    """`base` with the blocks of `changed`, or None if there is no telling which lines those are."""
    if not has_blocks(base):
        return changed
    restored = {path: _restore(text, changed.get(path, text)) for path, text in base.items()}
    whole = {path: text for path, text in restored.items() if text is not None}
    return whole if len(whole) == len(base) else None


def editable_part(text: str) -> str:
    """The lines in a file's editable blocks, or all of it if it marks none."""
    if START not in text:
        return text
    lines = lines_of(text)
    return "\n".join(lines[number].rstrip("\r\n") for block in blocks_in(lines) for number in block) or text


def _markers(lines: Sequence[str]) -> dict[int, str]:
    """A line that holds both only speaks of them."""
    return {at: START if START in it else END for at, it in enumerate(lines) if (START in it) != (END in it)}


def _restore(original: str, changed: str) -> str | None:
    lines, new = lines_of(original), lines_of(changed)
    if not (blocks := blocks_in(lines)):
        return original
    found = _counterparts(blocks, lines, new)
    if found is None:
        return None
    kept = set(map(str.rstrip, _outside(found, new)))
    lost = [line for line in _outside(blocks, lines) if line.rstrip() not in kept and START not in line]
    lost = [line for line in lost if END not in line and line.strip()]
    for block, counterpart in reversed(list(zip(blocks, found, strict=True))):
        content = new[counterpart.start : counterpart.stop]
        if lost and _reaches_out(content, lines[block.start : block.stop], lost):
            return None
        lines[block.start : block.stop] = [line if line.endswith("\n") else line + "\n" for line in content]
    return "".join(lines)


def _counterparts(blocks: list[range], lines: list[str], new: list[str]) -> list[range] | None:
    """Where the blocks are in the new lines. One block can do without markers, if the fixed lines show its ends."""
    markers = _markers(new)
    if list(markers.values()) in ([START, END] * len(blocks), list(_markers(lines).values())):
        return blocks_in(new)
    if len(blocks) > 1 or len(markers) > 1:
        return None
    head = _repeated(lines[: blocks[0].start - 1], new)
    tail = _repeated(lines[blocks[0].stop + 1 :][::-1], new[head or 0 :][::-1])
    match list(markers.items()):
        case [(at, marker)] if marker == START:
            return None if tail is None else [range(at + 1, len(new) - tail)]
        case [(at, _)]:
            return None if head is None else [range(head, at)]
    return [range(head or 0, len(new) - (tail or 0))]


def _repeated(fixed: list[str], lines: list[str]) -> int | None:
    """How many of the first lines repeat the fixed ones, if they do."""
    wanted = [line.strip() for line in fixed if line.strip()]
    filled = [number for number, line in enumerate(lines) if line.strip()][: len(wanted)]
    return max(filled, default=-1) + 1 if [lines[number].strip() for number in filled] == wanted else None


def _outside(blocks: list[range], lines: list[str]) -> list[str]:
    inside = set(chain.from_iterable(blocks))
    return [line for number, line in enumerate(lines) if number not in inside]


def _reaches_out(content: list[str], old: list[str], lost: list[str]) -> bool:
    """Whether a block's new content seems to hold a version of the fixed lines that are `lost` from around it.

    Restoring those would not help then, since the copy in the block would take effect too.
    """
    depth, new_depth = (next(map(indent_of, _code(lines)), None) for lines in (old, content))
    if depth is not None and new_depth is not None and depth != new_depth:
        return True
    harmless = {line.strip() for line in lost if _IMPORT.match(line)}
    own = _names([line for line in content if line.strip() not in harmless], depth or "") - _names(old, depth or "")
    return not own.isdisjoint(_names(lost, depth or ""))


def _names(lines: list[str], depth: str) -> set[str]:
    """What the lines no deeper than `depth` define, set or call, roughly and in any language."""
    outer = (line for line in _code(lines) if len(indent_of(line)) <= len(depth) and not line.lstrip().startswith("@"))
    parts = (part for line in outer for part in _END_OF_THE_NAMES.split(line, maxsplit=1)[0].split(","))
    return {name for part in parts for name in _WORD.findall(part)[-1:]} | defined_in("".join(lines))


def _code(lines: list[str]) -> Iterable[str]:
    return (line for line in lines if line.strip() and not _COMMENT.match(line))
