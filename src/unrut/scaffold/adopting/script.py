"""The settings in a launch script of ShinkaEvolve, as far as its source tells them."""

import ast
import os
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unrut.core.config.yaml_text import SIZE_LIMIT
from unrut.core.errors import ConfigError
from unrut.core.text import read_text
from unrut.scaffold.adopting.folder import parse_python
from unrut.scaffold.adopting.settings import GAP, Computed

Names = dict[str, Any]

_SECTIONS = {"JobConfig": "job_config", "DatabaseConfig": "db_config", "Config": "evo_config"}
_HOMES = {"task_sys_msg": "evo", "llm_models": "evo", "init_program_path": "evo", "eval_program_path": "job"}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "list": list,
    "Path": Path,
    "dedent": textwrap.dedent,
    "path.join": os.path.join,
    "path.dirname": os.path.dirname,
    "path.abspath": str,
}


def script_settings(path: Path) -> tuple[Names, Names]:
    """What it sets, in the sections of a YAML config, and its variables."""
    script = _Script(path)
    names: Names = {"__file__": str(path)}
    try:
        script.follow(parse_python(path).body, names)
    except RecursionError:
        raise ConfigError(f"{path}: nested too deeply to be read.") from None
    return script.sections, names


class _Script:
    def __init__(self, path: Path) -> None:
        self.sections: Names = {}
        self._path = path
        self._branches_entered = 0

    def follow(self, body: list[ast.stmt], names: Names) -> None:
        """Functions come last, as they run once the names around them are set."""
        for statement in body:
            self._step(statement, names)
        methods = [it for owner in body if isinstance(owner, ast.ClassDef) for it in owner.body]
        for function in (it for it in body + methods if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef)):
            arguments = {it.arg: Computed() for it in ast.walk(function.args) if isinstance(it, ast.arg)}
            self.follow(function.body, names | arguments)

    def _step(self, statement: ast.stmt, names: Names) -> None:
        match statement:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._value(value, names), names)
            case ast.AugAssign(target=target, op=op, value=value):
                self._assign(target, self._value(ast.BinOp(target, op, value), names), names)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr="append" | "extend"))):
                self._assign(target, Computed(), names)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr="update"), args=args, keywords=words)):
                keys = [None] * len(args) + [it.arg for it in words]
                for key, it in self._mapping(keys, args + [it.value for it in words], names).items():
                    self._assign(ast.Subscript(target, ast.Constant("update()" if key == "**" else key)), it, names)
            case ast.Expr(value=value) | ast.Return(value=ast.expr() as value):
                self._value(value, names)
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                self.follow(statement.body, names)
            case ast.With(items=items, body=body):
                for item in items:
                    if item.optional_vars:
                        self._assign(item.optional_vars, self._value(item.context_expr, names), names)
                self.follow(body, names)
            case ast.If() | ast.For() | ast.While() | ast.Try() | ast.Match():
                self._branches_entered += 1
                self._branches(statement, names)
                self._branches_entered -= 1

    def _branches(self, statement: ast.AST, names: Names) -> None:
        """A name whose value depends on the way taken is not known afterwards."""
        inner = dict(names)
        if isinstance(statement, ast.For):
            self._assign(statement.target, Computed(), inner)
        for child in ast.iter_child_nodes(statement):
            if isinstance(child, ast.stmt):
                self._step(child, inner)
            elif isinstance(child, ast.ExceptHandler | ast.match_case):
                self._branches(child, inner)
        for name, value in inner.items():
            if value != (before := names.get(name)):
                is_extended = isinstance(before, str) and _text(value).startswith(before)
                names[name] = Computed(before) if is_extended and before else Computed()

    def _assign(self, target: ast.expr, value: Any, names: Names) -> None:
        match target:
            case ast.Name(id=name):
                names[name] = value
            case ast.Tuple(elts=targets):
                for each in targets:
                    self._assign(each, Computed(), names)
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(key))) | ast.Attribute(value=owner, attr=key):
                if isinstance(mapping := self._value(owner, names), dict):
                    self._assign(owner, mapping | {key: value}, names)
                elif section := re.search("job|db|evo", _HOMES.get(key) or ast.unparse(owner)):
                    self._set(f"{section[0]}_config", key, Computed() if self._branches_entered else value)

    def _set(self, section: str, key: str, value: Any) -> None:
        """Of a setting that is given two values, as for two phases, neither is taken."""
        values = self.sections.setdefault(section, {})
        values[key] = value if values.get(key, value) == value else Computed()

    def _value(self, node: ast.expr, names: Names) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
                return -number
            case ast.Name(id=name):
                return names.get(name, Computed())
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._value(it, names) for it in items]
            case ast.Dict(keys=keys, values=values):
                return self._mapping([str(self._value(it, names)) if it else None for it in keys], values, names)
            case ast.JoinedStr(values=parts):
                return _joined([self._value(it, names) for it in parts])
            case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
                return str(value) if _is_known(value := self._value(inner, names)) else value
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as op, right=right):
                return _operation(op, self._value(left, names), self._value(right, names))
            case ast.Attribute(value=owner, attr="parent") if isinstance(path := self._value(owner, names), Path):
                return path.parent
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(key))):
                if isinstance(mapping := self._value(owner, names), dict):
                    return mapping.get(key, Computed())
            case ast.Call():
                return self._call(node, names)
            case ast.Await(value=inner):
                self._value(inner, names)
        return Computed()

    def _mapping(self, keys: list[str | None], nodes: list[ast.expr], names: Names) -> Names:
        """No key means `**`. One whose content is unknown stays, so that it is listed as not carried over."""
        mapping: Names = {}
        for key, node in zip(keys, nodes, strict=True):
            value = self._value(node, names)
            mapping |= value if key is None and isinstance(value, dict) else {key or "**": value}
        return mapping

    def _call(self, call: ast.Call, names: Names) -> Any:
        name = ast.unparse(call.func)
        arguments = [self._value(it, names) for it in call.args]
        keywords = self._mapping([it.arg for it in call.keywords], [it.value for it in call.keywords], names)
        if name == "dict" and all(isinstance(it, dict) for it in arguments):
            return dict(*arguments, **keywords)
        if section := next((section for ending, section in _SECTIONS.items() if name.endswith(ending)), None):
            for key, value in keywords.items():
                self._set(section, key, value)
            return Computed()
        owner = self._value(call.func.value, names) if isinstance(call.func, ast.Attribute) else None
        match name.rpartition(".")[2], owner, arguments:
            case ("strip" | "lstrip" | "rstrip" | "format", Computed(), _) | ("resolve" | "absolute", Path(), []):
                return owner
            case ("strip" | "lstrip" | "rstrip") as method, str(), []:
                return getattr(owner, method)()
            case "format" | "replace", str(text), _:
                return Computed(text)
            case "join", str(separator), [list(items)]:
                return _joined([it for item in items for it in (separator, item)][1:])
            case "open", None, [str() | Path() as file, *_]:
                return Path(file)
            case "read" | "read_text", Path() as file, _:
                return self._read(file)
            case "dedent", _, [Computed() as text]:
                return text
        function = next((it for ending, it in _FUNCTIONS.items() if f".{name}".endswith(f".{ending}")), None)
        try:
            return function(*arguments) if function and _is_known(arguments) else Computed()
        except (TypeError, ValueError, OverflowError):
            return Computed()

    def _read(self, file: Path) -> str | Computed:
        """Only a file of the task's own: what is read ends up in prompts."""
        try:
            path = (self._path.parent / file).resolve()
            is_own = self._path.parent in path.parents and not path.name.startswith(".") and path.is_file()
            return read_text(path, limit=SIZE_LIMIT) if is_own else Computed()
        except (ConfigError, OSError, ValueError):
            return Computed()


def _operation(op: ast.operator, left: Any, right: Any) -> Any:
    if isinstance(op, ast.Div):
        return left / right if isinstance(left, Path) and isinstance(right, str | Path) else Computed()
    return _joined([left, right])


def _joined(parts: list[Any]) -> str | Computed:
    text = "".join(it if isinstance(it, str) else _text(it) or GAP for it in parts)
    if len(text) > SIZE_LIMIT or not any(isinstance(it, str) or _text(it) for it in parts):
        return Computed()
    return text if all(isinstance(it, str) for it in parts) else Computed(text)


def _text(value: Any) -> str:
    return value.text if isinstance(value, Computed) else value if isinstance(value, str) else ""


def _is_known(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not isinstance(value, Computed) and all(map(_is_known, items))
