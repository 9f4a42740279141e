"""Syntax trees and tokens, at a bounded cost. This is tree-sitter's one home, and it loads a grammar on first use."""

from __future__ import annotations

import ast
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from unrut.core.languages import language_of
from unrut.core.trial import LONG, is_affordable

if TYPE_CHECKING:
    from tree_sitter import Language
    from tree_sitter import Node as Node

GRAMMARS = frozenset({"python", "c", "cpp", "rust", "go", "java", "javascript", "typescript"})

FUNCTIONS = frozenset(
    {
        "arrow_function",
        "closure_expression",
        "constructor_declaration",
        "func_literal",
        "function_declaration",
        "function_definition",
        "function_expression",
        "function_item",
        "generator_function",
        "generator_function_declaration",
        "lambda",
        "lambda_expression",
        "method_declaration",
        "method_definition",
    }
)
"""The types of node that define a function, in any of the grammars."""

COMPREHENSIONS = frozenset(
    {"dictionary_comprehension", "generator_expression", "list_comprehension", "set_comprehension"}
)

# A tree takes about a hundred times the memory of its text.
MOST_READ = 1_000_000
"""The characters of an artifact that the instrument reads."""
MOST_CHECKED = 250_000
"""Those that are checked for syntax and for duplicates. Python's parser takes more memory, and halts all threads."""

_FILE_NAME = "<artifact>"
_PARSING = threading.Lock()


@cache
def _grammar(language: str) -> Language:
    from tree_sitter import Language

    package = import_module(f"tree_sitter_{language}")
    return Language(package.language_typescript() if language == "typescript" else package.language())


def parse(text: str, language: str) -> Node | None:
    """The root of a tree, in which faulty code leaves `ERROR` nodes. None with no grammar, or at a huge cost."""
    can_be_had = language in GRAMMARS and len(text) <= MOST_READ and is_affordable(_tree, text, language)
    return _tree(text, language) if can_be_had else None


def _tree(text: str, language: str) -> Node:
    from tree_sitter import Parser

    # A parser is cheap, and must not be shared between threads.
    return Parser(_grammar(language)).parse(text.encode(errors="replace")).root_node


@lru_cache(maxsize=1)
def parse_python(text: str) -> ast.Module | None:
    """By Python's own parser, whose errors it raises. None at a huge cost. The tree must not be changed."""
    if len(text) > MOST_CHECKED or (len(text) > LONG and not is_affordable(_try_python, text, "python")):
        return None
    # A lasting filter for this one name, since `catch_warnings` is not safe among threads.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    return python_tree(text, _FILE_NAME)


def python_tree(source: str | bytes, name: str = "<unknown>") -> ast.Module:
    """`ast.parse`, for one thread at a time. In Python 3.11.7, two at once can end in a `SystemError`."""
    with _PARSING:
        return ast.parse(source, name)


def _try_python(text: str, _: str) -> None:
    with suppress(SyntaxError, ValueError, RecursionError):
        ast.parse(text)


def without_remarks(text: str, language: str) -> str | None:
    """With no comments and no docstrings. None for an unknown language, or at a huge cost."""
    if (root := parse(text, language)) and not root.has_error:  # This takes a fifth of the time of the lexer.
        return b"".join(_around_remarks(root, text.encode(errors="replace"))).decode()
    if (tokens := lex(text, language)) is None:
        return None
    return "".join("\n" * value.endswith("\n") if _is_remark(kind) else value for kind, value in tokens)


def _around_remarks(root: Node, source: bytes) -> Iterator[bytes]:
    start, previous = 0, ""
    for node, _, _ in walk(root):
        kind = node.type
        is_docstring = kind == "string" and previous == "expression_statement" and not node.next_sibling
        if (is_docstring or kind.endswith("comment")) and node.start_byte >= start:
            yield source[start : node.start_byte]
            start = node.end_byte - (source[node.end_byte - 1] == ord("\n"))
        previous = kind
    yield source[start:]


def _is_remark(token: str) -> bool:
    """To Pygments, C's `#include` is a comment too."""
    return token.endswith("String.Doc") or (token.startswith("Token.Comment") and "Preproc" not in token)


def lex(text: str, language: str) -> list[tuple[str, str]] | None:
    """Each token's kind, as Pygments names it, and its text. None for an unknown language, or at a huge cost."""
    return _tokens(text, language) if is_affordable(_tokens, text, language) else None


def _tokens(text: str, language: str) -> list[tuple[str, str]] | None:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return [(str(kind), value) for kind, value in get_lexer_by_name(language).get_tokens(text)]
    except ClassNotFound:
        return None


def language_for(path: str, language: str) -> str:
    """The language of one file in a task written in `language`. A `.h` file may belong to any relative of C."""
    own = language_of(path)
    return language if own is None or (own == "c" and language in ("cpp", "cuda")) else own


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def walk(root: Node) -> Iterator[tuple[Node, str | None, int]]:
    """Every node in source order, with its field in its parent and its depth. No nesting is too deep for it."""
    cursor, depth = root.walk(), 0
    while node := cursor.node:
        yield node, cursor.field_name, depth
        if cursor.goto_first_child():
            depth += 1
            continue
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return
            depth -= 1
