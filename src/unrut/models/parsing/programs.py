"""Finds the program in a reply: among drafts, usage examples, shell lines and sample output, or with no fence."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from unrut.core.languages import canonical, language_of
from unrut.core.syntax import MOST_CHECKED, parse_python
from unrut.models.parsing.markup import Fence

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

_PYTHON_DEFINITION = re.compile(r"(async )?def \w+ ?\(|class \w+ ?[(:]")
_PYTHON_STATEMENT = re.compile(
    rf"{_PYTHON_DEFINITION.pattern}|import \w|from [\w.]+ import |@\w|(if|for|while|with|try)\b.*:$"
    r"|[\w.]+(, ?\w+)*(: [\w\[\], |]+)? ?= ?\S|[a-z_][\w.]*\(.*\)$"
)
_SENTENCE_START = re.compile(r"(\*\*|- |\d++\. )?[^\W\d_a-z][^{};=]*+")
_FOUR_WORDS = re.compile(r"(?: [a-z']++){4}")
_CODE_SIGN = re.compile(r"[{}=\[\]|$]|\w\(|;$|^#!|^(SELECT|WITH) ", re.M)
# Each try parses the whole program, so their number is bounded, and the more so for a long one.
_CLOSING_LINES = 40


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
        return bool(defined_in(fence.body)) and _is_python(fence.body)
    return tag not in _ASIDES


def defined_in(code: str) -> set[str]:
    """The top-level functions and classes, roughly, in most languages and in broken code too."""
    return {name for groups in _DEFINITION.findall(code) for name in groups if name}


def choose(fences: Sequence[Fence], *, language: str, prompt: str, previous: str) -> Fence:
    """The fence that most looks like the whole answer. Among equals it is the last: a revision follows its draft."""
    asked_for = {*_CALL.findall(prompt), *_QUOTED_NAME.findall(prompt)}
    expected = asked_for | _entry_points(previous)
    defined = [defined_in(fence.body) for fence in fences]
    defined_anywhere = set().union(*defined)
    longest = max(len(fence.body) for fence in fences)

    def rank(index: int) -> tuple[int, ...]:
        fence, names = fences[index], defined[index]
        body = fence.body
        wanted = names & expected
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


def find_code(text: str, language: str) -> str | None:
    """The program in a text that has no fence."""
    lines = textwrap.dedent(text).split("\n")
    return _python(lines) if language == "python" else _between_sentences(lines)


def _is_python(code: str) -> bool:
    """Whether it parses, and neither starts nor ends with words that only happen to, such as `Cost: O(n)`."""
    try:
        body = tree.body if (tree := parse_python(code)) else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return bool(body) and not _is_remark(body[0]) and not _is_remark(body[-1])


def _is_remark(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not isinstance(statement.value, ast.Call | ast.Constant)


def _python(lines: list[str]) -> str | None:
    starts = [number for number, line in enumerate(lines) if _PYTHON_STATEMENT.match(line)]
    if not starts:
        return None
    if _is_python(whole := "\n".join(lines)):
        return whole
    start, end = starts[0], starts[-1] + 1
    while start and lines[start - 1].startswith("#"):
        start -= 1
    # Only prose may be cut off: a program with a syntax error must not pass as its own first half.
    while end < len(lines) and lines[end][:1] in ("", " ", "\t", ")", "]", "}"):
        end += 1
    for stop in range(min(len(lines), end + _CLOSING_LINES, end + 2 * MOST_CHECKED // len(whole)), end - 1, -1):
        if _is_python(code := "\n".join(lines[start:stop])):
            return code.rstrip()
    # Broken code is still the model's answer, and the evaluator's error is the feedback that it needs.
    defines = any(_PYTHON_DEFINITION.match(line) for line in lines)
    return "\n".join(lines[start:end]).rstrip() if defines else None


def _is_sentence(line: str) -> bool:
    return bool(_SENTENCE_START.fullmatch(line) and (line.rstrip("*")[-1] in ".:!?" or _FOUR_WORDS.search(line)))


def _between_sentences(lines: list[str]) -> str | None:
    kept = [number for number, line in enumerate(lines) if line.strip() and not _is_sentence(line.rstrip())]
    if not any(_CODE_SIGN.search(lines[number]) for number in kept):
        return None
    return "\n".join(lines[kept[0] : kept[-1] + 1])
