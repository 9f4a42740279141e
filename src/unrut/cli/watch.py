"""`unrut watch` and `run --watch`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unrut.archive.folder import RunFolder
from unrut.cluster.mirror import mirrored
from unrut.core.errors import ConfigError
from unrut.dashboard.server import serving


def watch(path: Path, host: str, port: int | None) -> None:
    if not path.is_dir():
        raise ConfigError(f"{path} is neither a run nor a folder of runs.")
    with mirrored(RunFolder(path.absolute())), serving(path, host=host, port=port) as address:
        print(f"The dashboard is at {address}", flush=True)
        _until_stopped()


@contextmanager
def watching(run: Path) -> Iterator[None]:
    """Serve while a run goes on and, for someone at a terminal, after it."""
    with serving(run) as address:
        print(f"The dashboard is at {address}", file=sys.stderr)
        yield
        if sys.stdin.isatty():
            _until_stopped()


def _until_stopped() -> None:
    print("Press Ctrl-C to close it.", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
