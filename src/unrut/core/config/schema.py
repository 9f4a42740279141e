"""What may stand at each key of a config, read from its models: for the loader, and as a JSON Schema for editors."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from unrut.core.config import Config
from unrut.core.config.yaml_text import KeyPath

_TEXT, _NULL = {"type": "string"}, {"type": "null"}
_BY_NAME_ALONE = ("Intent", "Member", "ModelSettings", "OneModel")
_PERCENT = {"type": "string", "pattern": "^[0-9.]+([eE][+-]?[0-9]+)?%?$"}


def types_at(path: KeyPath) -> list[Any]:
    """The alternatives for the value at `path`, None aside. There are none for a key that does not exist."""
    types: list[Any] = [Config]
    for key in path:
        types = [option for parent in types for option in _alternatives(_child(parent, key))]
    return types


def keys_at(path: KeyPath) -> list[str]:
    """The fixed keys of the mapping at `path`."""
    keys: list[str] = []
    for option in types_at(path):
        if _is_section(option):
            keys += option.model_fields
        elif get_origin(option) is dict:
            keys += _words(get_args(option)[0])
    return keys


def words_at(path: KeyPath) -> list[str]:
    """The fixed words that may stand at `path`."""
    return [word for option in types_at(path) for word in _words(option)]


def holds_named_entries(path: KeyPath) -> bool:
    """Whether the mapping at `path` is one like `roles`, whose entries come and go, and not a section."""
    return any(get_origin(option) is dict for option in types_at(path))


def _child(parent: Any, key: str | int) -> Any:
    if _is_section(parent) and key in parent.model_fields:
        return parent.model_fields[key].annotation
    if get_origin(parent) is dict:
        return get_args(parent)[1]
    if get_origin(parent) is tuple and isinstance(key, int):
        return get_args(parent)[0]
    return NoneType


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not NoneType:
        yield annotation


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _words(annotation: Any) -> tuple[str, ...]:
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    for section in (it for it in (schema, *schema["$defs"].values()) if "properties" in it):
        # Whatever is required may come from the file that this one extends, or from `--set`.
        section.pop("required", None)
        section["properties"] = {key: _lenient(key, field) for key, field in section["properties"].items()}
    schema["$defs"] |= {name: {"anyOf": [schema["$defs"][name], _TEXT]} for name in _BY_NAME_ALONE}
    files = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}
    schema["properties"]["extends"] = files | {"description": "Configs that this one is laid over."}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _lenient(key: str, field: dict[str, Any]) -> dict[str, Any]:
    about = {name: field.pop(name) for name in ("description", "default") if name in field}
    field.pop("title", None)
    options = field.get("anyOf", [field])
    kinds = {option.get("type") for option in options}
    options += [_NULL] * ("null" not in kinds) + [_PERCENT] * bool(kinds & {"number", "integer"})
    options += [_TEXT] * (
        key == "embedder" or ("array" in kinds and key not in ("command", "ensemble", "fallbacks", "panel"))
    )
    return about | {"anyOf": options}
