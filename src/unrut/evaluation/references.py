"""Which files around an evaluator it uses, as far as source can tell: it names them, or a file that it uses does."""

import ast
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from unrut.core.languages import language_of
from unrut.core.syntax import python_tree

_SETTINGS = (".json", ".yaml", ".yml", ".toml")
_LARGEST_SETTINGS = 10_000
"""Bytes. A larger file of those kinds is data."""


class _Mentions(NamedTuple):
    words: set[str]
    """Each may be the name of a file or a folder."""
    stems: set[str]
    """Each may be one without its suffix, as an imported module is, or the "test" of f"{split}.csv"."""


class Uses(NamedTuple):
    named: set[str]
    """The programs, and the files that they name, directly or through other files."""
    all: set[str]
    """Also the files of each folder that is named while none of its files is."""


def uses_of(programs: Collection[str], files: Mapping[str, bytes]) -> Uses:
    paths = {PurePosixPath(name): name for name in files}
    words, stems, named = {part for it in programs for part in it.split("/")[:-1]}, set[str](), set[str]()
    found = files.keys() & programs
    while found:
        named |= found
        for name in found:
            mentions = _mentions(name, files[name], is_program=name in programs)
            words, stems = words | mentions.words, stems | mentions.stems
        matching = [path for path in paths if path.name in words or _stem(path) in stems]
        # Of several files of one name, those are meant whose folders are named too.
        placed = {path for path in matching if all(it in words or it in stems for it in path.parent.parts)}
        settled = {path.name for path in placed}
        found = {paths[path] for path in matching if path in placed or path.name not in settled} - named
    entered = {folder for name in named for folder in PurePosixPath(name).parents}
    whole = {it for path in paths for it in path.parents if it.name in stems} - entered
    return Uses(named, named | {name for path, name in paths.items() if not whole.isdisjoint(path.parents)})


def _stem(path: PurePosixPath) -> str:
    return path.parent.name if path.name == "__init__.py" else path.stem


def _mentions(name: str, content: bytes, *, is_program: bool) -> _Mentions:
    if name.endswith(".py"):
        try:
            with warnings.catch_warnings(action="ignore"):
                return _of_python(python_tree(content))
        except (SyntaxError, ValueError, RecursionError):  # It may be for another version of Python.
            is_program = True
    is_settings = name.endswith(_SETTINGS) and len(content) <= _LARGEST_SETTINGS
    if is_program or is_settings or language_of(name) not in (None, "text"):
        return _Mentions(_words(content.decode(errors="replace")), set())
    return _Mentions(set(), set())


def _of_python(tree: ast.Module) -> _Mentions:
    nodes = list(ast.walk(tree))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    parts = {part for text in constants if isinstance(text, str) for part in text.split("/") if part}
    modules = [node.name for node in nodes if isinstance(node, ast.alias)]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return _Mentions(parts | _words(" ".join(parts)), parts.union(*(module.split(".") for module in modules)) - {""})


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.-]+", text))
