"""What another tool's task comes to, in unrut's terms."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from unrut.core.languages import language_of
from unrut.scaffold.adopting.settings import Settings

_NO_TEXT = "Improve this program, so that it scores as high as it can."


@dataclass(frozen=True)
class Adoption:
    tool: str
    program: str
    evaluator: str
    config: dict[str, Any]
    adapter: dict[str, Any]
    """The adapter's own settings."""
    settings: tuple[Settings, ...]
    """Theirs, with what was not taken."""


def task_section(text: str | None, program: str, notes: list[str]) -> dict[str, Any]:
    if not (text := (text or "").strip()):
        notes.append("No task text was found. Describe the task in task.prompt.")
    return {"prompt": f"{text or _NO_TEXT}\n", "language": language_of_program(program), "initial": program}


def language_of_program(program: str) -> str:
    return language_of(program) or PurePosixPath(program).suffix.removeprefix(".") or "text"
