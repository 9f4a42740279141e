"""Tries a library's parser on a doubtful text in another process, before it gets that text in this one.

Tree-sitter, Pygments and Python's own parser take quadratic time on some degenerate texts, and cannot be interrupted.
32 KB of `a<a<a<` in Java takes 2 GB in one step of the parser.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

# A short text is never tried, and a long one always. One between is if a stretch of it repeats a shape, in any words.
_SHORT, LONG = 2_000, 20_000
_WORD = re.compile(r"\w{1,12}")
_STRETCH = 600
_LEAST_VARIETY = 70
"""The bytes that a stretch takes when it is compressed."""

_SECONDS = 0.5
_CHARACTERS_A_SECOND = 500_000
_MEMORY = 500_000_000

Work = Callable[[str, str], object]


def is_affordable(work: Work, text: str, language: str) -> bool:
    """Whether `work(text, language)` ends in modest time and memory. It must be a function of a module."""
    return not is_doubtful(text) or _survives(work, text, language)


def is_doubtful(text: str) -> bool:
    return len(text) > LONG or (len(text) > _SHORT and _is_monotonous(text))


@lru_cache(maxsize=16)
def _is_monotonous(text: str) -> bool:
    shape = _WORD.sub("a", text).encode(errors="replace")
    stretches = (shape[end - _STRETCH : end] for end in range(len(shape), _STRETCH - 1, -_STRETCH))
    return any(len(zlib.compress(stretch)) < _LEAST_VARIETY for stretch in stretches)


@lru_cache(maxsize=16)
def _survives(work: Work, text: str, language: str) -> bool:
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((work, text, language)),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        start_new_session=True,  # So that Ctrl-C does not pass for a verdict.
        check=False,
    )
    return done.returncode == 0


def _try() -> None:
    import resource  # Windows lacks it, and is to be refused with a message.

    work, text, language = pickle.load(sys.stdin.buffer)
    work("", language)  # What it loads is no part of the trial.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    signal.setitimer(signal.ITIMER_PROF, _SECONDS + len(text) / _CHARACTERS_A_SECOND)
    work(text, language)


if __name__ == "__main__":
    _try()
