"""Counts what can be seen in a program, from several points of view."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import pairwise

from unrut.core.records import Artifact
from unrut.core.syntax import language_for, parse
from unrut.metrics.formulas import families
from unrut.metrics.outline import Part, outline
from unrut.metrics.traits import library_trait, traits

Features = dict[str, Counter[str]]
"""Counts by view: `traits`, library `calls`, `formulas`, and `shapes` of syntax."""

# Calls that programs of every approach make.
_PLAIN_CALLS = frozenset(
    """len length size range enumerate zip list tuple int float str print println printf isinstance append push
    push_back add get iter into_iter collect clone unwrap make vec vector Vec ArrayList List""".split()
)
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


def features(artifact: Artifact, language: str) -> Features:
    found: Features = {view: Counter() for view in ("traits", "calls", "formulas", "shapes")}
    functions: list[Part] = []
    for path, text in sorted(artifact.items()):
        if root := parse(text, language_for(path, language)):
            functions += _functions(outline(root))
        else:
            _count_tokens(text, found)
    defined = {function.label for function in functions}
    procedures = []
    for function in functions:
        if function.label and (curves := families(function)):
            found["formulas"].update(curves)
        else:
            procedures.append(function)
            for statement in function.children[1:]:
                _count_shapes(statement, "", "", defined, found)
    found["traits"] += traits(procedures)
    return found


def _functions(part: Part) -> Iterator[Part]:
    pending = [part]
    while pending:
        part = pending.pop()
        if part.kind == "function":
            yield part
        pending += part.children


def _count_shapes(part: Part, parent: str, grandparent: str, defined: Set[str], found: Features) -> None:
    """Count the paths of one to three steps down the outline, with the program's own names and constants left out."""
    kind, label, children = part
    if kind in ("function", "name", "constant"):
        return
    if kind != "block" and (kind != "member" or label):
        step: str = kind
        if kind in ("call", "collection") and label not in defined:
            step = library_trait(label) or label
            if kind == "call" and step == label and label not in _PLAIN_CALLS:
                found["calls"][label] += 1
        elif kind in ("operator", "loop"):
            step = _SYNONYMS.get(label, label)
        shapes = found["shapes"]
        shapes[step] += 1
        if parent:
            shapes[f"{parent} {step}"] += 1
        if grandparent:
            shapes[f"{grandparent} {parent} {step}"] += 1
        parent, grandparent = step, parent
    for child in children:
        _count_shapes(child, parent, grandparent, defined, found)


def _count_tokens(text: str, found: Features) -> None:
    """With no grammar, go by runs of keywords, operators and called names."""
    matches = [match for match, _ in zip(_TOKEN.finditer(text), range(_TOKENS_READ), strict=False)]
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
