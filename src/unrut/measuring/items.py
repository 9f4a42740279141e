"""One output to be measured, and what its owner says about it."""

import math
import unicodedata
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from unrut.core.errors import ConfigError
from unrut.core.json_lines import is_missing
from unrut.core.languages import canonical
from unrut.core.records import Record
from unrut.core.text import unix_lines, well_formed

LONGEST_TEXT = 1_000_000
_LONGEST_NAME = 1_000

Name = str | int | float


class Item(Record):
    name: str
    """Where it came from: a file's path in its folder, `line 3` or `item 3`."""
    text: str
    group: Name | None = None
    prompt: str | None = None
    label: Name | None = None
    language: str | None = None
    behavior: tuple[float, ...] | None = None
    category: str | None = None


def item_from(entry: object, name: str) -> Item:
    """Check a text, or a mapping like a line of JSON. An error leaves it to the caller to say where."""
    if isinstance(entry, str):
        entry = {"text": entry}
    if not isinstance(entry, Mapping):
        raise ConfigError(f'expected a string, or an object such as {{"text": "..."}}, but found {_type_of(entry)}.')
    # Other keys are ignored, so a spreadsheet's "Group" would otherwise be lost in silence.
    fields = {str(key).strip().lower(): value for key, value in entry.items() if not is_missing(value)}
    text, language, category = _text(fields, "text"), _text(fields, "language"), _name(fields, "category")
    if text is None:
        raise ConfigError('"text" is missing or null. It holds the output to measure.')
    return Item(
        name=name,
        text=text,
        group=_name(fields, "group"),
        prompt=_text(fields, "prompt") or None,
        label=_name(fields, "label"),
        language=canonical(language or "") or None,
        behavior=_behavior(fields.get("behavior")),
        category=None if category is None else str(category),
    )


def _text(fields: Mapping[str, object], key: str) -> str | None:
    value = fields.get(key)
    if value is None:
        return None
    if not isinstance(value, str):
        raise ConfigError(f'"{key}" must be a string, not {_type_of(value)}.')
    if len(value) > LONGEST_TEXT:
        raise ConfigError(f'"{key}" has {len(value):,} characters, and the limit is {LONGEST_TEXT:,}.')
    return unix_lines(well_formed(value)).removeprefix("\ufeff")


def _name(fields: Mapping[str, Any], key: str) -> Name | None:
    value = fields.get(key)
    if value is None:
        return None
    if isinstance(value, str) and len(value) <= _LONGEST_NAME:
        # Names that look the same must be the same.
        return unicodedata.normalize("NFC", well_formed(value)).strip() or None
    if _is_number(value):
        return int(value) if isinstance(value, Integral) else float(value)
    raise ConfigError(f'"{key}" must be a finite number, or a string of at most {_LONGEST_NAME:,} characters.')


def _behavior(value: Any) -> tuple[float, ...] | None:
    if value is None:
        return None
    numbers = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(numbers, list | tuple) or not all(map(_is_number, numbers)):
        raise ConfigError('"behavior" must be a list of finite numbers.')
    return tuple(map(float, numbers)) or None


def _is_number(value: object) -> bool:
    try:
        return isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        return False


def _type_of(value: object) -> str:
    known = {type(None): "null", bool: "true or false", int: "a number", float: "a number", dict: "an object"}
    return known.get(type(value), f"a {type(value).__name__}")
