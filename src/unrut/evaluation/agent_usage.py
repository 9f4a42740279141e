"""What a command-line agent says that it has spent. What it does not say is unknown, never zero."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unrut.core.records import Usage
from unrut.evaluation.snapshot import read_file

_LONGEST_REPORT = 100_000
_UNKNOWN = Usage(usd=None, estimated=True)

_Count = Annotated[int, Field(ge=0, le=10**12)]


class _Report(BaseModel):
    model_config = ConfigDict(defer_build=True)

    calls: _Count | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    usd: Annotated[float, Field(ge=0, le=10**9)] | None = None


def read_usage(path: Path, *, is_final: bool) -> tuple[Usage, str | None]:
    """The usage, and what is wrong with the report if anything is. An agent that was stopped may have spent more."""
    try:
        report = _Report.model_validate_json(read_file(path, _LONGEST_REPORT))
    except FileNotFoundError:
        return _UNKNOWN, None
    except (OSError, ValidationError):
        return _UNKNOWN, (
            f"$UNRUT_USAGE does not hold a JSON object with any of {', '.join(_Report.model_fields)} as numbers "
            "from 0 up, so the cost is unknown."
        )
    usage = Usage(
        calls=report.calls or 0,
        input_tokens=report.input_tokens or 0,
        output_tokens=report.output_tokens or 0,
        usd=report.usd if is_final else None,
        estimated=not is_final or None in (report.input_tokens, report.output_tokens),
    )
    return usage, None
