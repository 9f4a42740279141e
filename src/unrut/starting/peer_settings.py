"""Another tool's settings, as its config or its launch script states them."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import JsonValue, TypeAdapter, ValidationError

from unrut.core.errors import ConfigError
from unrut.core.text import read_text
from unrut.core.yaml_text import SIZE_LIMIT, read_yaml


class Settings:
    """Values by dotted key. It remembers what was taken from it, so that the rest can be listed."""

    def __init__(self, path: Path | None, values: dict[str, Any]) -> None:
        self.path = path
        self._values = values

    def take(self, key: str, kind: Any, default: Any = None) -> Any:
        """The value as the type `kind`. An error does not quote it, since it may be a key."""
        if (value := self._values.pop(key, None)) is None:
            return default
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, (key, *fault["loc"])))
            expected = fault["msg"].partition(" or instance of")[0]
            raise ConfigError(f'{self.path}: "{place}" cannot be adopted. {expected}.') from None

    def take_all(self, prefix: str) -> dict[str, JsonValue]:
        return {key.removeprefix(prefix): self.take(key, JsonValue) for key in self.left if key.startswith(prefix)}

    @property
    def left(self) -> list[str]:
        return list(self._values)


def of_config(path: Path | None) -> Settings:
    if not path:
        return Settings(None, {})
    text = read_text(path, limit=SIZE_LIMIT)
    read_yaml(text, str(path))  # For its limits and its messages. The values are wanted as the other tool gets them.
    try:
        return Settings(path, dict(_flat(yaml.safe_load(text))))
    except yaml.MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
    except (ValueError, KeyError):
        problem = "an impossible date, or a value that does not fit its tag"
    raise ConfigError(f"{path}: not valid YAML: {problem}.")


def of_script(path: Path) -> Settings:
    """The constants that a script assigns, or passes by keyword. It is not run."""
    found: dict[str, Any] = {}
    with suppress(ConfigError, SyntaxError):
        for node in ast.walk(ast.parse(read_text(path, limit=SIZE_LIMIT))):
            name = node.arg if isinstance(node, ast.keyword) else None
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                name = node.targets[0].id
            if name and isinstance(node, ast.keyword | ast.Assign):
                with suppress(ValueError, TypeError):
                    is_known = isinstance(node.value, ast.Name) and node.value.id in found
                    found[name] = found[ast.unparse(node.value)] if is_known else ast.literal_eval(node.value)
    return Settings(path, found)


def _flat(data: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]
