"""`evaluator.separate: auto`: whether the user's tests need the solution in their own process.

Only what the user wrote is read. If a solution or a lineage's own tests had a say, they could choose to be trusted.
"""

import ast
import warnings
from collections.abc import Collection
from functools import lru_cache
from pathlib import PurePosixPath

from unrut.core.config import EvaluatorConfig
from unrut.core.suite import Problem
from unrut.core.syntax import python_tree
from unrut.core.text import clip
from unrut.evaluation.bundle import Bundle
from unrut.evaluation.protocol import Cases

# These need the real object, or act on their own process alone.
_MODULES = "cloudpickle cProfile dill gc matplotlib multiprocessing networkx psutil resource sympy tracemalloc weakref"
_PARTS = {
    "asyncio": "Condition Event Future Lock Queue Semaphore create_future",
    "concurrent": "ProcessPoolExecutor",
    "decimal": "getcontext localcontext setcontext",
    "importlib": "reload",
    "inspect": "getfile getsource getsourcefile getsourcelines",
    "joblib": "dump",
    "pickle": "Pickler dump dumps",
    "scipy": "sparse",
    "sys": "getrefcount setprofile setrecursionlimit settrace",
    "time": "process_time process_time_ns thread_time thread_time_ns",
    "torch": "autograd backward grad manual_seed nn optim requires_grad requires_grad_",
}


def needs_one_process(bundle: Bundle, problem: Cases) -> list[str]:
    """What the tests of one problem use that cannot work apart. So do the helpers that they import, and `conftest`."""
    given = bundle.cases or Cases()
    sets = list(filter(None, (problem.public or given.public, problem.hidden or given.hidden)))
    modules = {name for it in sets for name in it.imports} | {"conftest" for it in sets if it.is_pytest}
    files = (name for name in bundle.files if name.endswith(".py") and name not in bundle.candidate)
    helpers = [bundle.files[name] for name in files if PurePosixPath(name).stem in modules]
    return sorted({name for source in (*(it.source for it in sets), *helpers) for name in _found_in(source)})


def warnings_of_one_process(config: EvaluatorConfig, bundle: Bundle, problems: Collection[Problem]) -> list[str]:
    """At most one, however many problems there are."""
    if config.kind != "tests" or config.separate != "auto":
        return []
    needs = {it.id: needs_one_process(bundle, Cases.of(it)) for it in problems}
    names = set().union(*needs.values()) if problems else needs_one_process(bundle, Cases())
    if not names:
        return []
    ids = [name for name, found in needs.items() if found]
    whose = f" of {len(ids):,} of the {len(needs):,} problems ({clip(', '.join(ids), 100)})" if problems else ""
    return [
        f"The tests{whose} use {', '.join(sorted(names))}, so the solution runs in their process. There it can pass "
        "with an object that equals everything, patch the tests, or read hidden ones from memory. Read the winner's "
        "code. Set evaluator.separate to false to accept this, or to true to keep the two apart."
    ]


@lru_cache(maxsize=256)
def _found_in(source: str | bytes) -> tuple[str, ...]:
    """A part counts wherever it is named in a file that imports its module, so no alias has to be followed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(python_tree(source)))
    except (SyntaxError, ValueError, RecursionError):  # A helper may be for another version of Python.
        return ()
    paths = [alias.name for it in nodes if isinstance(it, ast.Import) for alias in it.names]
    for node in (it for it in nodes if isinstance(it, ast.ImportFrom) and not it.level):
        paths += [f"{node.module}.{alias.name}" for alias in node.names]
    modules = {path.partition(".")[0] for path in paths}
    words: set[str | None] = {word for path in paths for word in path.split(".")}
    words |= {it.attr for it in nodes if isinstance(it, ast.Attribute)}
    words |= {it.arg for it in nodes if isinstance(it, ast.keyword)}
    parts = (f"{module}.{part}" for module in modules for part in _PARTS.get(module, "").split() if part in words)
    return (*modules.intersection(_MODULES.split()), *parts)
