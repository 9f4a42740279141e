"""A JSON Schema of configs, for editors. It allows the short forms that the config models also take."""

from typing import Any

from unrut.core.config import Config

_TEXT, _NULL = {"type": "string"}, {"type": "null"}
_BY_NAME_ALONE = ("Intent", "Member", "ModelSettings", "OneModel")
_PERCENT = {"type": "string", "pattern": "^[0-9.]+([eE][+-]?[0-9]+)?%?$"}


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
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
