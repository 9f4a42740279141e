"""Another tool's settings, from which each is taken once, so that what remains can be listed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from unrut.core.config.yaml_text import SIZE_LIMIT, read_yaml
from unrut.core.errors import ConfigError
from unrut.core.text import read_text

GAP = "[...]"
"""In a text, what the other tool would fill in as it runs."""


@dataclass(frozen=True)
class Computed:
    """A value that only running their script would tell."""

    text: str = ""
    """If it is a text that is put together, the parts that are written out."""


class Settings:
    def __init__(self, path: Path | None, values: Any, notes: list[str], prefix: str = "") -> None:
        self.path = path
        self._values: dict[str, Any] = _copied(values) if isinstance(values, dict) else {}
        self._notes = notes
        self._prefix = prefix
        self._parts: list[Settings] = []

    def take(self, key: str, kind: Any, default: Any = None, *, in_part: bool = False) -> Any:
        """The value at a dotted key, as the type `kind`. An error does not quote it, since it may be a secret.

        With `in_part`, the known parts of a text are better than nothing.
        """
        *sections, name = key.split(".")
        values = self._values
        for section in sections:
            values = inner if isinstance(inner := values.get(section), dict) else {}
        value = self._written_out(values.pop(name, None), self._prefix + key, in_part)
        if value is None:
            return default
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, (self._prefix + key, *fault["loc"])))
            expected = fault["msg"].partition(" or instance of")[0]
            raise ConfigError(f'{self.path}: "{place}" cannot be adopted. {expected}.') from None

    def take_each(self, key: str) -> list["Settings"]:
        """A list of mappings."""
        parts = enumerate(self.take(key, list[dict[str, Any]], []))
        taken = [Settings(self.path, values, self._notes, f"{key}.{number}.") for number, values in parts]
        self._parts += taken
        return taken

    def rename(self, old: str, new: str) -> None:
        if old in self._values:
            self._values[new] = self._values.pop(old)

    @property
    def left(self) -> dict[str, Any]:
        own = dict(_flat(self._values, self._prefix))
        return own | {key: value for part in self._parts for key, value in part.left.items()}

    def _written_out(self, value: Any, key: str, in_part: bool = False) -> Any:
        if isinstance(value, Computed):
            text = value.text if in_part else ""
            fate = "Only the parts that are written out were carried over" if text else "It was not carried over"
            self._notes.append(f"Warning: {self.path and self.path.name} works out {key} as it runs. {fate}.")
            return text or None
        if isinstance(value, Path):
            return str(value)
        if isinstance(value, dict):
            return {name: self._written_out(it, f"{key}.{name}") for name, it in value.items()}
        if isinstance(value, list):
            items = ((it, self._written_out(it, f"{key}.{number}")) for number, it in enumerate(value))
            return [known for it, known in items if known is not None or it is None]
        return value


def read_settings(path: Path | None, notes: list[str]) -> Settings:
    if not path:
        return Settings(None, {}, notes)
    text = read_text(path, limit=SIZE_LIMIT)
    read_yaml(text, str(path))  # For its limits and its messages. The values are wanted as the other tool gets them.
    try:
        values = yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        problem = "not valid YAML: " + ", ".join(filter(None, (error.context, error.problem)))
    except (ValueError, KeyError):
        problem = "not valid YAML: an impossible date, or a value that does not fit its tag"
    else:
        if isinstance(values, dict | None):
            return Settings(path, values, notes)
        problem = "not a mapping of keys to values"
    raise ConfigError(f"{path}: {problem}.")


def _copied(value: Any) -> Any:
    """Unlike `deepcopy`, it parts the mappings that a YAML alias has made one."""
    return {key: _copied(it) for key, it in value.items()} if isinstance(value, dict) else value


def _flat(values: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]
