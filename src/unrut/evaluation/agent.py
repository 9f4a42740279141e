"""A command-line agent: its program, what the sandbox must read in order to start it, and what it says it spent."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.core.records import Usage
from unrut.evaluation.snapshot import read_file
from unrut.sandbox.launch import search_path
from unrut.sandbox.limits import with_interpreter

_INTERPRETERS = ("python", "python3", "sh", "bash", "node")
_SCRIPTS = (".py", ".sh", ".js", ".mjs")
_LONGEST_FIRST_LINE = 512

_LONGEST_REPORT = 100_000
_UNKNOWN = Usage(usd=None, estimated=True)

_Count = Annotated[int, Field(ge=0, le=10**12)]


def own_script(config: Config) -> tuple[str, Path] | None:
    """The word of the command that names a script among the task's files, and that file on the driver."""
    program, *arguments = config.actor.command or ("",)
    runs_a_script = Path(program).name in _INTERPRETERS and arguments and arguments[0].endswith(_SCRIPTS)
    word = arguments[0] if runs_a_script else program
    if not (runs_a_script or "/" in word) or word.startswith(("/", "~")):
        return None
    evaluator = config.evaluator
    folder = evaluator.folder or next((it.parent for it in (evaluator.file, evaluator.hidden) if it), Path.cwd())
    if not (folder / word).is_file():
        raise ConfigError(f"actor.command: there is no file {folder / word}.")
    return word, folder / word


def locate(command: Sequence[str], python: Path, own: str | None) -> tuple[list[str], list[Path]]:
    """The command's words on this node, and what it must read: naming a program or a file in the command grants it.

    `own` is the word for a script that travels, and so is not looked for. It may wrap the program that follows it.
    """
    program, *arguments = with_interpreter(command, python)
    files = [Path(word) for word in arguments if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113 - never raises
    after_script = command[command.index(own) + 1 :] if own in command else ()
    if wrapped := after_script and _which(after_script[0], python):
        files += _needs_of(wrapped, python)
    if program == own:
        return [program, *arguments], files
    found = _which(program, python)
    if not found:
        reason = "is not executable" if Path(program).is_file() else "was not found. Install it, or give its full path"
        raise ConfigError(f'actor.command: the program "{program}" {reason}.')
    return [str(found), *arguments], [*files, *_needs_of(found, python)]


def _needs_of(program: Path, python: Path) -> list[Path]:
    programs = filter(None, (program, _interpreter_of(program, python)))
    return [path for it in programs for path in _installation(it)]


def _which(program: str, python: Path) -> Path | None:
    found = shutil.which(os.path.expanduser(program), path=search_path(python))  # noqa: PTH111 - keeps an unknown ~name
    return Path(found).absolute() if found else None


def _interpreter_of(program: Path, python: Path) -> Path | None:
    with suppress(OSError), program.open("rb") as file:
        line = os.fsdecode(file.readline(_LONGEST_FIRST_LINE))
        words = [word for word in line[2:].split() if Path(word).name != "env" and not word.startswith("-")]
        if line.startswith("#!") and words:
            return _which(words[0], python)
    return None


def _installation(program: Path) -> Iterator[Path]:
    """The program, and the virtual environment or the Node packages that it is part of."""
    real = program.resolve()
    yield program
    yield from (folder for folder in real.parents if folder.name == "node_modules")
    for environment in {program.parent.parent, real.parent.parent}:
        if (environment / "pyvenv.cfg").is_file():
            python = (environment / "bin" / "python").resolve()
            yield from (environment, python, python.parent.parent / "lib")


class _Report(BaseModel):
    model_config = ConfigDict(defer_build=True)

    calls: _Count | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    usd: Annotated[float, Field(ge=0, le=10**9)] | None = None


def read_usage(path: Path, *, is_final: bool) -> tuple[Usage, str | None]:
    """The usage, and what is wrong with the report if anything is. What the report does not say is unknown, never zero.

    An agent that was stopped may have spent more.
    """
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
