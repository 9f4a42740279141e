"""The markup of a reply: think blocks, code fences and the markers of edits, as models really write them.

This is unrut's one fence parser. It takes linear time, since a degenerate reply may repeat any mark without end.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from unrut.core.text import unix_lines

_FENCE = re.compile(r"(?P<lead>[ \t]*+)(?P<mark>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)")
_FENCE_AFTER_PROSE = re.compile(r"(?P<lead>[^`]*[^`\s])[ \t](?P<mark>`{3,}+)(?P<info>[\w+#-]++)\s*")
_LABEL = r"[^`]*[:*\[(](?: ?`?[\w.-]++`?(?= ))?"
_FENCE_AFTER_LABEL = re.compile(rf"(?P<lead>{_LABEL})[ \t]*+(?P<mark>`{{3,}}+|~{{3,}}+)(?P<info>[\w+#-]*+)\s*")
_THINK = r"(?:think|thinking|thought|reasoning)"
_LEADING_TAG = re.compile(rf"\s*</?({_THINK})>", re.I)
_TRAILING_TAG = re.compile(rf"</{_THINK}>\s*$", re.I)

SEARCH = re.compile(r"[ \t]*+<{4,}+ ?SEARCH\b", re.I)
REPLACE = re.compile(r"[ \t]*+>{4,}+ ?REPLACE\b", re.I)


class Unapplied(Exception):
    """Why a reply changed nothing, in words for the model."""


@dataclass
class Fence:
    info: str
    """What follows the opening mark: a language, a path, or both."""
    caption: str
    """The last line of prose above it."""
    mark: str
    indent: int
    lines: list[str] = field(default_factory=list)
    closed: bool = False
    _nested: int = 0

    @property
    def body(self) -> str:
        return _joined(self.lines)

    def take(self, line: str, *, is_literal: bool = False) -> None:
        """Take the next line, which may close the fence unless it `is_literal`."""
        margin = len(line) - len(line.lstrip(" \t"))
        match = None if is_literal else _FENCE.fullmatch(line)
        # A mark that is shorter, or indented well past the opening one, is content: a docstring's example, say.
        if match and match["mark"].startswith(self.mark) and margin < self.indent + 4:
            if match["info"][:1].isalpha():
                self._nested += 1
            elif self._nested:
                self._nested -= 1
            else:
                self.closed = True
                return
        self.lines.append(line[min(margin, self.indent) :])


@dataclass(frozen=True)
class Markup:
    visible: str
    """The reply without its think blocks."""
    fences: list[Fence]
    prose: str
    """What is visible outside the fences."""
    still_thinking: bool
    """Whether the reply ends inside a think block."""


def parse(text: str) -> Markup:
    """A tag inside a fence is code, and a fence inside a think block is thought, so both are read in one pass."""
    visible: list[str] = []
    prose: list[str] = []
    fences: list[Fence] = []
    thought_end: re.Pattern[str] | None = None
    caption = ""
    lines = unix_lines(text).split("\n")
    edits, literal_until = _edits(lines), 0
    for number, line in enumerate(lines):
        if not thought_end:
            literal_until = edits.get(number, literal_until)
        if fences and not fences[-1].closed:
            fences[-1].take(line, is_literal=number < literal_until)
            visible.append(line)
            continue
        if number < literal_until:
            visible.append(line)
            prose.append(line)
            continue
        at = 0
        while tag := thought_end.search(line, at) if thought_end else _think_tag(line, at):
            at = tag.end()
            if thought_end:
                thought_end = None
            elif "/" in tag[0]:
                # Some chat templates write the opening tag themselves, so that the reply holds only the closing one.
                visible, prose, fences, caption = [], [], [], ""
            else:
                thought_end = re.compile(f"</{tag[1]}>", re.I)
        if thought_end:
            continue
        visible.append(line := line[at:])
        if opening := _opening(line):
            fences.append(_opened(opening, caption))
            prose += [opening["lead"]] if opening["lead"].strip() else []
            caption = ""
        else:
            prose.append(line)
            caption = line.strip() or caption
    return Markup(_joined(visible), _tidy_end(fences), _joined(prose), still_thinking=thought_end is not None)


def fences_in(text: str) -> list[tuple[int, int, Fence]]:
    """The closed fences of a prompt, a plan or an action, each with where it starts and ends.

    There a tag is only text, and a mark may also follow a label, such as `Action: python`, or end the code's last line.
    """
    found, fence, start, at = [], None, 0, 0
    for line in text.split("\n"):
        if fence:
            fence.take(line)
            if not fence.closed and not _FENCE.fullmatch(line) and line.rstrip(" \t])").endswith(fence.mark):
                fence.lines[-1], fence.closed = fence.lines[-1].rpartition(fence.mark)[0], True
            if fence.closed:
                found.append((start, at + len(line), fence))
                fence = None
        elif opening := _opening(line) or _FENCE_AFTER_LABEL.fullmatch(line):
            fence, start = _opened(opening, ""), at + opening.start("mark")
        at += len(line) + 1
    return found


def without_fences(text: str, filler: str = "") -> str:
    """The text with `filler` for each character of its closed fences."""
    parts, at = [], 0
    for start, end, _ in fences_in(text):
        parts += [text[at:start], filler * (end - start)]
        at = end
    return "".join(parts) + text[at:]


def _edits(lines: list[str]) -> dict[int, int]:
    """The last line of each edit, by its first. A tag or a fence between the two is part of a file."""
    marks = [
        (number, bool(it)) for number, line in enumerate(lines) if (it := SEARCH.match(line)) or REPLACE.match(line)
    ]
    return {first: last for (first, opens), (last, reopens) in pairwise(marks) if opens and not reopens}


def _think_tag(line: str, at: int) -> re.Match[str] | None:
    return _LEADING_TAG.match(line, at) or _TRAILING_TAG.search(line, at)


def _opening(line: str) -> re.Match[str] | None:
    return _FENCE.fullmatch(line) or _FENCE_AFTER_PROSE.fullmatch(line)


def _opened(opening: re.Match[str], caption: str) -> Fence:
    lead, info = opening["lead"], opening["info"].strip()
    return Fence(info, lead, opening["mark"], 0) if lead.strip() else Fence(info, caption, opening["mark"], len(lead))


def _joined(lines: list[str]) -> str:
    return "\n".join(lines).strip("\n").rstrip()


def _tidy_end(fences: list[Fence]) -> list[Fence]:
    """Two slips leave a last fence open though nothing is missing: a stray mark, and a mark on the code's last line."""
    if not fences or (last := fences[-1]).closed:
        return fences
    if not last.body and not last.info:
        return fences[:-1]
    if last.body.endswith(last.mark) and (ending := last.body.removesuffix(last.mark)).rpartition("\n")[2].strip():
        last.lines, last.closed = ending.split("\n"), True
    return fences
