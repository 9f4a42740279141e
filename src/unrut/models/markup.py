"""The markup of a reply: think blocks and code fences, as models really write them."""

import re
from dataclasses import dataclass, field

from unrut.core.text import unix_lines

_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<mark>`{3,}(?!.*`)|~{3,})(?P<info>.*)")
_FENCE_AFTER_PROSE = re.compile(r"(?P<prose>[^`]*[^`\s])[ \t](?P<mark>`{3,})(?P<info>[\w+#-]+)\s*")
_THINK = r"(?:think|thinking|thought|reasoning)"
_THINK_START = re.compile(rf"\s*<({_THINK})>", re.I)
# Some chat templates write the opening tag themselves, so that the reply holds only the closing one.
_THINK_END_ALONE = re.compile(rf"^\s*</{_THINK}>|</{_THINK}>\s*$", re.I)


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

    def take(self, line: str) -> None:
        """Take the next line, which may close the fence."""
        margin = len(line) - len(line.lstrip(" \t"))
        match = _FENCE.fullmatch(line)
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
    pending = unix_lines(text).split("\n")[::-1]
    visible: list[str] = []
    prose: list[str] = []
    fences: list[Fence] = []
    thought_end: re.Pattern[str] | None = None
    caption = ""
    while pending:
        line = pending.pop()
        if thought_end:
            if end := thought_end.search(line):
                thought_end = None
                pending.append(line[end.end() :])
        elif fences and not fences[-1].closed:
            fences[-1].take(line)
            visible.append(line)
        elif start := _THINK_START.match(line):
            thought_end = re.compile(f"</{start[1]}>", re.I)
            pending.append(line[start.end() :])
        elif end := _THINK_END_ALONE.search(line):
            visible, prose, fences, caption = [], [], [], ""
            pending.append(line[end.end() :])
        else:
            visible.append(line)
            if opening := _FENCE.fullmatch(line):
                fences.append(Fence(opening["info"].strip(), caption, opening["mark"], len(opening["indent"])))
                caption = ""
            elif opening := _FENCE_AFTER_PROSE.fullmatch(line):
                fences.append(Fence(opening["info"], opening["prose"], opening["mark"], 0))
                prose.append(opening["prose"])
                caption = ""
            else:
                prose.append(line)
                caption = line.strip() or caption
    return Markup(_joined(visible), _tidy_end(fences), _joined(prose), still_thinking=thought_end is not None)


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
