"""Sorting artifacts into categories that keep their names over a run."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np

from unrut.core.records import Category
from unrut.metrics.embedding import Embedding, Floats

# Embeddings this alike are the same artifact retold, and never part company.
_TWINS = 0.999
# How far below the cut a cluster may drift and keep its category. Without it, a borderline one would flicker.
_LOYALTY = 0.1
_NAME_WORDS = 2


def cluster(similarity: Floats, cut: float) -> list[list[int]]:
    """Group rows by average linkage, until no two groups have a mean similarity above `cut`. Largest first."""
    from sklearn.cluster import AgglomerativeClustering

    if len(similarity) < 2:
        return [[row] for row in range(len(similarity))]
    linkage = AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=1 - cut)
    groups = defaultdict(list)
    for row, label in enumerate(linkage.fit_predict(np.maximum(1 - similarity, 0))):
        groups[label].append(row)
    return sorted(groups.values(), key=len, reverse=True)


class Catalogue:
    """A run's categories during one reading. Attempts go by their ids."""

    def __init__(self, embeddings: Mapping[str, Embedding], exemplars: Mapping[str, str], cut: float) -> None:
        self.founded: list[Category] = []
        self.placed: dict[str, str] = {}
        self._embeddings = embeddings
        self._cut = cut
        self._owners = {exemplar: name for name, exemplar in exemplars.items()}
        self._names: list[str] = []
        self._rows: dict[str, int] = {}
        width = len(next(iter(embeddings.values())).vector)
        self._exemplars = np.empty((len(embeddings) + len(exemplars), width), dtype=np.float32)
        for name, exemplar in sorted(exemplars.items()):
            self._enter(name, exemplar)

    def place_clusters(self, clusters: Sequence[Sequence[str]], before: Mapping[str, str]) -> None:
        """Give each cluster the category whose exemplar it is most like, or found one on its most typical member."""
        if not clusters:
            return
        members = [attempt for attempts in clusters for attempt in attempts]
        likeness = self._stack(members) @ self._exemplars[: len(self._names)].T
        blocks = np.split(likeness, np.cumsum([len(attempts) for attempts in clusters[:-1]], dtype=int))
        for attempts, block in zip(clusters, blocks, strict=True):
            own = [self._owners.get(a) or self._closest(row, _TWINS) for a, row in zip(attempts, block, strict=True)]
            fit = block.mean(axis=0)
            for held, number in Counter(before.get(attempt) for attempt in attempts).items():
                if held in self._rows:
                    fit[self._rows[held]] += _LOYALTY * number / len(attempts)
            name = self._closest(fit, self._cut) or next(filter(None, own), None) or self._found(attempts)
            self.placed.update({attempt: kept or name for attempt, kept in zip(attempts, own, strict=True)})

    def place_singly(self, attempts: Sequence[str]) -> None:
        """Give each attempt the category of its twin or of the closest exemplar, without moving any other."""
        if not attempts:
            return
        neighbours = list(self.placed)
        twins = (self._stack(attempts) @ self._stack(neighbours).T >= _TWINS) if neighbours else None
        for row, attempt in enumerate(attempts):
            if attempt in self._owners:
                self.placed[attempt] = self._owners[attempt]
            elif twins is not None and twins[row].any():
                self.placed[attempt] = self.placed[neighbours[twins[row].argmax()]]
            else:
                likeness = self._exemplars[: len(self._names)] @ self._embeddings[attempt].vector
                self.placed[attempt] = self._closest(likeness, self._cut) or self._found([attempt])

    def _stack(self, attempts: Sequence[str]) -> Floats:
        return np.stack([self._embeddings[attempt].vector for attempt in attempts])

    def _closest(self, likeness: Floats, least: float) -> str | None:
        return self._names[likeness.argmax()] if likeness.size and likeness.max() >= least else None

    def _enter(self, name: str, exemplar: str) -> None:
        self._rows[name] = len(self._names)
        self._exemplars[len(self._names)] = self._embeddings[exemplar].vector
        self._names.append(name)

    def _found(self, attempts: Sequence[str]) -> str:
        vectors = self._stack(attempts)
        # Rounding leaves ties to the first attempt, and not to the machine's arithmetic.
        exemplar = attempts[(vectors @ vectors.mean(axis=0)).round(4).argmax()]
        name = self._new_name(self._embeddings[exemplar].words)
        self._enter(name, exemplar)
        self.founded.append(Category(name=name, exemplar=exemplar))
        return name

    def _new_name(self, words: Sequence[str]) -> str:
        """The most telling words, with a further one or at last a number if that name is taken."""
        usual = " + ".join(words[:_NAME_WORDS])
        longer = (f"{usual} + {word}" for word in words[_NAME_WORDS:])
        numbered = (f"{usual} ({number})" for number in count(2))
        return next(name for name in chain([usual], longer, numbered) if name not in self._rows)
