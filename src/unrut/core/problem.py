"""A problem of a suite, and files of tests, read and checked before anything is spent."""

import ast
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from unrut.core.errors import ConfigError
from unrut.core.records import Artifact, Record, Text
from unrut.core.task import Task
from unrut.core.text import read_text

_SIZE_LIMIT = 5_000_000


class Tests(Record):
    """A pytest file, or plain asserts that run among the candidate's own names."""

    name: str
    source: Text
    is_pytest: bool = False
    imports: tuple[str, ...] = ()
    preamble: Text = ""
    """Code that the task showed, which the candidate may use without repeating it."""

    @classmethod
    def read(cls, path: Path, name: str) -> Self:
        return cls.parse(read_text(path, limit=_SIZE_LIMIT), name, where=str(path))

    @classmethod
    def parse(cls, source: str, name: str, *, where: str) -> Self:
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ConfigError(f"{where}: these tests are not valid Python: {error}.") from None
        definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        names = [node.name.lower() for node in tree.body if isinstance(node, definitions)]
        loose = [node for node in tree.body if not isinstance(node, definitions)]
        called = any(isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) for node in loose)
        asserted = any(isinstance(inner, ast.Assert) for node in loose for inner in ast.walk(node))
        is_pytest = not asserted and any(name.startswith("test") or name.endswith(("test", "tests")) for name in names)
        if not (is_pytest or asserted or called):
            raise ConfigError(f"{where}: there are no tests here: no assert, and no function named test_something.")
        modules = [alias.name for node in loose if isinstance(node, ast.Import) for alias in node.names]
        modules += [
            node.module for node in loose if isinstance(node, ast.ImportFrom) and node.module and not node.level
        ]
        imports = {module.partition(".")[0] for module in modules} | ({"pytest"} if is_pytest else set())
        return cls(name=name, source=source, is_pytest=is_pytest, imports=tuple(sorted(imports)))


class Problem(Record):
    """Only its `task` and `documents` are for the agents."""

    id: str
    task: Task
    public: Tests | None = None
    hidden: Tests | None = None
    documents: Artifact = {}
    data: dict[str, JsonValue] = {}
    """Its line of the file, for the user's own evaluator or environment."""
