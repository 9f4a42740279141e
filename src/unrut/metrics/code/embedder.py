"""Embeds code by its structure and, the longer it is, by its own words.

A short program shows its method in a few techniques. A long one has them all, and its names and comments tell more.
Structure always keeps a share above the cut, so a copy under other names stays with its original.
"""

import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from unrut.core.records import Artifact
from unrut.core.syntax import MOST_READ
from unrut.core.task import Task
from unrut.core.text import within
from unrut.metrics.code.features import Features, Program, features, read, total
from unrut.metrics.code.traits import WEIGHTS
from unrut.metrics.code.vocabulary import own_words, telling_words, words_in
from unrut.metrics.similarity import Embedding, Floats
from unrut.models.parsing.markup import fences_in

_WIDTH = 2048
_WORDS = 5

Masses = Mapping[str, Mapping[str, float]]
"""By view, each feature's squared length in the vector."""


class _View(NamedTuple):
    share: float
    """Its part in a similarity."""
    enough: float
    """The mass at which an artifact's own features show an approach, and not a touch-up of what it was given."""


_VIEWS = {
    "traits": _View(share=0.55, enough=4),
    "calls": _View(share=0.03, enough=6),
    "formulas": _View(share=4, enough=1),
    "shapes": _View(share=0.4, enough=100),
    # Too small to part two programs, and enough to say which of several near copies is the nearest.
    "details": _View(share=0.02, enough=30),
}
_REWRITTEN = 0.6
# The weight from which a trait is a method by itself.
_METHOD = 2.0
_HELPER_SHARE = 0.05

# The mass of its own shapes up to which a program is short, and from which it is long: about 15 and 40 lines.
_SHORT, _LONG = 40, 90
# In a long program: the words' part in a similarity, and what is left of the traits' part in its structure.
_WORDS_SHARE = 0.55
_TRAITS_LEFT = 0.13
# A program with fewer shapes in all is better named by its techniques.
_NAMED_BY_WORDS = 120
# Every program has this mass of one and the same word, so that those with no words of their own are alike in that.
_BLANK = 2.0
# The k of `_sharpened`.
_SHARPNESS = 4


class CodeEmbedder:
    cut = 0.3
    # Two methods that share a large helper can lie above this band, which is why `spread_of` also looks for a seam.
    doubt = (0.05, 0.15)

    def __init__(self, task: Task) -> None:
        self._language = task.language
        self._given: dict[str, Features] = {}
        for artifact in given_code(task):
            self._given |= features(read(artifact, task.language))
        self._given_words = words_in([task.prompt, *(task.initial or {}).values()]).keys()

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        heads = (within(artifact, MOST_READ) for artifact in artifacts)
        return [self._place(features(read(it, self._language, self._given.keys())), it) for it in heads]

    def is_touch_up(self, program: Program) -> bool:
        """Whether a program takes the approach of the task's own code."""
        return bool(self._place(features(program), {}).vector @ self._place(self._given, {}).vector >= self.cut)

    def _place(self, functions: Mapping[str, Features], artifact: Artifact) -> Embedding:
        masses, size = _discount(functions, self._given)
        length = float(np.interp(size, (_SHORT, _LONG), (0, 1)))
        share = _WORDS_SHARE * length
        structure = _sharpened(_structure(masses, length))
        words = _hashed("words", {"": _BLANK} | own_words(artifact, self._given_words))
        vector = np.concatenate([structure * math.sqrt(1 - share), words * math.sqrt(share)])
        whole = sum(function["shapes"].total() for function in functions.values())
        telling = telling_words(artifact, self._given_words) if length and whole >= _NAMED_BY_WORDS else []
        return Embedding(vector, tuple(dict.fromkeys(telling[:_WORDS] + _techniques(masses)))[:_WORDS])


def given_code(task: Task) -> list[Artifact]:
    """What the prompt quotes, and then the starting program."""
    quoted = "\n".join(fence.body + "\n" for _, _, fence in fences_in(task.prompt))
    return [{task.main_file: quoted}, task.initial or {}]


def _masses(view: str, counts: Counter[str]) -> dict[str, float]:
    """Each feature's squared length in the vector. That it is there says more than how often."""
    if view == "traits":
        return {trait: WEIGHTS[trait] ** 2 for trait in counts}
    return {feature: 1 + math.log(count) for feature, count in counts.items()}


def _discount(functions: Mapping[str, Features], given: Mapping[str, Features]) -> tuple[Masses, float]:
    """Describe an artifact by what it adds to the task's code, topped up with that code only while it adds little.

    So boilerplate never drowns a real change, and yet touched-up copies of the starting program stay together.
    Also returns the size of what it adds.
    """
    kept = [old for name, old in given.items() if not (name and name in functions and _rewrites(functions[name], old))]
    found, inherited = total(functions.values()), total(kept)
    own = {view: _masses(view, counts - inherited[view]) for view, counts in found.items()}
    size = sum(own["shapes"].values())
    if len(kept) < len(given):
        return own, size
    novelty = {view: sum(mass.values()) / _VIEWS[view].enough for view, mass in own.items()}
    for view, mass in own.items():
        # Much new code, or a new formula, changes every view. Calls stand in for traits, so they yield to new ones.
        telling = {view, "shapes", "formulas", "traits" if view == "calls" else view}
        room = (1 - max(novelty[other] for other in telling)) * _VIEWS[view].enough
        if room > 0 and inherited[view]:
            own[view] = _topped_up(mass, _masses(view, found[view]), room)
    return own, size


def _rewrites(new: Features, old: Features) -> bool:
    """Whether a function has given up its method, or has little of its earlier self, as when a stub is filled in."""
    if any(WEIGHTS[trait] >= _METHOD for trait in old["traits"].keys() - new["traits"].keys()):
        return True
    return (new["shapes"] - old["shapes"]).total() > _REWRITTEN * new["shapes"].total()


def _topped_up(own: Mapping[str, float], whole: Mapping[str, float], room: float) -> dict[str, float]:
    """Go from `own` towards `whole`, adding a mass of `room` at most."""
    missing = sum(whole.values()) - sum(own.values())
    step = room / max(missing, room)
    return {feature: (1 - step) * own.get(feature, 0) + step * mass for feature, mass in whole.items()}


def _structure(masses: Masses, length: float) -> Floats:
    """A unit vector. `length` runs from 0 for a short program to 1 for a long one."""
    shares = {view: _VIEWS[view].share for view in masses}
    shares["traits"] *= 1 - (1 - _TRAITS_LEFT) * length
    if masses["traits"]:
        # Beside an algorithm, a formula is only a helper.
        shares["formulas"] = _HELPER_SHARE
    else:
        shares["calls"] = shares["traits"]
    views = [_hashed(view, mass) * math.sqrt(shares[view]) for view, mass in masses.items() if mass]
    return _unit(np.sum(views, axis=0)) if views else _hashed("nothing", {"": 1})


def _hashed(view: str, mass: Mapping[str, float]) -> Floats:
    """A unit vector, by feature hashing. The signs make collisions cancel out on average."""
    hashes = np.array([zlib.crc32(f"{view} {feature}".encode()) for feature in mass])
    values = np.sqrt(list(mass.values())) * np.where(hashes >> 31, 1, -1)
    return _unit(np.bincount(hashes % _WIDTH, values, _WIDTH).astype(np.float32))


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) or 1)


def _sharpened(structure: Floats) -> Floats:
    """A unit vector whose dot product with another is exp(-k (1 - c)), where c is the cosine of their structures.

    All code is somewhat alike in structure. This takes that likeness away and leaves a copy's, by random Fourier
    features (Rahimi and Recht, 2007).
    """
    present = np.flatnonzero(structure)
    phases = structure[present] @ _frequencies()[present]
    return _unit(np.concatenate([np.cos(phases), np.sin(phases)]))


@cache
def _frequencies() -> Floats:
    return np.random.default_rng(0).standard_normal((_WIDTH, _WIDTH // 2), dtype=np.float32) * math.sqrt(_SHARPNESS)


def _techniques(masses: Masses) -> list[str]:
    def ranked(view: str) -> list[str]:
        return sorted(masses[view], key=lambda feature: (-masses[view][feature], feature))

    words = ranked("traits") or [curve for curve in ranked("formulas") if " + " not in curve]
    if {"nested loops", "while loop"} & set(words):
        words = [word for word in words if word != "loop"]
    words += [call[:20] for call in ranked("calls") if call not in words]
    return words or ["branches" if "if" in masses["shapes"] else "direct"]
