"""Reads a user's JSON Lines file, or one JSON array of the same entries."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from unrut.core.errors import ConfigError
from unrut.core.text import read_text, well_formed

_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
_DEPTH_LIMIT = 100
_TOO_DEEP = f"nested too deeply; the limit is {_DEPTH_LIMIT} levels"


class Entry(NamedTuple):
    value: Any
    name: str
    """`line 3`, or `item 3` of an array."""
    where: str
    """Its file and place, with which to begin an error."""


def read_entries(path: Path, *, limit: int, advice: str) -> Iterator[Entry]:
    """The entries of a file of at most `limit` bytes. An error in its JSON ends with `advice`."""
    text = read_text(path, limit=limit)
    if text.lstrip().startswith("["):
        for number, value in enumerate(_decoded(text, path, 1, advice), start=1):
            yield Entry(value, f"item {number}", f"{path}: item {number}")
        return
    # `splitlines` would also split at U+2028, which JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), start=1):
        # Files that were joined end to end keep their byte-order marks.
        if line := line.removeprefix("\ufeff").strip():
            yield Entry(_decoded(line, path, number, advice), f"line {number}", f"{path}:{number}")


def is_missing(value: object) -> bool:
    """A data frame writes an empty cell as NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _decoded(text: str, path: Path, line: int, advice: str) -> Any:
    try:
        value = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        line, fault = line + error.lineno - 1, _cause(error)
    except RecursionError:
        fault = _TOO_DEEP
    except ValueError:
        fault = "a number is too long"
    else:
        if not _is_too_deep(value):
            return _storable(value) if _SURROGATE.search(text) else value
        fault = _TOO_DEEP
    raise ConfigError(f"{path}:{line}: cannot be read as JSON ({fault}). {advice}")


def _cause(error: json.JSONDecodeError) -> str:
    """The decoder says what it expected. For the usual slips, say what it found."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith("```"):
        return "a Markdown code fence"
    if rest.startswith(("#", "//", "/*")):
        return "a comment"
    if (before.endswith(",") and rest.startswith(("}", "]"))) or re.match(r",\s*([}\]]|$)", rest):
        return "a comma with nothing after it"
    if rest.startswith(("'", "\u201c", "\u201d")):
        return f"a quote mark other than a straight double one at column {error.colno}"
    return f"{error.msg.removesuffix(' at')} at column {error.colno}"


def _storable(value: Any) -> Any:
    """A text that was cut in the middle of an emoji keeps half of it, which JSON can carry and UTF-8 cannot."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEPTH_LIMIT + 1):
        containers = [it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list)]
        if not containers:
            return False
        level = [child for children in containers for child in children]
    return True
