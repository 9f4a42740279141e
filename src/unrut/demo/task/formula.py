"""Reads a Python function as a formula in x. It is interpreted as arithmetic, and never run as code."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Term = Callable[[Mapping[str, Any]], Any]

MAX_PARAMETERS = 8
_MAX_NODES = 400
_MODULES = {"np", "numpy", "math"}
_CONSTANTS = {"pi": np.pi, "e": np.e}
_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}
_NUMPY_NAMES = (
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt square power abs sign minimum maximum logaddexp "
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh"
)
_FUNCTIONS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _NUMPY_NAMES.split()} | {
    "ln": np.log,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
}


class FormulaError(Exception):
    """The message is feedback for whoever wrote the formula."""


@dataclass(frozen=True)
class Formula:
    text: str
    parameters: tuple[str, ...]
    _steps: tuple[tuple[str, Term], ...]
    _result: Term

    def __call__(self, x: Array, values: Array) -> Array:
        """The curve over `x` for each set of parameter `values`, which lie along the last axis."""
        scope = {"x": x} | {name: values[..., [index]] for index, name in enumerate(self.parameters)}
        with np.errstate(all="ignore"):
            for name, term in self._steps:
                scope[name] = term(scope)
            return np.broadcast_to(self._result(scope), (*values.shape[:-1], len(x)))


def parse(source: str) -> Formula:
    """The last function in `source`: assignments, then a return. Each name it uses but never sets is a parameter."""
    try:
        # In a formula, ^ can only mean a power, and it must bind like one.
        module = ast.parse(source.replace("^", "**"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise FormulaError(f"This is not valid Python: {getattr(error, 'msg', error)}.") from None
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    if not functions:
        raise FormulaError("Write a function, def f(x, a, b, ...), that returns the formula.")
    if sum(1 for _ in ast.walk(functions[-1])) > _MAX_NODES:
        raise FormulaError("The formula is too long.")
    return _Reader().function(functions[-1])


class _Reader:
    def __init__(self) -> None:
        self._known = {"x"}
        self._parameters: list[str] = []
        self._uses_x = False

    def function(self, function: ast.FunctionDef) -> Formula:
        steps = []
        for statement in function.body:
            match statement:
                case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                    pass
                case ast.Assign([ast.Name(name)], value):
                    steps.append((name, self._term(value)))
                    self._known.add(name)
                case ast.Return(ast.expr() as value):
                    result = self._term(value)
                    if not self._uses_x:
                        raise FormulaError("The formula does not use x.")
                    if len(self._parameters) > MAX_PARAMETERS:
                        raise FormulaError(f"Use at most {MAX_PARAMETERS} parameters.")
                    return Formula(ast.unparse(value), tuple(sorted(self._parameters)), tuple(steps), result)
                case _:
                    raise FormulaError(f"Line {statement.lineno}: use only assignments and one return.")
        raise FormulaError("The function returns nothing.")

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e300:
                return lambda _: float(number)
            case ast.Name("pi" as name) | ast.Attribute(ast.Name(), ("pi" | "e") as name):
                return lambda _: _CONSTANTS[name]
            case ast.Name(name) if name not in _MODULES:
                self._uses_x |= name == "x"
                if name not in self._known:
                    self._known.add(name)
                    self._parameters.append(name)
                return lambda scope: scope[name]
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                return self._apply(_OPERATORS[type(operator)], [operand])
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self._apply(_OPERATORS[type(operator)], [left, right])
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name(), name), arguments, []):
                if name not in _FUNCTIONS:
                    raise FormulaError(f"There is no function {name}. Use exp, log, sqrt, sin, cos, tanh or arctan.")
                if len(arguments) != _FUNCTIONS[name].nin:
                    raise FormulaError(f"{name} takes {'one argument' if _FUNCTIONS[name].nin == 1 else 'two'}.")
                return self._apply(_FUNCTIONS[name], arguments)
        raise FormulaError(f"{ast.unparse(node)[:40]} is not arithmetic. Use + - * / ** on x and the parameters.")

    def _apply(self, function: np.ufunc, arguments: list[ast.expr]) -> Term:
        terms = [self._term(argument) for argument in arguments]
        return lambda scope: function(*(term(scope) for term in terms))
