"""Removing what untrusted code has left on disk."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path


def remove(path: Path) -> None:
    """Remove a file or a folder, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # These tools cope with folders that have no permissions or are nested thousands deep.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, path], capture_output=True, check=False)
