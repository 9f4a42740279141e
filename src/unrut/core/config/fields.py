"""The kinds of value that settings have."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)


def beside_the_config(path: Path, info: ValidationInfo) -> Path:
    base = info.context if isinstance(info.context, Path) else Path.cwd()
    return (base / path.expanduser()).absolute()


def _percent(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        return float(value.removesuffix("%")) / 100
    return value


def _exponent(value: Any) -> Any:
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d{1,2}", value) else value


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _words(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("a command is a list of words, run without a shell, such as [python, check.py]")
    return value


Location = Annotated[Path, AfterValidator(beside_the_config)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(listed)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
Command = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_words)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_percent)]
Weight = Annotated[float, Field(ge=0), BeforeValidator(_percent)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_exponent)]
Positive = Annotated[float, Field(gt=0)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_unsets(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = cls.model_fields
        return {k: v for k, v in data.items() if v is not None or k not in fields or fields[k].default is None}
