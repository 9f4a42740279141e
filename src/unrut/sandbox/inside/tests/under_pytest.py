"""Runs a pytest file from memory, with the settings and `conftest.py` of a given folder."""

from __future__ import annotations

import ast
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import SkipTest

import pytest
from _pytest.assertion.rewrite import rewrite_asserts

from ..answers import CandidateTraceback
from .proxies import is_proxy

# The tests' asserts are rewritten below. Pytest would do that to every package with a plugin too, in each evaluation.
_OPTIONS = ("-qq", "--tb=short", "--no-summary", "--capture=sys", "--assert=plain", "-p", "no:cacheprovider")
_EXCUSES = (pytest.skip.Exception, pytest.xfail.Exception, SkipTest)


class _Plugin:
    def __init__(self, name: str, load: Callable[[Any], ModuleType], solution: Iterable[str]) -> None:
        self.outcomes: dict[str, str | None] = {}
        self.unloadable: str | None = None
        self._name = name
        self._load = load
        self._trace = ""
        self._solution = {Path(it).resolve() for it in solution}
        self._error: BaseException | None = None
        self._call: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module:
        load = self._load

        class InMemory(pytest.Module):
            def _getobj(self) -> ModuleType:
                return load(self.config)

        return InMemory.from_parent(parent, path=module_path, nodeid=self._name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: object) -> list[object] | None:
        return [] if is_proxy(obj) else None  # The solution adds no tests of its own.

    def pytest_collection_finish(self, session: Any) -> None:
        self.outcomes = {item.nodeid: f"{item.nodeid} did not run." for item in session.items}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> None:
        error, self._trace = call.excinfo and call.excinfo.value, ""
        self._error, self._call = error, call
        if error is not None and isinstance(error.__cause__, CandidateTraceback):
            self._trace, error.__cause__ = str(error.__cause__), None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.unloadable = self.unloadable or report.longreprtext

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped and self._solution_excused_itself():
            self.outcomes[report.nodeid] = f"{report.nodeid}\nThe solution may not skip a test."
        elif report.skipped:
            self.outcomes.pop(report.nodeid, None)
        elif report.failed:
            self.outcomes[report.nodeid] = f"{report.nodeid}\n{report.longreprtext[-1000:]}{self._trace[-1000:]}"
        elif report.when == "call":
            self.outcomes[report.nodeid] = None

    def _solution_excused_itself(self) -> bool:
        """It can try only in this process. From another, no exception of pytest's arrives as such."""
        latest = self._call.excinfo and self._call.excinfo.value  # Pytest puts its own in the place of unittest's.
        errors = (it for it in (self._error, latest, latest and latest.__context__) if isinstance(it, _EXCUSES))
        frames = (frame for it in errors for frame, _ in traceback.walk_tb(it.__traceback__))
        return any(Path(frame.f_code.co_filename).resolve() in self._solution for frame in frames)


def run(
    name: str, source: str, module: ModuleType, path: Path, root: Path, solution: Iterable[str] = ()
) -> list[str | None]:
    """Pytest collects `path`, and is given `module` for it. `solution` names its files, if they run in this process."""
    raised: list[Exception] = []

    def load(config: Any) -> ModuleType:
        tree = ast.parse(source)
        rewrite_asserts(tree, source.encode(), module.__file__, config)
        try:
            exec(compile(tree, str(module.__file__), "exec", dont_inherit=True), vars(module))
        except Exception as error:
            raised.append(error)
            raise
        return module

    plugin = _Plugin(name, load, solution)
    pytest.main([*_OPTIONS, f"--rootdir={root}", str(path)], plugins=[plugin])
    if raised:
        raise raised[0]
    if plugin.unloadable:
        raise ImportError(f"The tests could not be loaded.\n{plugin.unloadable[-2000:]}")
    return list(plugin.outcomes.values())
