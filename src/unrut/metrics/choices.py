"""The rule by which a greedy heuristic picks among candidates. Such heuristics differ in little else.

A rule is judged against the test that candidates must pass, so the fullest bin and the one with the least room are both
the tightest fit.
"""

from collections.abc import Iterator, Sequence

from unrut.metrics.outline import Part
from unrut.metrics.slopes import Slopes, slopes

RULES = ("first fit", "tightest fit", "loosest fit")

# The direction in which each of the libraries' selectors pushes its key.
_SELECTORS = {
    prefix + word + suffix: direction
    for word, direction in (("min", -1), ("max", 1))
    for prefix, suffix in (("", ""), ("arg", ""), ("", "_by"), ("", "_by_key"), ("", "_element"))
}
_ORDERS = ("<", "<=")


def choices(parts: Sequence[Part]) -> Iterator[str]:
    """Those of `RULES` that show among the parts of a function."""
    loops = [part for part in parts if part.kind == "loop" and part.label == "for"]
    branches = [part for loop in loops for part in _same_level(loop) if part.kind == "if" and _comparisons(part)]
    if not branches:
        return
    known = _meanings(parts)
    tests: list[Slopes] = []
    aims = list(_selections(parts, known))
    takes_first = False
    for branch in branches:
        for comparison in _comparisons(branch):
            if aim := _record_kept(comparison, branch, known):
                aims.append(aim)
            else:
                test = slopes(comparison, known)
                # A test that skips a candidate says the opposite of one that admits it.
                skips = [part.label for part in branch.children[1:]] == ["continue"]
                tests.append(_scaled(test, -1) if skips else test)
                # A test against a constant is more often a guard than a question of fit.
                if all(side.kind != "constant" for side in comparison.children):
                    takes_first |= _takes_and_stops(branch, loops, skips=skips)
    pressure = sum(slope * test.get(name, 0) for aim in aims for test in tests for name, slope in aim.items())
    if pressure:
        yield "tightest fit" if pressure > 0 else "loosest fit"
    elif takes_first:
        yield "first fit"


def _same_level(part: Part) -> Iterator[Part]:
    """The statements of a body, and those in its branches."""
    for statement in part.children[1:]:
        yield statement
        if statement.kind == "if":
            yield from _same_level(statement)


def _comparisons(branch: Part) -> list[Part]:
    return [part for part in branch.children[0].walk() if part.label in _ORDERS and len(part.children) == 2]


def _meanings(parts: Sequence[Part]) -> dict[str, Slopes]:
    """What the names stand for that a loop draws from a container, or that are worked out by arithmetic."""
    known: dict[str, Slopes] = {}
    for part in reversed(parts):
        if part.kind == "loop":
            names = [it for it in part.children[0].walk() if it.kind == "name"]
            if len(names) > 1:
                known[names[1].label] = slopes(names[0], known)
    for part in parts:
        match part:
            case Part("assign", _, [Part("name", name), Part("operator" | "index" | "call" | "member") as value]):
                if name not in (meaning := slopes(value, known)) and len(meaning) > (value.kind == "call"):
                    known.setdefault(name, meaning)
    return known


def _selections(parts: Sequence[Part], known: dict[str, Slopes]) -> Iterator[Slopes]:
    """What calls such as `min(candidates, key=...)` push up and down."""
    for part in parts:
        if part.kind == "call" and (direction := _SELECTORS.get(part.label)) and part.children:
            key = next((it for it in part.children if it.kind == "function"), part.children[-1])
            if key.kind == "function":
                yield _scaled(slopes(key.children[-1], known), direction)
            elif key.kind == "member" and key.label:
                yield _scaled(slopes(Part("block", "", key.children), known), direction)
            elif key.kind == "loop":
                *_, candidate = _same_level(key) if key.children[1:] else [key]
                if candidate.kind == "block" and candidate.children:
                    yield _scaled(slopes(candidate.children[0], known), direction)


def _record_kept(comparison: Part, branch: Part, known: dict[str, Slopes]) -> Slopes:
    """What `if room < least: least, best = room, i` or `if room[i] < room[best]: best = i` pushes up and down."""
    targets = [part.children[0] for part in _same_level(branch) if part.kind == "assign"]
    records = [name for target in targets for name in (target.children if target.kind == "block" else [target])]
    low, high = comparison.children
    for candidate, record, direction in ((low, high, -1), (high, low, 1)):
        if record in records:
            # With no note of which candidate holds the record, it is a plain minimum or maximum.
            if record.kind == "name" and len(records) > 1:
                return _scaled(slopes(candidate, known), direction)
        elif any(part.kind == "index" and part.children[-1] in records for part in record.walk() if part.children):
            return _scaled(slopes(candidate, known), direction)
    return {}


def _takes_and_stops(branch: Part, loops: Sequence[Part], *, skips: bool) -> bool:
    """Whether the search changes something for the first candidate that passes, and looks no further."""
    body = next(loop for loop in loops if branch in _same_level(loop)) if skips else branch
    statements = body.children[1:]
    acts = any(part.kind in ("assign", "call") for part in statements)
    return acts and any(part.label == "break" or part.kind == "return" for part in statements)


def _scaled(found: Slopes, factor: int) -> Slopes:
    return {name: factor * slope for name, slope in found.items()}
