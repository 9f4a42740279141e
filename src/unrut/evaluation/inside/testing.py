"""Runs tests on a candidate. It is loaded as an evaluator is, so it stands alone, on Python 3.9 or later."""

from __future__ import annotations

import ast
import importlib.util
import json
import os
import reprlib
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

with suppress(ImportError):
    import pytest  # Loaded once here, and not again in every fork.

_SHOWN_FAILURES = 5
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxset = _SHORT.maxdict = 20

Outcomes = list["str | None"]
"""For each test, why it failed, or None."""


def evaluate(request: str) -> dict[str, Any]:
    """`request` is a JSON file. It is gone before the candidate runs."""
    job = json.loads(Path(request).read_text())
    Path(request).unlink()
    if "imports" in job:
        return {"score": 0, "feedback": " ".join(it for it in job["imports"] if not importlib.util.find_spec(it))}
    for name, text in job["artifact"].items():
        if Path(name).name != "conftest.py":
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
    sys.path[:0] = [str(Path.cwd()), str(Path(job["main"]).parent.absolute())]
    if job["pytest"]:
        outcomes = _run_pytest(job["name"], job["tests"])
    else:
        outcomes = _run_asserts(job["tests"], _imported(job["main"], job["preamble"]))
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


def _imported(main: str, preamble: str) -> dict[str, Any]:
    module = sys.modules[Path(main).stem] = ModuleType(Path(main).stem)
    module.__file__ = main
    if main.endswith(".py"):
        exec(compile(preamble, "task", "exec", dont_inherit=True), vars(module))
        exec(compile(Path(main).read_text(), main, "exec", dont_inherit=True), vars(module))
    return vars(module)


def _run_asserts(source: str, names: dict[str, Any]) -> Outcomes:
    """A statement is a test if it asserts or is a bare call. Any other is set-up, which counts only if it fails."""
    outcomes: Outcomes = []
    for statement in ast.parse(source).body:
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


class _Collector:
    def __init__(self, name: str) -> None:
        self.outcomes: dict[str, str | None] = {}
        self.unloadable: str | None = None
        self._name = name

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.unloadable = report.longreprtext

    def pytest_collection_finish(self, session: Any) -> None:
        self.outcomes = {item.nodeid: f"{item.nodeid} did not run." for item in session.items}

    def pytest_runtest_logreport(self, report: Any) -> None:
        # Only the tests may skip themselves. A candidate that raises pytest's exception has failed.
        excused = hasattr(report, "wasxfail") or (report.skipped and str(report.longrepr[0]).endswith(self._name))
        if report.skipped and excused:
            self.outcomes.pop(report.nodeid, None)
        elif not report.passed:
            self.outcomes[report.nodeid] = f"{report.nodeid}\n{report.longreprtext[-1000:]}"
        elif report.when == "call":
            self.outcomes[report.nodeid] = None


def _run_pytest(name: str, source: str) -> Outcomes:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(source)
    collector = _Collector(name)
    options = ["-qq", "--tb=short", "--no-summary", "--capture=sys", "-p", "no:cacheprovider", f"--rootdir={os.curdir}"]
    pytest.main([*options, name], plugins=[collector])
    if collector.unloadable:
        raise ImportError(f"The tests could not be loaded.\n{collector.unloadable[-2000:]}")
    return list(collector.outcomes.values())
