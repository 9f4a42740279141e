"""Tells the answer from a reply's other fences: drafts, usage examples, shell lines and sample output."""

import re
from collections import Counter
from collections.abc import Sequence

from unrut.core.languages import canonical, language_of
from unrut.models.markup import Fence
from unrut.models.unfenced import is_python

# Tags of what accompanies a program. Any other unexpected tag may be the model's own name for the task's language.
_ASIDES = frozenset(
    {"bash", "zsh", "console", "terminal", "powershell", "cmd", "pycon", "text", "plain", "output", "log"}
    | {"diff", "patch", "json", "yaml", "toml", "csv", "math", "latex", "mermaid"}
)
_TRANSCRIPT = re.compile(r"\s*(\$ |>>> |pip3? install |python3? \S+\.py|Traceback \(most recent)")
_OUTPUT_CAPTION = re.compile(r"\b(output|prints|usage)\W*$", re.I)
_DEFINITION = re.compile(
    r"^(?:(?:pub|export|default|async|public|static) )*(?:def|class|fn|func|function|fun|struct|const) (\w+)"
    r"|^(\w+) ?= ?lambda\b"
    r"|^(?:[\w:<>,*&\[\]]+ ){1,6}[*&]?(\w+) ?\([^;()]*\)\s*\{",
    re.M,
)
_CALL = re.compile(r"\b(\w+)\(")
_QUOTED_NAME = re.compile(r"`(\w+)`")
_ELISION = re.compile(r"^[ \t]*((#|//) ?)?\.\.\.|: \.\.\.$", re.M)


def tag_of(fence: Fence) -> str:
    """The language on a fence, or nothing. `{.python}`, `Python3 title="a"` and `a.py` all say `python`."""
    word = re.split(r"[\s:,}]", fence.info.lstrip("{."), maxsplit=1)[0]
    return (language_of(word) or "") if re.search(r"[./=]", word) else canonical(word)


def may_be(fence: Fence, language: str) -> bool:
    """Whether a fence can hold a file in `language`."""
    if not fence.body or _TRANSCRIPT.match(fence.body):
        return False
    tag = tag_of(fence)
    if tag == language:
        return True
    if not tag:
        return not _OUTPUT_CAPTION.search(fence.caption) or bool(defined_in(fence.body))
    if language == "python":
        return bool(defined_in(fence.body)) and is_python(fence.body)
    return tag not in _ASIDES


def defined_in(code: str) -> set[str]:
    """The top-level functions and classes, roughly, in most languages and in broken code too."""
    return {name for groups in _DEFINITION.findall(code) for name in groups if name}


def choose(fences: Sequence[Fence], *, language: str, prompt: str, previous: str) -> Fence:
    """The fence that most looks like the whole answer. Among equals it is the last: a revision follows its draft."""
    asked_for = {*_CALL.findall(prompt), *_QUOTED_NAME.findall(prompt)}
    entry_points = _entry_points(previous)
    defined = [defined_in(fence.body) for fence in fences]
    defined_anywhere = set().union(*defined)
    longest = max(len(fence.body) for fence in fences)

    def rank(index: int) -> tuple[int, ...]:
        fence, names = fences[index], defined[index]
        body = fence.body
        wanted = names & (asked_for | entry_points)
        borrows = (set(_CALL.findall(body)) & defined_anywhere) - names
        return (
            len(names & asked_for),
            bool(wanted),
            not borrows,
            bool(names),
            not _ELISION.search(body),
            bool(wanted) or tag_of(fence) == language,
            bool(wanted) or 3 * len(body) >= longest,
            index,
        )

    return fences[max(range(len(fences)), key=rank)]


def _entry_points(code: str) -> set[str]:
    """What a program defines for others to call. A revision keeps those names, and may drop its helpers."""
    names = defined_in(code)
    mentions = Counter(re.findall(r"\w+", code))
    return {name for name in names if mentions[name] == 1} or names
