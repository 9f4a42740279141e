"""What a server can load: a command, a function in a file, or a pickled function."""

from __future__ import annotations

import ast
import importlib.machinery
import importlib.util
import inspect
import json
import os
import pickle
import shutil
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from . import answers
from .freshness import Freshness

Program = Callable[[list[str], int], None]
"""Runs in a job, given its arguments and the file to which it may write an answer."""


class Unloadable(Exception):
    """The message says why."""


def load(settings: dict[str, Any]) -> Program:
    try:
        if "command" in settings:
            _check_command(settings["command"])
            return _execute
        sys.path.insert(0, str(Path.cwd()))
        with Freshness() as freshness:
            function = _unpickle(**settings) if "pickled" in settings else _import_function(**settings)
    except Unloadable:
        raise
    except BaseException as error:  # noqa: BLE001 - the user's code may raise anything
        raise Unloadable(answers.explain(error)) from None
    return partial(_call, function, freshness)


def _check_command(words: list[str]) -> None:
    found = shutil.which(words[0])
    if not found:
        reason = "is not executable" if Path(words[0]).is_file() else "was not found"
        raise Unloadable(f'The command "{words[0]}" {reason}.')
    Path(found).open("rb").close()
    script = words[1] if len(words) > 1 and Path(found).name.startswith("python") else ""
    if script.endswith(".py"):
        source = Path(script).read_bytes()
        if Path(found).samefile(sys.executable):
            compile(source, script, "exec", dont_inherit=True)
        if found == sys.executable:  # Another link to the same program may have other packages.
            _check_imports(ast.parse(source), Path(script).resolve().parent)


def _check_imports(script: ast.Module, folder: Path) -> None:
    """Look for the imports that a script opens with. Later ones may rest on what it does, such as changing its path."""
    for statement in script.body[1 if ast.get_docstring(script) else 0 :]:
        if isinstance(statement, ast.Import):
            modules = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            modules = [statement.module]
        else:
            return
        for name in (module.partition(".")[0] for module in modules):
            beside = importlib.machinery.PathFinder.find_spec(name, [str(folder)])
            if not (name in sys.modules or beside or importlib.util.find_spec(name)):
                raise Unloadable(f"No module named {name!r}, which its script imports.")


def _execute(words: list[str], _answer: int) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(words[0], words)


def _import_function(file: str, name: str) -> Callable[..., object]:
    path = Path(file).absolute()
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    # Under its own name, `multiprocessing` can find it again.
    module_name = path.stem if path.stem not in sys.modules else f"_{path.stem}_"
    function: Callable[..., object] | None = getattr(import_file(module_name, path), name, None)
    if not callable(function):
        raise Unloadable(f"{path.name} must define a function {name}(path).")
    if not (_takes(function, 1) or _takes(function, 2)):
        raise Unloadable(f"{name} in {path.name} must take one argument, a path.")
    return function


def _takes(function: Callable[..., object], number: int) -> bool:
    try:
        inspect.signature(function).bind(*range(number))
    except TypeError:
        return False
    return True


def _with_problem(function: Callable[..., object], path: str, problem: str = "") -> object:
    """A second argument names the file of a suite's problem. It may hold the answer, so it is gone before the call."""
    if not Path(problem).is_file():
        return function(path)
    data = json.loads(Path(problem).read_text())
    Path(problem).unlink()
    return function(path, data) if _takes(function, 2) else function(path)


def _unpickle(pickled: str, cloudpickle: str, version: list[int]) -> Callable[..., object]:
    if list(sys.version_info[:2]) != version:
        wanted = ".".join(map(str, version))
        raise Unloadable(f"A function made by Python {wanted} cannot run in another version. Put it in a file.")
    import_file("cloudpickle", Path(cloudpickle))
    function: Callable[..., object] = pickle.loads(Path(pickled).read_bytes())
    return function


def import_file(name: str, path: Path) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _call(function: Callable[..., object], freshness: Freshness, arguments: list[str], answer: int) -> None:
    job = os.getpid()
    freshness.restore()
    try:
        value = _with_problem(function, *arguments)
        if inspect.iscoroutine(value):
            import asyncio  # Slow to import, and seldom needed.

            value = asyncio.run(value)
        message = answers.returned(value)
    except BaseException as error:  # noqa: BLE001 - generated code may raise anything
        message = answers.raised(error)
    if os.getpid() == job:  # A fork made by the function comes back here too.
        with os.fdopen(answer, "wb") as file:
            file.write(message)
