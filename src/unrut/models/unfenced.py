"""Finds a program in a reply that has no code fence."""

import ast
import re
import textwrap
import warnings

_PYTHON_DEFINITION = re.compile(r"(async )?def \w+ ?\(|class \w+ ?[(:]")
_PYTHON_STATEMENT = re.compile(
    rf"{_PYTHON_DEFINITION.pattern}|import \w|from [\w.]+ import |@\w|(if|for|while|with|try)\b.*:$"
    r"|[\w.]+(, ?\w+)*(: [\w\[\], |]+)? ?= ?\S|[a-z_][\w.]*\(.*\)$"
)
_SENTENCE = re.compile(r"(\*\*|- |\d+\. )?[^\W\d_a-z][^{};=]*?([.:!?]\**|( [a-z']+){4}[^{};=]*)")
_CODE_SIGN = re.compile(r"[{}=\[\]|$]|\w\(|;$|^#!|^(SELECT|WITH) ", re.M)
# Each try parses the whole program, so their number is bounded.
_CLOSING_LINES = 40


def find_code(text: str, language: str) -> str | None:
    lines = textwrap.dedent(text).split("\n")
    return _python(lines) if language == "python" else _between_sentences(lines)


def is_python(code: str) -> bool:
    """Whether it parses, and neither starts nor ends with words that only happen to, such as `Cost: O(n)`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(code).body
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
    if is_python(whole := "\n".join(lines)):
        return whole
    start, end = starts[0], starts[-1] + 1
    while start and lines[start - 1].startswith("#"):
        start -= 1
    # Only prose may be cut off: a program with a syntax error must not pass as its own first half.
    while end < len(lines) and lines[end][:1] in ("", " ", "\t", ")", "]", "}"):
        end += 1
    for stop in range(min(len(lines), end + _CLOSING_LINES), end - 1, -1):
        if is_python(code := "\n".join(lines[start:stop])):
            return code.rstrip()
    # Broken code is still the model's answer, and the evaluator's error is the feedback that it needs.
    defines = any(_PYTHON_DEFINITION.match(line) for line in lines)
    return "\n".join(lines[start:end]).rstrip() if defines else None


def _between_sentences(lines: list[str]) -> str | None:
    kept = [number for number, line in enumerate(lines) if line.strip() and not _SENTENCE.fullmatch(line.rstrip())]
    if not any(_CODE_SIGN.search(lines[number]) for number in kept):
        return None
    return "\n".join(lines[kept[0] : kept[-1] + 1])
