"""A Python program as tokens, with no docstrings and with numbers for its local names.

Python's own parser notices bad indentation, which tree-sitter does not, and its tree is far quicker to walk.
"""

import ast
from dataclasses import dataclass, field
from typing import Any

from unrut.core.syntax import parse_python


def tokens(text: str, renames: bool) -> list[object] | None:
    """None if it cannot be parsed."""
    try:
        if (tree := parse_python(text)) is None:
            return None
        writer = _Writer()
        writer.write(_without_docstring(tree), _Scope())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return writer.numbered() if renames else writer.tokens


@dataclass(eq=False)
class _Scope:
    """A module, a class, a function or a comprehension."""

    outer: "_Scope | None" = None
    is_class: bool = False
    is_comprehension: bool = False
    bound: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)

    def owner_of(self, name: str) -> "_Scope | None":
        """None if the name is the module's, or built in."""
        scope = self
        while scope.outer and (name not in scope.bound or name in scope.nonlocals):
            scope = scope.outer
        return scope if scope.outer else None


class _Writer:
    def __init__(self) -> None:
        self.tokens: list[Any] = []
        self._variables: list[tuple[int, _Scope]] = []
        """The places in `tokens` that hold a variable's name."""
        self._pinned: set[str] = set()
        self._keywords: set[str | None] = set()

    def numbered(self) -> list[object]:
        numbers: dict[tuple[_Scope, str], int] = {}
        for place, scope in self._variables:
            name = self.tokens[place]
            owner = None if name in self._pinned else scope.owner_of(name)
            if owner and not (name in self._keywords and name in owner.parameters):
                self.tokens[place] = numbers.setdefault((owner, name), len(numbers))
        return self.tokens

    def write(self, node: Any, scope: _Scope) -> None:
        self.tokens.append(type(node).__name__)
        match node:  # The commonest come first.
            case ast.Name():
                self._variable(node.id, scope, binds=not isinstance(node.ctx, ast.Load))
            case list():
                self.tokens.append(len(node))
                for item in node:
                    self.write(item, scope)
            case ast.Constant():
                self.tokens.append(repr(node.value))
            case ast.Attribute():
                self.tokens.append(node.attr)
                self.write(node.value, scope)
            case ast.AST() if not isinstance(node, _ABOUT_NAMES):
                for name in node._fields:
                    self.write(getattr(node, name), scope)
            case ast.AST():
                self._write_about_names(node, scope)
            case _:
                self.tokens.append(node)
                if isinstance(node, str):  # A name in an import, a pattern, or any syntax that is yet to come.
                    self._pinned.add(node.partition(".")[0])

    def _write_about_names(self, node: ast.AST, scope: _Scope) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._variable(node.name, scope, binds=True)
                self.write([node.decorator_list, node.returns, getattr(node, "type_params", [])], scope)
                self.write(_without_docstring(node), self._enter(node.args, scope))
            case ast.Lambda():
                self.write(node.body, self._enter(node.args, scope))
            case ast.ClassDef():
                self.write([getattr(node, name) for name in node._fields if name != "body"], scope)
                self.write(_without_docstring(node), _Scope(scope, is_class=True))
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                first, *others = node.generators
                self.write(first.iter, scope)  # It alone is evaluated outside.
                made = [getattr(node, name) for name in node._fields if name != "generators"]
                self.write(
                    [first.is_async, first.target, first.ifs, others, made], _Scope(scope, is_comprehension=True)
                )
            case ast.NamedExpr():
                self.write(node.value, scope)
                while scope.is_comprehension and scope.outer:
                    scope = scope.outer
                self.write(node.target, scope)
            case ast.ExceptHandler():
                self.write([node.type, node.name and ast.Name(node.name, ast.Store()), node.body], scope)
            case ast.Nonlocal():
                scope.nonlocals.update(node.names)
                self.write([ast.Name(name, ast.Load()) for name in node.names], scope)
            case ast.keyword():
                self._keywords.add(node.arg)
                self.tokens.append(node.arg)
                self.write(node.value, scope)

    def _enter(self, arguments: ast.arguments, outer: _Scope) -> _Scope:
        """Defaults and annotations are evaluated outside the function."""
        inner = _Scope(outer)
        self.write([arguments.defaults, arguments.kw_defaults], outer)
        kinds = arguments.posonlyargs, arguments.args, [arguments.vararg], arguments.kwonlyargs, [arguments.kwarg]
        for parameters in kinds:
            self.write([it and it.annotation for it in parameters], outer)
            self.write([it and ast.Name(it.arg, ast.Store()) for it in parameters], inner)
        inner.parameters = set(inner.bound)
        return inner

    def _variable(self, name: str, scope: _Scope, *, binds: bool) -> None:
        if binds:
            (self._pinned if scope.is_class else scope.bound).add(name)
        self._variables.append((len(self.tokens), scope))
        self.tokens.append(name)


_ABOUT_NAMES = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
    *(ast.NamedExpr, ast.ExceptHandler, ast.Nonlocal, ast.keyword),
)


def _without_docstring(node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
    return node.body[ast.get_docstring(node, clean=False) is not None :] or [ast.Pass()]
