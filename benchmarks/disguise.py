"""Retells a Python program as another author might: other names, comments and layout, and small refactorings.

The refactorings keep what ordinary code does. Each is made at random, at half of the places where it applies.
"""

import ast
import random
from copy import deepcopy

_CHANCE = 0.5
_WORDS = (
    "acc", "bucket", "cell", "cursor", "entry", "frontier", "heap", "item", "left", "memo", "node", "pivot", "queue",
    "score", "seen", "stack", "state", "table", "total", "window",
)  # fmt: skip
_COMMENTS = (
    "Use dynamic programming over the states.", "A greedy choice is safe here.", "Search the space depth first.",
    "Keep the candidates in order.", "Handle the edge case.", "This runs in linear time.", "Update the running answer.",
)  # fmt: skip
_MIRRORED: dict[type, type[ast.cmpop]] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def disguise(source: str, seed: int) -> str:
    """The same program, unrecognisable at a glance. Its classes keep their names, and its methods do not."""
    chance = random.Random(seed)
    tree = _Refactorer(chance).visit(ast.parse(source))
    _rename(tree, chance)
    indent, lines = chance.choice(("  ", "   ", "\t")), []
    for line in ast.unparse(ast.fix_missing_locations(tree)).splitlines():
        margin = indent * ((len(line) - len(line.lstrip(" "))) // 4)
        if chance.random() < 0.25:
            lines += ["", f"{margin}# {chance.choice(_COMMENTS)}"]
        lines.append(margin + line.lstrip(" "))
    return "\n".join(lines) + "\n"


def _rename(tree: ast.Module, chance: random.Random) -> None:
    nodes = list(ast.walk(tree))
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef) and not node.name.startswith("__")}
    members = {node.attr for node in nodes if isinstance(node, ast.Attribute) and _is_self(node.value)}
    # A name that is also looked up on another object, or passed as a keyword, may belong to a library.
    foreign = {node.attr for node in nodes if isinstance(node, ast.Attribute) and not _is_self(node.value)}
    foreign |= {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    own = functions | members | {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names = sorted(name for name in own - foreign - {"self"} if not name.startswith("__"))
    new = {name: f"{chance.choice(_WORDS)}_{number}" for number, name in enumerate(names)}
    for node in nodes:
        match node:
            case ast.Name():
                node.id = new.get(node.id, node.id)
            case ast.arg():
                node.arg = new.get(node.arg, node.arg)
            case ast.FunctionDef():
                node.name = new.get(node.name, node.name)
            case ast.Attribute():
                node.attr = new.get(node.attr, node.attr)
            case ast.Nonlocal() | ast.Global():
                node.names = [new.get(name, name) for name in node.names]


def _is_self(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "self"


def _has(node: ast.AST, *types: type) -> bool:
    return any(isinstance(inner, types) for inner in ast.walk(node))


def _names(*nodes: ast.AST, stored: bool = False) -> set[str]:
    found = (it for node in nodes for it in ast.walk(node) if isinstance(it, ast.Name))
    return {name.id for name in found if not stored or isinstance(name.ctx, ast.Store)}


def _code(template: str, **holes: ast.AST | str) -> list[ast.stmt]:
    texts = {name: hole if isinstance(hole, str) else f"({ast.unparse(hole)})" for name, hole in holes.items()}
    return ast.parse(template.format(**texts)).body


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.UnaryOp(ast.Not(), test)


class _Refactorer(ast.NodeTransformer):
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._serial = 0
        self._scopes: list[ast.FunctionDef] = []
        self._helpers: list[ast.stmt] = []

    def _now(self) -> bool:
        return bool(self._scopes) and self._chance.random() < _CHANCE

    def _fresh(self) -> str:
        self._serial += 1
        return f"_fresh{self._serial}"

    def _only_in(self, names: set[str], node: ast.AST) -> bool:
        """Whether the function mentions these names nowhere but in `node`."""
        inside = set(map(id, ast.walk(node)))
        others = (it for it in ast.walk(self._scopes[0]) if id(it) not in inside)
        return not any(getattr(it, "id", None) in names or getattr(it, "arg", None) in names for it in others)

    def visit_Module(self, node: ast.Module) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = self._helpers
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        self._scopes.append(node)
        self.generic_visit(node)
        self._scopes.pop()
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """`a < b` to `b > a`."""
        self.generic_visit(node)
        if len(node.ops) == 1 and type(node.ops[0]) in _MIRRORED and not _has(node, ast.NamedExpr) and self._now():
            return ast.Compare(node.comparators[0], [_MIRRORED[type(node.ops[0])]()], [node.left])
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        """`x += y` to `x = x + y`, where y is plainly no list that would extend x in place."""
        self.generic_visit(node)
        is_number = isinstance(node.value, ast.Constant) or isinstance(node.op, ast.Sub | ast.Mod | ast.FloorDiv)
        if is_number and not _has(node.target, ast.Call, ast.NamedExpr) and self._now():
            return ast.Assign([node.target], ast.BinOp(deepcopy(node.target), node.op, node.value), lineno=0)
        return node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        """An early return, swapped branches, or a named condition."""
        self.generic_visit(node)
        if node.orelse and isinstance(node.body[-1], ast.Return) and self._now():
            return [ast.If(node.test, node.body, []), *node.orelse]
        if node.orelse and self._now():
            return ast.If(_negated(node.test), node.orelse, node.body)
        if isinstance(node.test, ast.BoolOp) and self._now():
            name = self._fresh()
            return [*_code("{name} = {test}", name=name, test=node.test), ast.If(_load(name), node.body, node.orelse)]
        return node

    def visit_For(self, node: ast.For) -> ast.AST | list[ast.stmt]:
        """A counted loop to `while`, or a closing `if` to an early `continue`."""
        self.generic_visit(node)
        match node:
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [_] | [_, _] as bounds), body, []):
                safe = not _has(node, ast.Continue, *_SCOPES) and name not in _names(*body, stored=True)
                if safe and self._is_last_use(name, node) and self._now():
                    start, end = [ast.Constant(0), *bounds][-2:]
                    template = "{i} = {start}\n{limit} = {end}\nwhile {i} < {limit}: {i} += 1"
                    *setup, loop = _code(template, i=name, start=start, end=end, limit=self._fresh())
                    assert isinstance(loop, ast.While)
                    loop.body[:0] = body
                    return [*setup, loop]
        match node.body[-1]:
            case ast.If(test, body, []) if self._now():
                node.body[-1:] = [ast.If(_negated(test), [ast.Continue()], []), *body]
        return node

    def _is_last_use(self, name: str, loop: ast.For) -> bool:
        """Whether nothing can read the counter after the loop, where a `while` leaves it one higher."""
        loops = (it for it in ast.walk(self._scopes[-1]) if isinstance(it, ast.For) and name in _names(it.target))
        bound = {id(inner) for it in loops for inner in ast.walk(it)}
        loose = (it for it in ast.walk(self._scopes[-1]) if id(it) not in bound)
        return name not in _names(loop.iter) and not any(getattr(it, "id", None) == name for it in loose)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return self._unpacked(node)

    def visit_Return(self, node: ast.Return) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return self._unpacked(node)

    def _unpacked(self, node: ast.Assign | ast.Return) -> ast.AST | list[ast.stmt]:
        """Work a statement's value out beforehand: in a loop, in branches, in a helper or in a temporary."""
        value, name = node.value, self._fresh()
        if value is None or _has(value, ast.NamedExpr, ast.Yield, ast.Await) or not self._now():
            return node
        match value:
            case ast.ListComp(element, [clause]) if self._only_in(_names(clause.target), value):
                body = _code("{name}.append({element})", name=name, element=element)
                for test in reversed(clause.ifs):
                    body = [ast.If(test, body, [])]
                node.value = _load(name)
                return [*_code("{name} = []", name=name), ast.For(clause.target, clause.iter, body, [], lineno=0), node]
            case ast.IfExp(test, chosen, otherwise):
                other = deepcopy(node)
                node.value, other.value = chosen, otherwise
                return ast.If(test, [node], [other])
            case ast.BinOp() | ast.Call() if self._can_move(value) and self._now():
                inputs = ", ".join(sorted(_names(value) & self._locals()))
                self._helpers += _code("def {name}({inputs}): return {value}", name=name, inputs=inputs, value=value)
                node.value = ast.parse(f"{name}({inputs})", mode="eval").body
            case ast.BinOp(ast.BinOp() | ast.Call() | ast.Subscript() as first):
                value.left = _load(name)
                return [*_code("{name} = {first}", name=name, first=first), node]
            case ast.BinOp() | ast.Call() | ast.BoolOp() | ast.Compare():
                node.value = _load(name)
                return [*_code("{name} = {value}", name=name, value=value), node]
        return node

    def _can_move(self, value: ast.expr) -> bool:
        """Whether all that an expression needs of its function can be passed in."""
        inner = {it.name for it in ast.walk(self._scopes[0]) if isinstance(it, ast.FunctionDef)}
        return not _has(value, ast.comprehension, ast.Lambda) and _names(value).isdisjoint({*inner, "self", "super"})

    def _locals(self) -> set[str]:
        parameters = {it.arg for it in ast.walk(self._scopes[0]) if isinstance(it, ast.arg)}
        return parameters | _names(self._scopes[0], stored=True)
