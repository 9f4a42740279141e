"""Counts what can be seen in a program, from several points of view."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from unrut.core.records import Artifact
from unrut.core.syntax import MOST_READ, language_for, parse
from unrut.core.text import within
from unrut.metrics.code.formulas import families
from unrut.metrics.code.inlining import without_helpers, without_temporaries
from unrut.metrics.code.outline import Part, outline
from unrut.metrics.code.tokens import tokens
from unrut.metrics.code.traits import CACHES, is_own, library_trait, traits

Features = dict[str, Counter[str]]
"""Counts by view: `traits`, library `calls`, `formulas`, `shapes` of syntax, and its `details`."""

# Calls that programs of every approach make.
_PLAIN_CALLS = frozenset({
    "len", "length", "size", "range", "enumerate", "zip", "list", "tuple", "int", "float", "str", "print", "println",
    "printf", "isinstance", "append", "push", "push_back", "add", "get", "iter", "into_iter", "collect", "clone",
    "unwrap", "make", "vec", "vector", "Vec", "ArrayList", "List", "begin", "end",
})  # fmt: skip
_SYNONYMS = {"<=": "<", "!=": "==", "//": "/"}
_DETAILED = frozenset({"operator", "index", "member", "call", "assign", "return"})
# Conditions are split, joined and flipped at will.
_LOGIC = frozenset({"and", "or", "not"})


class Program(NamedTuple):
    """An artifact, with as little as possible left of how it was written."""

    functions: list[Part]
    tokens: list[Part]
    """Of the files for which there is no grammar."""
    defined: Set[str]
    """The names of its functions."""


def read(artifact: Artifact, language: str, kept: Set[str] | None = None) -> Program:
    """Helpers merge into their callers, unless they are in `kept`. With None, all are kept."""
    functions: list[Part] = []
    run: list[Part] = []
    for path, text in sorted(within(artifact, MOST_READ).items()):
        if root := parse(text, language_for(path, language)):
            file = _without_trial(outline(root))
            functions += without_temporaries(file if kept is None else without_helpers(file, kept)).functions()
        else:
            run += tokens(text)
    return Program(functions, run, {function.label for function in functions} - {""})


def features(program: Program) -> dict[str, Features]:
    """The features of each function, by its name. Code that is in no named function goes under the empty name."""
    found: dict[str, Features] = defaultdict(_blank)
    functions, run, defined = program
    if run:
        _count_tokens(run, found[""])
    for function, its_traits in zip(functions, traits(functions, defined), strict=True):
        counts = found[function.label]
        if function.label and (curves := families(function)):
            # A combination of curves is an approach of its own, and not half of each.
            counts["formulas"].update({*curves, " + ".join(curves)})
        else:
            counts["traits"].update(its_traits)
            _count_shapes(function.children[1:], "", "", defined, counts)
    return dict(found)


def total(functions: Iterable[Features]) -> Features:
    summed = _blank()
    for function in functions:
        for view, counts in function.items():
            summed[view].update(counts)
    # The memo is part of the memoisation, whether a decorator keeps it or a map.
    summed["traits"] -= Counter({"hash map": summed["traits"]["memoised recursion"]})
    return summed


def _blank() -> Features:
    return {view: Counter() for view in ("traits", "calls", "formulas", "shapes", "details")}


def _without_trial(file: Part) -> Part:
    """Leave out an `if __name__ == "__main__":` that only tries out the functions above it."""

    def is_trial(statement: Part) -> bool:
        parts = list(statement.walk()) if statement.kind == "if" else []
        return Part("name", "__name__") in parts and sum(part.kind == "loop" for part in parts) < 2

    if not any(statement.kind == "function" for statement in file.children):
        return file
    return file._replace(children=[statement for statement in file.children if not is_trial(statement)])


def _count_shapes(parts: Iterable[Part], parent: str, grandparent: str, defined: Set[str], found: Features) -> None:
    """Count the paths of one to three steps down the outline, with the program's own names and constants left out."""
    shapes = found["shapes"]
    for part in parts:
        if part.kind in ("name", "constant", "function"):
            continue
        step = _step(part, defined)
        if step and part.children and part.kind in _DETAILED:
            found["details"][_detail(part, step)] += 1
        if step is None:
            _count_shapes(part.children, parent, grandparent, defined, found)
            continue
        if part.kind == "call" and step == part.label:
            found["calls"][step] += 1
        shapes[step] += 1
        if parent:
            shapes[f"{parent} {step}"] += 1
        if grandparent:
            shapes[f"{grandparent} {parent} {step}"] += 1
        if part.kind == "if":
            # An early return or a `continue` moves code out of a branch, and changes nothing.
            _count_shapes(part.children[:1], step, parent, defined, found)
            _count_shapes(part.children[1:], parent, grandparent, defined, found)
        else:
            _count_shapes(part.children, step, parent, defined, found)


def _detail(part: Part, step: str) -> str:
    """An operation with the fields and kinds of operand that paths leave out, sorted since they may be swapped."""
    operands = [it.label if it.kind == "member" else it.kind for it in part.children]
    return " ".join([step, part.label if part.kind == "member" else "", *sorted(operands)])


def _step(part: Part, defined: Set[str]) -> str | None:
    """What a part stands for in a path. None if it is only a matter of style."""
    kind, label, _ = part
    if kind in ("call", "collection") and not is_own(part, defined):
        return None if label in _PLAIN_CALLS or label in CACHES else library_trait(label) or label
    if kind in ("operator", "loop"):
        return None if label in _LOGIC else _SYNONYMS.get(label, label)
    if kind == "assign" and part.children[0].kind == "name":
        return None
    if label == "continue" and kind == "jump":
        return None
    return None if kind == "block" or (kind == "member" and not label) else kind


def _count_tokens(run: Sequence[Part], found: Features) -> None:
    steps = []
    for kind, label, _ in run:
        trait = "loop" if kind == "loop" else library_trait(label) if kind == "call" else None
        if trait:
            found["traits"][trait] += 1
        elif kind == "call" and label not in _PLAIN_CALLS:
            found["calls"][label] += 1
        steps.append(trait or label)
    found["shapes"].update(" ".join(steps[start : start + 3]) for start in range(len(steps)))
