"""The tests' process: runs one set of tests against the solution, in its partner or in itself, and counts."""

from __future__ import annotations

import ast
import importlib.util
import json
import linecache
import re
import reprlib
import sys
import traceback
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import libraries, linux
from ..answers import answer_with
from ..freshness import Freshness
from ..programs import Loaded
from . import guards, imports, solution, surroundings
from .comparing import Comparer
from .link import Link
from .proxies import Peer

with suppress(ImportError):  # Plain asserts need no pytest.
    from . import under_pytest

_PLACEHOLDER = ".tests.py"  # For pytest to collect, where the tests have no file.
_SHOWN_FAILURES = 5
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxset = _SHORT.maxdict = 20
_OF_A_STAND_IN = re.compile(
    "between the tests and the solution|not handed that over|but not from a fork|[Cc]an(not|'t) pickle"
    "|code object was expected|does not require grad"
)
_PERHAPS_APART = (
    "A test may have failed because the solution runs in another process, and the tests hold only stand-ins for its "
    "objects. Tests that need the objects themselves need evaluator.separate: false."
)

Outcomes = list["str | None"]
"""For each test, why it failed, or None."""


def load(settings: dict[str, Any]) -> Loaded:
    """`tests` names the candidate's files, the main one first, and `imports` the libraries to load for them."""
    original = Path.cwd()
    (original / _PLACEHOLDER).touch()
    plugins = libraries.pytest_plugins() if settings["pytest"] else []
    freshness = libraries.preload([*settings["imports"], *plugins])
    return Loaded(partial(_start, settings["tests"], original, freshness), partner="self")


def _start(
    files: list[str], original: Path, freshness: Freshness, arguments: list[str], first: int, partner: int | None = None
) -> None:
    freshness.restore()
    if partner is None:  # This fork is the partner, and its one file is the socket.
        solution.serve(first)
        return
    # The solution runs nothing until it is asked to, and by then the file with the tests is gone.
    request = json.loads(Path(arguments[0]).read_text())
    Path(arguments[0]).unlink()
    if "imports" in request:
        answer_with(lambda: _missing(request["imports"], original), first)
    elif request["separate"]:
        linux.refuse_tracing()
        link = Link(partner, guards.GuardedObjects(original), {**guards.OPERATIONS, **surroundings.FOR_THE_TESTS})
        Peer.special = Comparer().special
        answer_with(lambda: _explained(_counted(_apart(request, files, original, link))), first, lambda: link.wire.lost)
    else:
        answer_with(lambda: _counted(_together(request, files[0])), first)


def _missing(modules: list[str], original: Path) -> dict[str, Any]:
    sys.path.insert(0, str(original))
    return {"score": 0, "feedback": " ".join(it for it in modules if not importlib.util.find_spec(it))}


def _apart(request: dict[str, Any], files: list[str], original: Path, link: Link) -> Outcomes:
    _write(request["artifact"])
    name, source, main = request["name"], request["tests"], files[0]
    sys.path[:0] = [str(original), str((original / main).parent)]
    module, tree = _module_for(name, source, original), ast.parse(source)
    finder = imports.install(files, request["artifact"], name, original)
    imports.SolutionModule.names = imports.Names(tree, finder.has)
    surroundings.Surroundings(link, tree, finder.has)
    if request["pytest"]:
        return under_pytest.run(name, source, module, _collected(name, original), original)
    if main.endswith(".py"):
        _take_names(module, main, request["preamble"], tree)
    return _run_asserts(tree, vars(module))


def _together(request: dict[str, Any], main: str) -> Outcomes:
    """The tests import the solution itself, and all else, from the working folder. The partner stays idle."""
    name, source, folder = request["name"], request["tests"], Path.cwd()
    artifact = {it: text for it, text in request["artifact"].items() if Path(it).name != "conftest.py" and it != name}
    _write(artifact)
    sys.path[:0] = [str(folder), str((folder / main).parent)]
    if request["pytest"]:
        module = _module_for(name, source, folder)
        return under_pytest.run(name, source, module, _collected(name, folder), folder, artifact)
    module = solution.load_main(main, request["preamble"]) if main.endswith(".py") else ModuleType(Path(main).stem)
    return _run_asserts(ast.parse(source), vars(module))


def _write(artifact: dict[str, str]) -> None:
    for name, text in artifact.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def _collected(name: str, folder: Path) -> Path:
    return folder / (name if (folder / name).is_file() else _PLACEHOLDER)


def _explained(answer: dict[str, Any]) -> dict[str, Any]:
    if _OF_A_STAND_IN.search(answer.get("feedback", "")):
        answer["feedback"] = f"{_PERHAPS_APART}\n\n{answer['feedback']}"
    return answer


def _counted(outcomes: Outcomes) -> dict[str, Any]:
    failures = [outcome for outcome in outcomes if outcome]
    if not outcomes:
        return {"error": "No test was run."}
    passed = len(outcomes) - len(failures)
    return {
        "score": passed / len(outcomes),
        "passed": passed,
        "tests": len(outcomes),
        "feedback": "\n\n".join(failures[:_SHOWN_FAILURES]),
    }


def _module_for(name: str, source: str, original: Path) -> ModuleType:
    """An empty module for the tests, which takes itself to lie in the working folder."""
    packages = list(takewhile(lambda it: it != original and (it / "__init__.py").is_file(), (original / name).parents))
    sys.path.insert(0, str((packages[-1] if packages else original / name).parent))
    parts = [it.name for it in reversed(packages)]
    module = ModuleType(".".join([*parts, Path(name).stem]))
    module.__file__, module.__package__ = str(Path(name).absolute()), ".".join(parts)
    linecache.cache[module.__file__] = (len(source), None, source.splitlines(keepends=True), module.__file__)
    sys.modules.setdefault(module.__name__, module)
    return module


def _take_names(module: ModuleType, main: str, preamble: str, tests: ast.Module) -> None:
    """Plain asserts use the solution's names without importing them."""
    stem, names = Path(main).stem, imports.SolutionModule.names
    theirs = sys.modules[stem] = imports.SolutionModule(stem, Peer.ask("load", main, preamble))
    exec(compile(preamble, "task", "exec", dont_inherit=True), vars(module))
    # The helpers that the task showed stay the tests' own. The last line names what the solution was to complete.
    wanted = {node.id for node in ast.walk(tests.body[-1]) if isinstance(node, ast.Name)}
    for name in filter(names.admits, sorted(names.used.intersection(dir(theirs)))):
        if name not in vars(module) or (name in wanted and not name.startswith("__")):
            setattr(module, name, getattr(theirs, name))


def _run_asserts(tests: ast.Module, names: dict[str, Any]) -> Outcomes:
    """A statement is a test if it asserts or is a bare call. Any other is set-up, which counts only if it fails."""
    outcomes: Outcomes = []
    for statement in tests.body:
        try:
            failure = _run(statement, names)
        except BaseException as error:  # noqa: BLE001 - generated code may raise anything
            failure = traceback.format_exception_only(type(error), error)[-1].strip()[:500]
        if failure:
            outcomes.append(f"{ast.unparse(statement)[:500]}\n{failure}")
        elif _is_test(statement):
            outcomes.append(None)
    return outcomes


def _is_test(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return False
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or any(isinstance(node, ast.Assert) for node in ast.walk(statement))


def _run(statement: ast.stmt, names: dict[str, Any]) -> str | None:
    test = statement.test if isinstance(statement, ast.Assert) else None
    if not (isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], ast.Eq)):
        exec(compile(ast.Module([statement], []), "tests", "exec", dont_inherit=True), names)
        return None
    sides = (test.left, test.comparators[0])
    left, right = (eval(compile(ast.Expression(side), "tests", "eval", dont_inherit=True), names) for side in sides)
    return None if left == right else f"Got {_SHORT.repr(left)}, not {_SHORT.repr(right)}."
