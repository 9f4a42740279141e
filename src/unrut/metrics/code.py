"""Embeds code by its structure. A language model's embedding would mostly see the names and comments."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unrut.core.records import Artifact
from unrut.core.task import Task
from unrut.metrics.embedding import Embedding, Floats
from unrut.metrics.features import Features, Program, features, read, total
from unrut.metrics.traits import WEIGHTS

_WIDTH = 2048
_FENCED = re.compile(r"^[ \t]*(```|~~~)[^\n]*\n(.*?)^[ \t]*\1", re.MULTILINE | re.DOTALL)
_WORDS = 5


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
_SHARE_PER_CALL = 0.01


class CodeEmbedder:
    cut = 0.67
    # On labelled solutions, 95% of the pairs below this band differ, and 85% of those above it are the same.
    doubt = (0.05, 0.04)

    def __init__(self, task: Task) -> None:
        self._language = task.language
        self._given: dict[str, Features] = {}
        for artifact in given_code(task):
            self._given |= features(read(artifact, task.language))

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        return [self._place(features(read(artifact, self._language, self._given.keys()))) for artifact in artifacts]

    def is_touch_up(self, program: Program) -> bool:
        """Whether a program takes the approach of the task's own code."""
        return bool(self._place(features(program)).vector @ self._place(self._given).vector >= self.cut)

    def _place(self, functions: Mapping[str, Features]) -> Embedding:
        masses = _discount(functions, self._given)
        vector = np.zeros(_WIDTH, dtype=np.float32)
        for view, mass in masses.items():
            if mass:
                vector += _hashed(view, mass) * math.sqrt(_share(view, masses) / sum(mass.values()))
        if not vector.any():
            vector[0] = 1
        return Embedding(vector / np.float32(np.linalg.norm(vector)), _words(masses))


def given_code(task: Task) -> list[Artifact]:
    """What the prompt quotes, and then the starting program."""
    quoted = "\n".join(match[2] for match in _FENCED.finditer(task.prompt))
    return [{task.main_file: quoted}, task.initial or {}]


def _masses(view: str, counts: Counter[str]) -> dict[str, float]:
    """Each feature's squared length in the vector. That it is there says more than how often."""
    if view == "traits":
        return {trait: WEIGHTS[trait] ** 2 for trait in counts}
    return {feature: 1 + math.log(count) for feature, count in counts.items()}


def _discount(functions: Mapping[str, Features], given: Mapping[str, Features]) -> dict[str, dict[str, float]]:
    """Describe an artifact by what it adds to the task's code, topped up with that code only while it adds little.

    So boilerplate never drowns a real change, and yet touched-up copies of the starting program stay together.
    """
    kept = [old for name, old in given.items() if not (name and name in functions and _rewrites(functions[name], old))]
    found, inherited = total(functions.values()), total(kept)
    own = {view: _masses(view, counts - inherited[view]) for view, counts in found.items()}
    if len(kept) < len(given):
        return own
    novelty = {view: sum(mass.values()) / _VIEWS[view].enough for view, mass in own.items()}
    for view, mass in own.items():
        # Much new code, or a new formula, changes every view. Calls stand in for traits, so they yield to new ones.
        telling = {view, "shapes", "formulas", "traits" if view == "calls" else view}
        room = (1 - max(novelty[other] for other in telling)) * _VIEWS[view].enough
        if room > 0 and inherited[view]:
            own[view] = _topped_up(mass, _masses(view, found[view]), room)
    return own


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


def _share(view: str, masses: Mapping[str, Mapping[str, float]]) -> float:
    # Beside an algorithm, a formula is only a helper.
    if view == "formulas" and masses["traits"]:
        return _HELPER_SHARE
    # Library calls tell the story where traits cannot: in a program with none, and in a long one, which has them all.
    if view == "calls" and not masses["traits"]:
        return _VIEWS["traits"].share
    if view == "calls":
        return min(_VIEWS["traits"].share, _VIEWS[view].share + _SHARE_PER_CALL * len(masses[view]))
    return _VIEWS[view].share


def _hashed(view: str, mass: Mapping[str, float]) -> Floats:
    """Feature hashing. The signs make collisions cancel out on average."""
    hashes = np.array([zlib.crc32(f"{view} {feature}".encode()) for feature in mass])
    values = np.sqrt(list(mass.values())) * np.where(hashes >> 31, 1, -1)
    return np.bincount(hashes % _WIDTH, values, _WIDTH).astype(np.float32)


def _words(masses: Mapping[str, Mapping[str, float]]) -> tuple[str, ...]:
    def ranked(view: str) -> list[str]:
        return sorted(masses[view], key=lambda feature: (-masses[view][feature], feature))

    words = ranked("traits") or [curve for curve in ranked("formulas") if " + " not in curve]
    if {"nested loops", "while loop"} & set(words):
        words = [word for word in words if word != "loop"]
    words += [call[:20] for call in ranked("calls") if call not in words]
    return tuple(words[:_WORDS]) or ("branches" if "if" in masses["shapes"] else "direct",)
