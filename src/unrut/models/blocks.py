"""Editable blocks. Once a starting program marks any, all that lies outside them is fixed."""

from collections.abc import Sequence

from unrut.core.records import Artifact
from unrut.models.choosing import defined_in

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"


def editable_lines(files: Artifact) -> dict[str, set[int]]:
    """The numbers, from 0, of the lines that may change. An edit may quote a marker, as long as it keeps it."""
    lines = {path: text.splitlines() for path, text in files.items()}
    blocks = {path: _blocks(lines[path]) for path in files}
    if not any(blocks.values()):
        return {path: set(range(len(lines[path]))) for path in files}
    return {path: {n for block in blocks[path] for n in range(block.start - 1, block.stop + 1)} for path in files}


def with_fixed_parts(base: Artifact, changed: Artifact) -> Artifact | None:
    """`base` with the blocks of `changed`, or None if there is no telling which lines those are."""
    if not any(_blocks(text.splitlines()) for text in base.values()):
        return changed
    restored = {path: _restore(text, changed.get(path, text)) for path, text in base.items()}
    whole = {path: text for path, text in restored.items() if text is not None}
    return whole if len(whole) == len(base) else None


def _blocks(lines: Sequence[str]) -> list[range]:
    blocks, start = [], None
    for number, line in enumerate(lines):
        if START in line:
            start = number + 1
        elif END in line and start is not None:
            blocks.append(range(start, number))
            start = None
    return blocks


def _restore(original: str, changed: str) -> str | None:
    lines, new = original.splitlines(keepends=True), changed.splitlines(keepends=True)
    blocks = _blocks(lines)
    contents = [new[block.start : block.stop] for block in _blocks(new)]
    if len(blocks) == 1 and not contents:
        contents = _unmarked(new, before=lines[: blocks[0].start - 1], after=lines[blocks[0].stop + 1 :])
    if blocks and len(contents) != len(blocks):
        return None
    for block, content in reversed(list(zip(blocks, contents, strict=False))):
        lines[block.start : block.stop] = [line if line.endswith("\n") else line + "\n" for line in content]
    return "".join(lines)


def _unmarked(lines: list[str], *, before: list[str], after: list[str]) -> list[list[str]]:
    """The one block of a reply that has no markers: all of it, less any fixed lines that it repeats at either end."""
    content = _less(before, _less(after[::-1], [it for it in lines if START not in it and END not in it][::-1])[::-1])
    rewrites_the_fixed = defined_in("".join(content)) & defined_in("".join(before + after))
    return [] if rewrites_the_fixed else [content]


def _less(fixed: list[str], lines: list[str]) -> list[str]:
    wanted = [line.strip() for line in fixed if line.strip()]
    filled = [number for number, line in enumerate(lines) if line.strip()][: len(wanted)]
    return lines[filled[-1] + 1 :] if wanted and [lines[number].strip() for number in filled] == wanted else lines
