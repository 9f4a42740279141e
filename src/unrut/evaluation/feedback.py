"""Makes what an evaluation said fit for a model to read: short, the same every time, and free of secrets."""

import re
from collections.abc import Mapping

from unrut.core.text import clip
from unrut.evaluation.terms import Terms

_LONGEST_MESSAGE = 6_000
_LONGEST_STREAM = 2_000
_SHORTEST_SECRET = 8

_TEMPORARY_NAME = re.compile(r"(\$TMPDIR/tmp)[a-z0-9_]{8}")
_NO_NETWORK = re.compile(
    r"Network is unreachable|in name resolution|Could not resolve host|Name or service not known"
    r"|connect\(.*\n(.*\n)?PermissionError",
    re.IGNORECASE,
)
# How namespaces and macOS deny a file. They count for a full path, since the sandbox's own are shown as relative.
_OUT_OF_SIGHT = "(No such file or directory|Operation not permitted)"
_NO_FILE = re.compile(
    rf"Permission denied|Read-only file system|{_OUT_OF_SIGHT}: '/|: '?/[^\s:]+: {_OUT_OF_SIGHT}", re.IGNORECASE
)
_NO_VARIABLE = re.compile(r"(environ|getenv).*\n(.*\n){0,4}KeyError: |unbound variable|parameter not set")
_NO_PACKAGE = re.compile(r"No module named")
_NO_MEMORY = re.compile(r"MemoryError|bad_alloc|Cannot allocate memory|out of memory")


def compose(message: str, streams: Mapping[str, str], terms: Terms, places: Mapping[str, str]) -> str:
    """Join a message and the named output streams. `places` maps the sandbox's paths to what to show instead."""
    parts = [clip(_scrub(message, terms, places), _LONGEST_MESSAGE)]
    for name, text in streams.items():
        if text.strip():
            parts.append(f"{name}:\n{clip(_scrub(text.rstrip(), terms, places), _LONGEST_STREAM)}")
    return "\n\n".join(parts)


def with_hints(text: str, terms: Terms) -> str:
    """Name the setting behind each denial that shows in the text."""
    hints = {
        _NO_NETWORK: None if terms.network else "The sandbox has no network unless evaluator.network grants it.",
        _NO_FILE: "The sandbox can write only in the working directory and in $TMPDIR. "
        "Beyond those and the system's files, it can read only what evaluator.read grants.",
        _NO_VARIABLE: "The sandbox has only the environment variables that evaluator.env grants.",
        _NO_PACKAGE: "The sandbox has only the modules in evaluator.folder and the packages of its interpreter, "
        "which evaluator.python chooses, and of evaluator.requirements.",
        _NO_MEMORY: f"The memory limit is {terms.megabytes:,} MB (evaluator.memory).",
    }
    notes = "\n".join(hint for sign, hint in hints.items() if hint and sign.search(text))
    return f"{text}\n\n{notes}" if notes else text


def _scrub(text: str, terms: Terms, places: Mapping[str, str]) -> str:
    for path, shown in places.items():
        text = text.replace(f"{path}/", f"{shown}/" if shown != "." else "").replace(path, shown)
    for name, value in terms.env.items():
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    return _TEMPORARY_NAME.sub(r"\1", text)
