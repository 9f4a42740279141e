"""A program in a language that tree-sitter has a grammar for, as tokens with numbers for its local names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from unrut.core.syntax import FUNCTIONS, parse, text_of, walk

if TYPE_CHECKING:
    from unrut.core.syntax import Node

# Where a name is declared: the type of a node, and its field that holds the name or a pattern of names.
_PARAMETERS = {(function, field) for function in FUNCTIONS for field in ("parameters", "parameter")} | {
    ("function_declarator", "parameters"),
    ("abstract_function_declarator", "parameters"),
    ("method_declaration", "receiver"),
}
_DECLARATIONS = {
    ("declaration", "declarator"),
    ("for_range_loop", "declarator"),
    ("variable_declarator", "name"),
    ("enhanced_for_statement", "name"),
    ("for_in_statement", "left"),
    ("function_declaration", "name"),
    ("let_declaration", "pattern"),
    ("let_condition", "pattern"),
    ("for_expression", "pattern"),
    ("short_var_declaration", "left"),
    ("range_clause", "left"),
    ("var_spec", "name"),
}
_PATTERN = re.compile(r"(pattern|parameters?|declarator|parameter_declaration|_list|_target)$")
_NOT_DECLARED = frozenset({"value", "right", "type", "size", "default_value", "key", "parameters"})
# Nodes that lie between a declaration and the block in which it holds.
_WRAPPER = re.compile(r"(declaration|declarator|var_spec|var_spec_list|_clause|let_condition)$")
# An identifier in one of these fields is no variable, whatever variables there are.
_MEMBERS = {("method_invocation", "name"), ("method_declaration", "name"), ("macro_invocation", "macro")}
# Any word in one of these may reach a variable by its name, which then has to stay.
_BY_NAME = frozenset(
    {
        "import_statement",
        "preproc_arg",
        "shorthand_property_identifier",
        "shorthand_property_identifier_pattern",
        "shorthand_field_initializer",
        "shorthand_field_identifier",
    }
)
_CLASSES = frozenset({"class_body", "field_declaration_list"})
_LISTS = frozenset({"arguments", "argument_list", "parameters", "formal_parameters", "parameter_list", "object"})
_WORD = re.compile(r"\w+")
_RUST_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


def tokens(text: str, language: str, renames: bool) -> list[str] | None:
    """None if it cannot be parsed."""
    root = parse(text, language)
    if root is None or root.has_error:
        return None
    return list(_tokens(root, _local_names(root, language) if renames else {}))


def _tokens(root: Node, local: dict[int, int]) -> Iterator[str]:
    """The tree in a line, with numbers for local names. Each node's depth keeps the nesting."""
    types: list[str] = []
    skipped = -1
    for node, _, depth in walk(root):
        types[depth:] = [kind := node.type]
        if node.start_byte < skipped:
            continue
        if kind.endswith("comment") and not text_of(node).startswith("//go:"):
            skipped = node.end_byte
        elif kind == "," and types[-2] in _LISTS:
            continue
        elif not node.child_count and node.start_byte in local:
            yield f"{depth} local {local[node.start_byte]}"
        elif not node.child_count or _is_literal(node):
            yield f"{depth} {kind} {text_of(node)}"
            skipped = node.end_byte
        else:
            yield f"{depth} {kind}"


def _is_literal(node: Node) -> bool:
    """The children of these do not cover all of their text."""
    return node.type.endswith(("string_literal", "string_content", "char_literal"))


class _Place(NamedTuple):
    """A node, with what it and its ancestors mean for the names below it."""

    node: Node
    unit: int | None = None
    """Where the outermost function starts."""
    scope: Node | None = None
    """The innermost function. None at the top level and in a class."""
    block: Node | None = None
    declares: tuple[range, ...] | None = None
    """In a declaration: the bytes in which its names hold. None of them, if they are not local."""


def _local_names(root: Node, language: str) -> dict[int, int]:
    """Numbers for the identifiers that are local, by their first byte.

    A name is numbered only if each of its uses in a top-level function lies where a local declaration of it holds.
    Renaming such names one to one cannot change what a program does.
    """
    uses: dict[tuple[int, str], list[int]] = defaultdict(list)
    holds: dict[tuple[int, str], list[range]] = defaultdict(list)
    members: set[tuple[int, str]] = set()
    pinned: set[str] = set()
    path: list[_Place] = []
    kind = ""
    for node, field, depth in walk(root):
        del path[depth:]
        path.append(place := _place(node, field, path, language) if path else _Place(node))
        previous, kind = kind, node.type
        role = (path[-2].node.type if depth else "", field)
        pinned.update(_reached_by_name(node, role, language))
        # The grammar takes the `n` of C++'s `vector<int> v(n);` for a type.
        is_name = kind == "identifier" or (kind == "type_identifier" and language == "cpp")
        if is_name and place.unit is not None and previous not in (".", "::") and role not in _MEMBERS:
            key = (place.unit, text_of(node))
            uses[key].append(node.start_byte)
            # In a pattern of Rust, a capital marks a constant or a variant.
            if place.declares and not (language == "rust" and key[1][:1].isupper()):
                holds[key] += [*place.declares, _span(node)]
            elif place.declares is not None:
                members.add(key)

    numbers: dict[int, int] = {}
    for key, starts in uses.items():
        if key not in members and key[1] not in pinned and _covered(starts, holds[key]):
            numbers.update(dict.fromkeys(starts, len(numbers)))
    return numbers


def _reached_by_name(node: Node, role: tuple[str, str | None], language: str) -> list[str]:
    if node.type in _BY_NAME or (role == ("keyed_element", "key") and language == "go"):
        return _WORD.findall(text_of(node))
    if language == "rust" and node.type.endswith("string_literal"):
        return _WORD.findall(" ".join(_RUST_PLACEHOLDER.findall(text_of(node))))
    return []


def _covered(points: list[int], spans: list[range]) -> bool:
    """Whether each of the ascending points lies in some span."""
    pending = sorted(spans, key=lambda span: span.start, reverse=True)
    reach = 0
    for point in points:
        while pending and pending[-1].start <= point:
            reach = max(reach, pending.pop().stop)
        if point >= reach:
            return False
    return True


def _place(node: Node, field: str | None, path: list[_Place], language: str) -> _Place:
    parent = path[-1]
    kind, role = node.type, (parent.node.type, field)
    declares: tuple[range, ...] | None = None
    if role in _PARAMETERS and parent.declares is None:
        body = parent.scope.child_by_field_name("body") if parent.scope else None
        declares = (_span(body),) if body and node.end_byte <= body.start_byte else None
    elif role in _DECLARATIONS:
        # A function's own name belongs to what lies around it.
        owner = path[-2] if role[0] in FUNCTIONS else parent
        if owner.scope is None or owner.block is None:
            declares = ()
        else:
            declares = _reach(node, parent.node, owner.block, language)
    elif field not in _NOT_DECLARED and _PATTERN.search(role[0]):
        declares = parent.declares

    if kind in FUNCTIONS:
        return _Place(node, node.start_byte if parent.unit is None else parent.unit, node, node)
    scope = None if kind in _CLASSES else parent.scope
    return _Place(node, parent.unit, scope, parent.block if _WRAPPER.search(kind) else node, declares)


def _reach(target: Node, declaration: Node, block: Node, language: str) -> tuple[range, ...]:
    kind = declaration.type
    # One declaration may hold any number of names, so only that of a loop is read whole.
    is_loop = kind in ("for_in_statement", "range_clause")
    assigns = is_loop and not {child.type for child in declaration.children} & {":=", "const", "let", "var"}
    is_prototype = target.type == "function_declarator" and (language == "c" or _is_primitive(declaration))
    is_extern = kind == "declaration" and text_of(declaration.child(0)) == "extern"
    if assigns or is_prototype or is_extern:
        return ()
    if declaration == block or kind in ("range_clause", "let_condition"):
        return (_span(block.child_by_field_name("body") or block.child_by_field_name("consequence")),)
    # In Rust and Go, the right of `let x = x` is an earlier `x`.
    return (range(declaration.end_byte if language in ("rust", "go") else target.start_byte, block.end_byte),)


def _is_primitive(declaration: Node) -> bool:
    declared = declaration.child_by_field_name("type")
    return declared is not None and declared.type == "primitive_type"


def _span(node: Node | None) -> range:
    return range(node.start_byte, node.end_byte) if node else range(0)
