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
from unrut.metrics.features import Features, features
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
    "traits": _View(share=0.55, enough=6),
    "calls": _View(share=0.05, enough=6),
    "formulas": _View(share=1, enough=1),
    "shapes": _View(share=0.4, enough=60),
}


class CodeEmbedder:
    cut = 0.6

    def __init__(self, task: Task) -> None:
        self._language = task.language
        quoted = "\n".join(match[2] for match in _FENCED.finditer(task.prompt))
        initial = features(task.initial or {}, task.language)
        shown = features({task.main_file: quoted}, task.language)
        self._given = {view: initial[view] | shown[view] for view in _VIEWS}

    def embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        return [self._embed(artifact) for artifact in artifacts]

    def _embed(self, artifact: Artifact) -> Embedding:
        masses = _discount(features(artifact, self._language), self._given)
        vector = np.zeros(_WIDTH, dtype=np.float32)
        for view, mass in masses.items():
            if mass:
                vector += _hashed(view, mass) * math.sqrt(_share(view, masses) / sum(mass.values()))
        if not vector.any():
            vector[0] = 1
        return Embedding(vector / np.float32(np.linalg.norm(vector)), _words(masses))


def _masses(view: str, counts: Counter[str]) -> dict[str, float]:
    """Each feature's squared length in the vector. That it is there says more than how often."""
    if view == "traits":
        return {trait: WEIGHTS[trait] ** 2 for trait in counts}
    return {feature: 1 + math.log(count) for feature, count in counts.items()}


def _discount(found: Features, given: Features) -> dict[str, dict[str, float]]:
    """Describe an artifact by what it adds to the task's code, topped up with that code only while it adds little.

    So boilerplate never drowns a real change, and yet touched-up copies of the starting program stay together.
    """
    own = {view: _masses(view, counts - given[view]) for view, counts in found.items()}
    novelty = max(sum(mass.values()) / _VIEWS[view].enough for view, mass in own.items())
    if novelty >= 1:
        return own
    for view, mass in own.items():
        rest = {feature: whole - mass.get(feature, 0) for feature, whole in _masses(view, found[view]).items()}
        if total := sum(rest.values()):
            kept = min(1, (1 - novelty) * _VIEWS[view].enough / total)
            own[view] = {feature: mass.get(feature, 0) + kept * more for feature, more in rest.items()}
    return own


def _share(view: str, masses: Mapping[str, Mapping[str, float]]) -> float:
    # Beside an algorithm, a formula is only a helper.
    if view == "formulas":
        return 0.05 if masses["traits"] else 4
    return _VIEWS[view].share


def _hashed(view: str, mass: Mapping[str, float]) -> Floats:
    """Feature hashing. The signs make collisions cancel out on average."""
    hashes = np.array([zlib.crc32(f"{view} {feature}".encode()) for feature in mass])
    values = np.sqrt(list(mass.values())) * np.where(hashes >> 31, 1, -1)
    return np.bincount(hashes % _WIDTH, values, _WIDTH).astype(np.float32)


def _words(masses: Mapping[str, Mapping[str, float]]) -> tuple[str, ...]:
    def ranked(view: str) -> list[str]:
        return sorted(masses[view], key=lambda feature: (-masses[view][feature], feature))

    words = ranked("traits") or ranked("formulas")
    if {"nested loops", "while loop"} & set(words):
        words = [word for word in words if word != "loop"]
    words += [call[:20] for call in ranked("calls") if call not in words]
    return tuple(words[:_WORDS]) or ("branches" if "if" in masses["shapes"] else "direct",)
