"""Counts what can be seen in a program, from several points of view."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import islice, pairwise

from unrut.core.records import Artifact
from unrut.core.syntax import language_for, parse
from unrut.metrics.formulas import families
from unrut.metrics.outline import Part, outline
from unrut.metrics.traits import CACHES, is_own, library_trait, traits

Features = dict[str, Counter[str]]
"""Counts by view: `traits`, library `calls`, `formulas`, and `shapes` of syntax."""

# Calls that programs of every approach make.
_PLAIN_CALLS = frozenset({
    "len", "length", "size", "range", "enumerate", "zip", "list", "tuple", "int", "float", "str", "print", "println",
    "printf", "isinstance", "append", "push", "push_back", "add", "get", "iter", "into_iter", "collect", "clone",
    "unwrap", "make", "vec", "vector", "Vec", "ArrayList", "List", "begin", "end",
})  # fmt: skip
_SYNONYMS = {"<=": "<", "!=": "==", "//": "/", "or": "and"}

_TOKEN = re.compile(
    r"""(?P<comment>/\*.*?(?:\*/|\Z)|(?://|\#|--\s)[^\n]*)
    |(?P<constant>"(?:[^"\\\n]|\\.)*"?|\d[\w.]*)
    |(?P<word>[^\W\d]\w*)(?P<call>\()?
    |[^\s\w(){};,]""",
    re.VERBOSE | re.DOTALL,
)
_LOOPS = frozenset({"for", "foreach", "while", "until", "repeat", "loop", "each"})
_DEFINERS = frozenset({"def", "fn", "fun", "func", "function", "proc", "sub", "subroutine"})
_KEYWORDS = _LOOPS | _DEFINERS | {"if", "else", "case", "match", "return", "break", "select", "join", "where", "group"}
_TOKENS_READ = 200_000


def features(artifact: Artifact, language: str) -> dict[str, Features]:
    """The features of each function, by its name. Code that is in no named function goes under the empty name."""
    found: dict[str, Features] = defaultdict(_blank)
    functions: list[Part] = []
    for path, text in sorted(artifact.items()):
        if root := parse(text, language_for(path, language)):
            functions += _functions(_without_trial(outline(root)))
        else:
            _count_tokens(text, found[""])
    defined = {function.label for function in functions} - {""}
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
    return {view: Counter() for view in ("traits", "calls", "formulas", "shapes")}


def _without_trial(file: Part) -> Part:
    """Leave out an `if __name__ == "__main__":` that only tries out the functions above it."""

    def is_trial(statement: Part) -> bool:
        parts = list(statement.walk()) if statement.kind == "if" else []
        return Part("name", "__name__") in parts and sum(part.kind == "loop" for part in parts) < 2

    if not any(statement.kind == "function" for statement in file.children):
        return file
    return file._replace(children=[statement for statement in file.children if not is_trial(statement)])


def _functions(part: Part) -> Iterator[Part]:
    pending = [part]
    while pending:
        part = pending.pop()
        if part.kind == "function":
            yield part
        pending += part.children


def _count_shapes(parts: Iterable[Part], parent: str, grandparent: str, defined: Set[str], found: Features) -> None:
    """Count the paths of one to three steps down the outline, with the program's own names and constants left out."""
    shapes = found["shapes"]
    for part in parts:
        if part.kind in ("name", "constant", "function"):
            continue
        step = _step(part, defined)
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
        _count_shapes(part.children, step, parent, defined, found)


def _step(part: Part, defined: Set[str]) -> str | None:
    """What a part stands for in a path. None if it is only a matter of style."""
    kind, label, _ = part
    if kind in ("call", "collection") and not is_own(part, defined):
        return None if label in _PLAIN_CALLS or label in CACHES else library_trait(label) or label
    if kind in ("operator", "loop"):
        return _SYNONYMS.get(label, label)
    return None if kind == "block" or (kind == "member" and not label) else kind


def _count_tokens(text: str, found: Features) -> None:
    """With no grammar, go by runs of keywords, operators and called names."""
    matches = list(islice(_TOKEN.finditer(text), _TOKENS_READ))
    defined = {name["word"] for before, name in pairwise(matches) if before["word"] in _DEFINERS}
    steps = []
    for match in matches:
        word = match["word"]
        if word is None:
            if not match["comment"]:
                steps.append("value" if match["constant"] else match[0])
        elif word.lower() in _KEYWORDS:
            steps.append(word.lower())
            if word.lower() in _LOOPS:
                found["traits"]["loop"] += 1
        elif word in defined:
            steps.append("call")
        elif match["call"] or steps[-1:] == ["."]:
            trait = library_trait(word)
            steps.append(trait or word)
            if trait or word not in _PLAIN_CALLS:
                found["traits" if trait else "calls"][trait or word] += 1
        else:
            steps.append("value")
    found["shapes"].update(" ".join(steps[start : start + 3]) for start in range(len(steps)))
