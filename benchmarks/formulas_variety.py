"""Two ways to tell formulas apart that use nothing of unrut's instrument."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from unrut.demo.task.formula import parse
from unrut.demo.task.points import read_points

_SAME_MISSES = 0.95
_KINDS = {"exp": "exp", "log": "log", "sin": "wave", "cos": "wave", "sqrt": "power", "pow": "power"}


def family(source: str) -> str:
    """What x passes through, beyond sums, products and whole powers: as in "exp+quotient"."""
    found = set()
    for node in ast.walk(ast.parse(source.replace("^", "**"))):
        match node:
            case ast.Call(func=ast.Name("exp") | ast.Attribute(attr="exp")) if any(map(_raises_x, ast.walk(node))):
                found.add("bell")
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) if _holds_x(node):
                found.add(next((kind for start, kind in _KINDS.items() if name.startswith(start)), name))
            case ast.BinOp(op=ast.Div()) if _holds_x(node.right):
                found.add("quotient")
            case ast.BinOp(op=ast.Pow()) if _holds_x(node.right):
                found.add("exp")
            case ast.BinOp(op=ast.Pow()) if _holds_x(node.left) and not ast.unparse(node.right).isdigit():
                found.add("power")
    return "+".join(sorted(found)) or "polynomial"


def by_misses(task: Path, fitted: Sequence[tuple[str, Mapping[str, float]]]) -> list[str]:
    """A label for each source with its metrics. Curves share one when their residuals correlate at 0.95 on average."""
    if len(fitted) < 2:
        return ["1"] * len(fitted)
    x, y = (axis.scaled for axis in read_points(task))
    misses = []
    for source, metrics in fitted:
        formula = parse(source)
        misses.append(formula(x, np.array([metrics[f"fitted_{name}"] for name in formula.parameters])) - y)
    return list(map(str, fcluster(linkage(misses, "average", "correlation"), 1 - _SAME_MISSES, "distance")))


def _raises_x(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow) and _holds_x(node.left)


def _holds_x(node: ast.AST) -> bool:
    return any(isinstance(it, ast.Name) and it.id == "x" for it in ast.walk(node))
