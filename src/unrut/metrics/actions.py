"""Compares trajectories by what was done: the set of their deeds, whatever the order, repeats and wording."""

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unrut.core.records import Artifact
from unrut.core.syntax import MOST_READ
from unrut.metrics.similarity import Embedding, Floats

_WIDTH = 2048
_WORD = re.compile(r"[^\W_]+")
_FILLER = frozenset({"a", "an", "the", "to", "at", "in", "into", "on", "onto", "from", "with", "for", "of", "my"})
_DIRECTIONS = {name[0]: name for name in ("north", "south", "east", "west", "up", "down")}
_SYNONYMS = {
    "x": "examine",
    "inspect": "examine",
    "l": "look",
    "i": "inventory",
    "get": "take",
    "grab": "take",
    "walk": "go",
    "query": "search",
}
# What follows these is free text. Saying it in other words is the very rut that is to be seen.
_FREE_TEXT = frozenset({"search", "lookup", "ask", "say", "type", "think", "answer", "finish"})
# These only operate a control, which says by itself what was done.
_POINTING = frozenset({"click", "press", "tap"})
# Looking about changes nothing, and walking little. How one goes about finding things is most of a strategy.
_WEIGHTS = {
    **dict.fromkeys(("look", "examine", "inventory", "think", "wait", "help", "back"), 0.25),
    "go": 0.7,
    **dict.fromkeys(("search", "ask"), 1.5),
}
_VERB_SHARE = 0.4
_WORDING_WEIGHT = 0.3
_LONGEST_DEED = 4


class _Deed(NamedTuple):
    verb: str
    name: str

    @property
    def weight(self) -> float:
        return _WEIGHTS.get(self.verb, 1.0)


class ActionEmbedder:
    """For artifacts of one action to a line, such as `search[red mug]` or `take the key from the chest`."""

    cut = 0.7
    doubt = (0.08, 0.04)

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        return [_embed("\n".join(artifact.values())[:MOST_READ]) for artifact in artifacts]


def _embed(text: str) -> Embedding:
    actions = [_WORD.findall(line) or [line.strip()] for line in text.lower().split("\n") if line.strip()]
    actions = actions or [["nothing"]]
    deeds = dict.fromkeys(map(_deed, actions))
    wording = {word for action in actions for word in action}
    vector = _hashed(
        {f"deed {it.name}": it.weight for it in deeds}
        | {f"verb {it.verb}": it.weight * _VERB_SHARE for it in deeds}
        # Too little to part two trajectories, and enough that only the same words are identical.
        | {f"word {word}": _WORDING_WEIGHT / math.sqrt(len(wording)) for word in sorted(wording)}
    )
    return Embedding(vector, tuple(it.name for it in sorted(deeds, key=lambda it: -it.weight)))


def _deed(words: Sequence[str]) -> _Deed:
    verb, *rest = words
    if verb in _POINTING and rest and not _is_label(rest[0]):
        verb, *rest = rest
    elif (verb, *rest[:1]) == ("pick", "up"):
        verb, rest = "take", rest[1:]
    elif not rest and (verb in _DIRECTIONS or verb in _DIRECTIONS.values()):
        verb, rest = "go", [verb]
    verb = _SYNONYMS.get(verb, verb)
    if verb in _FREE_TEXT:
        return _Deed(verb, verb)
    # Drawer 1 or drawer 2, this product code or that: it is the same thing to do.
    things = [word for word in rest if word not in _FILLER and not _is_label(word)]
    if verb == "go":
        things = [_DIRECTIONS.get(word, word) for word in things]
    return _Deed(verb, " ".join([verb, *things][:_LONGEST_DEED]))


def _is_label(word: str) -> bool:
    return any(map(str.isdigit, word))


def _hashed(weights: Mapping[str, float]) -> Floats:
    """Feature hashing to a vector of length 1. Each feature has two places, so that no one collision counts much."""
    vector = np.zeros(_WIDTH, np.float32)
    for feature, weight in weights.items():
        code = zlib.crc32(feature.encode(errors="replace"))
        vector[[code % _WIDTH, (code >> 16) % _WIDTH]] += weight
    vector /= np.linalg.norm(vector)
    return vector
