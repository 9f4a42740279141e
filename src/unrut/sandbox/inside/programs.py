"""What a server can load: a command, a function in a file, or a pickled function."""

from __future__ import annotations

import ast
import importlib.machinery
import importlib.util
import inspect
import json
import os
import pickle
import pkgutil  # noqa: F401 - `runpy.run_path` would import it anew in every fork
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from . import libraries
from .answers import answer_with
from .candidate.caller import Caller
from .freshness import Freshness


class Loaded(NamedTuple):
    run: Callable[..., None]
    """Runs in a fork. It gets its arguments, the file for its answer, and a socket to its partner if it has one."""
    partner: object = None
    """What runs beside each call: the entry of a program for a second sandbox, or "self" for a fork of this one."""


class Unloadable(Exception):
    """The message says why."""


def load(settings: dict[str, Any]) -> Loaded:
    if "command" in settings:
        _check_command(settings["command"])
        return Loaded(_execute)
    sys.path.insert(0, str(Path.cwd()))
    with Freshness() as freshness:
        function = _unpickle(**settings) if "pickled" in settings else _import_function(**settings)
    # A candidate would have found these loaded in the evaluator's process, so its own loads them once too.
    partner = {"candidate": libraries.loaded()} if _candidate_at(function) else None
    return Loaded(partial(_call, function, freshness), partner)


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
    function: Callable[..., object] | None = getattr(import_script(file), name, None)
    if not callable(function):
        raise Unloadable(f"{Path(file).name} must define a function {name}(path).")
    if not (_fits(function, "path") or _fits(function, "path", "problem")):
        raise Unloadable(
            f"{name} in {Path(file).name} must take one argument, a path, and may also take `candidate` and `problem`."
        )
    return function


def takes(function: Callable[..., object], /, *arguments: object, **named: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **named)
    except TypeError:
        return False
    return True


def _candidate_at(function: Callable[..., object]) -> int:
    """The place of the parameter `candidate`, or 0. The first parameter is the path, whatever it is called."""
    with suppress(ValueError):
        return list(inspect.signature(function).parameters).index("candidate")
    return 0


def _arranged(
    function: Callable[..., object], given: tuple[object, ...], candidate: object
) -> tuple[tuple[object, ...], dict[str, object]]:
    """The `given` arguments, with the candidate where the function wants it."""
    if not (at := _candidate_at(function)):
        return given, {}
    if at > len(given) or inspect.signature(function).parameters["candidate"].kind is inspect.Parameter.KEYWORD_ONLY:
        return given, {"candidate": candidate}
    return (*given[:at], candidate, *given[at:]), {}


def _fits(function: Callable[..., object], *given: object) -> bool:
    arguments, named = _arranged(function, given, None)
    return takes(function, *arguments, **named)


def _unpickle(pickled: str, cloudpickle: str, version: list[int]) -> Callable[..., object]:
    if list(sys.version_info[:2]) != version:
        wanted = ".".join(map(str, version))
        raise Unloadable(f"A function made by Python {wanted} cannot run in another version. Put it in a file.")
    import_file("cloudpickle", cloudpickle)
    function: Callable[..., object] = pickle.loads(Path(pickled).read_bytes())
    return function


def import_script(file: str) -> ModuleType:
    """Import the user's file as if it were run, with its neighbours on the path."""
    path = Path(file).resolve()
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    # Under its own name, `multiprocessing` can find it again.
    return import_file(path.stem if path.stem not in sys.modules else f"_{path.stem}_", file)


def import_file(name: str, file: str) -> ModuleType:
    path = Path(file).resolve()
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _call(
    function: Callable[..., object], freshness: Freshness, arguments: list[str], answer: int, partner: int | None = None
) -> None:
    freshness.restore()
    caller = None if partner is None else Caller(partner)
    answer_with(lambda: _evaluate(function, caller, *arguments), answer, lambda: caller and caller.wire.lost)


def _evaluate(function: Callable[..., object], caller: Caller | None, path: str, problem: str = "") -> object:
    """A second argument names the file of a suite's problem. It may hold the answer, so it is gone before the call."""
    given: tuple[object, ...] = (path,)
    if Path(problem).is_file():
        data = json.loads(Path(problem).read_text())
        Path(problem).unlink()
        given = (path, data) if _fits(function, path, data) else given
    arguments, named = _arranged(function, given, caller and caller.load())
    return function(*arguments, **named)
