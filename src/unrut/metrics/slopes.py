"""Which way an expression moves with each name in it, if all of them are positive."""

from collections import Counter
from collections.abc import Mapping

from unrut.metrics.outline import Part

Slopes = dict[str, int]
"""1 for a name that raises the expression, and -1 for one that lowers it."""

_POWERS = ("**", "pow", "power", "powf", "powi")


def slopes(part: Part, known: Mapping[str, Slopes]) -> Slopes:
    """`known` has the names that stand for other expressions. An entry of a container counts as the container."""
    if part.kind == "name":
        return known.get(part.label, {part.label: 1})
    if part.kind == "member" and part.label:
        return {part.label: 1}
    operands = part.children[:1] if part.kind == "index" else part.children
    summed: Counter[str] = Counter()
    for position, operand in enumerate(operands):
        if not (part.label in _POWERS and position and position == len(operands) - 1):
            sign = _sign(part, position)
            summed.update({name: sign * slope for name, slope in slopes(operand, known).items()})
    return {name: 1 if slope > 0 else -1 for name, slope in summed.items() if slope}


def _sign(part: Part, position: int) -> int:
    last = position == len(part.children) - 1
    if part.label in ("-", "/", "//", "<", "<="):
        return -1 if last else 1
    if part.label == "*" and len(part.children) == 2:
        return -1 if _is_negative(part.children[1 - position]) else 1
    return -1 if part.label in _POWERS and _is_negative(part.children[-1]) else 1


def _is_negative(part: Part) -> bool:
    negated = part.label == "-" and len(part.children) == 1
    return negated or (part.kind == "constant" and part.label.startswith("-"))
