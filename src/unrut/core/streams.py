"""Standard streams that may lose their reader, as to `head` or a closed terminal, without ending the program."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class _Dropping(io.FileIO):
    def __init__(self, descriptor: int, is_harmless: Callable[[OSError], bool]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._is_harmless = is_harmless

    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            if not self._is_harmless(error):
                raise
            return len(data)


def _dropping(stream: TextIO, is_harmless: Callable[[OSError], bool]) -> TextIO:
    file = io.BufferedWriter(_Dropping(stream.fileno(), is_harmless))
    return io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True)


def expendable_stderr() -> AbstractContextManager[object]:
    """What cannot be written is dropped. A stream that a notebook or the program has put in place is left be."""
    own = sys.__stderr__
    return redirect_stderr(_dropping(own, lambda _: True)) if own and sys.stderr is own else nullcontext()


@contextmanager
def command_streams() -> Iterator[None]:
    """For a whole command. Its stdout is dropped only once nobody reads it: on a full disk that is still an error."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed, and its number would go to the next file that is opened.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    own, gone = sys.__stdout__, (errno.EPIPE, errno.EIO) if sys.stdout.isatty() else (errno.EPIPE,)
    stdout = _dropping(own, lambda error: error.errno in gone) if own and sys.stdout is own else sys.stdout
    with expendable_stderr(), redirect_stdout(stdout):
        yield
