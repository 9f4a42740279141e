"""Keys from `.env` files."""

import io
import os
from pathlib import Path

from dotenv import dotenv_values

from unrut.core.text import for_system, read_text

_SIZE_LIMIT = 1_000_000


def load_keys(*folders: Path) -> None:
    """Set the variables in each folder's `.env`, and then in the working directory's. None that is set is replaced."""
    for path in filter(Path.is_file, (folder / ".env" for folder in (*folders, Path.cwd()))):
        values = dotenv_values(stream=io.StringIO(read_text(path, limit=_SIZE_LIMIT)), interpolate=False)
        for name, value in values.items():
            if value is not None:
                os.environ.setdefault(for_system(name), for_system(value))
