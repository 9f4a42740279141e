"""What the commands print, and the codes with which they exit."""

import io
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from unrut.core.errors import UnrutError

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.console import RenderableType

    from unrut.archive.folder import RunFolder
    from unrut.archive.result import Result
    from unrut.scaffold.check import Finding

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


@contextmanager
def opened(run: Path, *, insist: bool = False) -> Iterator["RunFolder"]:
    """A run's folder. If the run is a job on a cluster, the folder is kept up to date meanwhile."""
    from unrut.archive.folder import RunFolder

    folder = RunFolder.existing(run)
    with ExitStack() as stack:
        if folder.ticket.exists():
            from unrut.cluster.mirror import mirrored

            stack.enter_context(mirrored(folder, insist=insist))
        yield folder


def open_result(run: Path) -> "Result":
    from unrut.archive.result import read_result

    with opened(run) as folder:
        return read_result(folder)


def exit_code(result: "Result") -> int:
    if result.state == "interrupted":
        return 130
    return 0 if result.state == "finished" and result.best else 1


def print_summary(result: "Result") -> None:
    from unrut.views.summary import summary, where

    if result.state == "failed" and not sys.stdout.isatty():
        print_error(result.stop_reason)
    show(summary(result))
    with _writing():
        print(*where(result), sep="\n")


async def print_findings(findings: AsyncIterator["Finding"]) -> int:
    """Each as it comes, since a model may take long to answer. Returns the exit code."""
    from rich.text import Text

    from unrut.views.words import inert

    has_failed = False
    async for it in findings:
        show(Text.assemble((f"{it.level:<8}", _STYLES[it.level]), (f"{it.subject:<10}", "bold"), inert(it.text)))
        has_failed |= it.level == "error"
    return int(has_failed)


def show(renderable: "RenderableType") -> None:
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A locale that is not UTF-8 must not cost the result.
    with _writing():
        Console(highlight=False, width=None if sys.stdout.isatty() else 200).print(renderable)


def print_json(model: "BaseModel", *, exclude: set[str] | None = None) -> None:
    print_utf8(model.model_dump_json(indent=2, exclude=exclude) + "\n")


def print_utf8(text: str) -> None:
    """For what may be saved and read again, whatever the locale."""
    with _writing():
        sys.stdout.buffer.write(text.encode())


def print_error(error: object) -> None:
    from unrut.views.words import inert

    print(f"unrut: {inert(str(error))}", file=sys.stderr)


@contextmanager
def _writing() -> Iterator[None]:
    """Stdout may be a file on a full disk."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Python would try again at exit, and print its own complaint.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise UnrutError(f"The output cannot be written: {error.strerror}.") from None
