"""Text from outside, made safe to store and short enough to show."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unrut.core.errors import ConfigError

# UTF-32 comes first, since its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, limit: int) -> str:
    """Read a user's file of at most `limit` bytes, whatever its byte-order mark and line ends, in any locale."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ConfigError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if len(data) > limit:
        raise ConfigError(f"{path}: larger than the limit of {limit / 1e6:g} MB.")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: not UTF-8 text. Save the file as UTF-8.") from None
    text = unix_lines(text)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ConfigError(f"{path}:{line}: holds binary data. Save the file as UTF-8 text.")
    return text


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `str.splitlines`, it does not part a line at a form feed or at U+2028."""
    return io.StringIO(text, newline="").readlines()


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def well_formed_json(value: Any) -> Any:
    """The same for all the texts in a decoded value, since an escape in JSON can make a lone surrogate."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def from_system(text: str) -> str:
    """An argument or a file's name as text. Bytes that the locale could not read are taken for UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def for_system(text: str) -> str:
    """A text as a variable's value or a file's name: in UTF-8, if the locale has no letters for it."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode())
    return text


def printable_line(text: str) -> str:
    """A model's words on one line, with a space for whatever cannot be printed."""
    return " ".join("".join(it if it.isprintable() else " " for it in text).split())


def clip(text: str, limit: int) -> str:
    """Keep the head and the tail of a text longer than `limit` characters, and say how much is missing."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[len(text) - half :]}"


def within(files: Mapping[str, str], limit: int) -> dict[str, str]:
    """The files, with the longest cut to equal length, so that all come to at most `limit` characters."""
    sizes = sorted(map(len, files.values()), reverse=True)
    while sizes and sizes[-1] * len(sizes) <= limit:
        limit -= sizes.pop()
    return {path: text[: limit // len(sizes)] if sizes else text for path, text in files.items()}


def whole_within(files: Mapping[str, str], limit: int) -> dict[str, str]:
    """Those that `within` does not cut."""
    return {path: text for path, text in within(files, limit).items() if len(text) == len(files[path])}


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 attempt`, `3 attempts`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
