"""Finds the program of a command-line agent, and what the sandbox must be able to read in order to start it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.evaluation.launch import search_path

_INTERPRETERS = ("python", "python3", "sh", "bash", "node")
_SCRIPTS = (".py", ".sh", ".js", ".mjs")
_LONGEST_FIRST_LINE = 512


@dataclass(frozen=True)
class AgentCommand:
    words: Sequence[str]
    needs: Sequence[Path]
    """Naming a program or a file in the command grants it."""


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


def with_interpreter(words: Sequence[str], python: Path) -> list[str]:
    return [str(python) if words[0] in ("python", "python3") else words[0], *words[1:]]


def locate(command: Sequence[str], python: Path, own: str | None) -> AgentCommand:
    """Find the command on this node. `own` is the word for a script that travels, and so is not looked for."""
    program, *arguments = with_interpreter(command, python)
    files = [Path(word) for word in arguments if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113 - never raises
    if program == own:
        return AgentCommand([program, *arguments], files)
    found = _which(program, python)
    if not found:
        reason = "is not executable" if Path(program).is_file() else "was not found. Install it, or give its full path"
        raise ConfigError(f'actor.command: the program "{program}" {reason}.')
    programs = filter(None, (found, _interpreter_of(found, python)))
    return AgentCommand([str(found), *arguments], [*files, *(path for it in programs for path in _installation(it))])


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
