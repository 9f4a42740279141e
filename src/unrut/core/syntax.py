"""Syntax trees. This is tree-sitter's one home, and it loads a grammar only when that is first needed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from unrut.core.languages import language_of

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
_SIZE_LIMIT = 1_000_000


@cache
def _grammar(language: str) -> Language:
    from tree_sitter import Language

    package = import_module(f"tree_sitter_{language}")
    return Language(package.language_typescript() if language == "typescript" else package.language())


def parse(text: str, language: str) -> Node | None:
    """The root of a tree, in which faulty code leaves `ERROR` nodes. None with no grammar, or for a huge text."""
    if language not in GRAMMARS or len(text) > _SIZE_LIMIT:
        return None
    from tree_sitter import Parser

    # A parser is cheap, and must not be shared between threads.
    return Parser(_grammar(language)).parse(text.encode(errors="replace")).root_node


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
