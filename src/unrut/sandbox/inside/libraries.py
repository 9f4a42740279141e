"""Libraries that a fork server imports once, so that generated code finds them loaded in every fork."""

from __future__ import annotations

import os
import site
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from .freshness import Freshness


def loaded() -> list[str]:
    """The installed modules that this process has imported."""
    # A lazy module would load if asked for an attribute.
    files = {name: vars(it).get("__file__") for name, it in list(sys.modules.items()) if type(it) is ModuleType}
    folders = _folders()
    return [name for name, file in files.items() if isinstance(file, str) and file.startswith(folders)]


def pytest_plugins() -> list[str]:
    from importlib.metadata import distributions

    entries = (entry for package in distributions() for entry in package.entry_points)
    return [entry.module for entry in entries if entry.group == "pytest11"]


def preload(names: Iterable[str]) -> Freshness:
    """Import those that are installed. Each fork must `restore` what this returns."""
    folders = _folders()
    with Freshness() as freshness:
        for name in names:
            with suppress(Exception, SystemExit):  # It only saves time.
                spec = find_spec(name.partition(".")[0])
                if spec and (spec.origin or next(iter(spec.submodule_search_locations or ()))).startswith(folders):
                    import_module(name)
    return freshness


def _folders() -> tuple[str, ...]:
    """`requirements` are on PYTHONPATH. An editable project is the user's own, and is in none of these."""
    added = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return tuple(f"{folder}/" for folder in (*site.getsitepackages(), site.getusersitepackages(), *added))
