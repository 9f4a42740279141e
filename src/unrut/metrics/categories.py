"""Sorting artifacts into categories that keep their names over a run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, count

import numpy as np

from unrut.metrics.embedding import Floats

# Artifacts this alike are the same one retold, and never part company.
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
    """A run's categories during one reading.

    Attempts go by their index in `similarity`, whose rows are those to be placed. Its columns are the same attempts,
    followed by any other exemplars.
    """

    def __init__(
        self,
        similarity: Floats,
        words: Sequence[Sequence[str]],
        exemplars: Mapping[int, str],
        taken: Collection[str],
        cut: float,
    ) -> None:
        self.founded: dict[str, int] = {}
        self.placed: dict[int, str] = {}
        self._similarity = similarity
        self._words = words
        self._owners = exemplars
        self._taken = {*taken, *exemplars.values()}
        self._cut = cut
        self._columns = sorted(exemplars, key=exemplars.__getitem__)
        self._names = [exemplars[column] for column in self._columns]

    def place_together(self, rows: Sequence[int], before: Sequence[str | None]) -> None:
        """Give each cluster the category whose exemplar it is most like, or found one on its most typical member."""
        known = np.array(self._columns, dtype=int)
        position = {name: index for index, name in enumerate(self._names)}
        for group in cluster(self._similarity[np.ix_(rows, rows)], self._cut):
            members = [rows[index] for index in group]
            block = self._similarity[np.ix_(np.array(members), known)]
            own = [self._owners.get(it) or self._closest(row, _TWINS) for it, row in zip(members, block, strict=True)]
            fit = block.mean(axis=0)
            for held, number in Counter(before[member] for member in members).items():
                if held in position:
                    fit[position[held]] += _LOYALTY * number / len(members)
            name = self._closest(fit, self._cut)
            if not name or self._clashes(members, name):
                name = next(filter(None, own), None) or self._found(members)
            self.placed.update({member: kept or name for member, kept in zip(members, own, strict=True)})

    def place_singly(self, rows: Sequence[int]) -> None:
        """Give each attempt the category of its twin or of the closest exemplar, without moving any other."""
        neighbours = np.array(list(self.placed), dtype=int)
        for row in rows:
            twins = neighbours[self._similarity[row, neighbours] >= _TWINS]
            self.placed[row] = (
                self._owners.get(row)
                or (self.placed[twins[0]] if twins.size else None)
                or self._closest(self._similarity[row, self._columns], self._cut)
                or self._found([row])
            )

    def _clashes(self, members: Sequence[int], name: str) -> bool:
        """Whether a category already holds attempts that are far from these, though both are near its exemplar."""
        holders = [row for row, held in self.placed.items() if held == name]
        return bool(holders) and self._similarity[np.ix_(members, holders)].mean() < self._cut - 2 * _LOYALTY

    def _closest(self, likeness: Floats, least: float) -> str | None:
        return self._names[likeness.argmax()] if likeness.size and likeness.max() >= least else None

    def _found(self, members: Sequence[int]) -> str:
        # Rounding leaves ties to the first attempt, and not to the machine's arithmetic.
        exemplar = members[self._similarity[np.ix_(members, members)].mean(axis=1).round(4).argmax()]
        name = self._new_name(self._words[exemplar])
        self._columns.append(exemplar)
        self._names.append(name)
        self._taken.add(name)
        self.founded[name] = exemplar
        return name

    def _new_name(self, words: Sequence[str]) -> str:
        """The most telling words, with a further one or at last a number if that name is taken."""
        usual = " + ".join(words[:_NAME_WORDS])
        longer = (f"{usual} + {word}" for word in words[_NAME_WORDS:])
        numbered = (f"{usual} ({number})" for number in count(2))
        return next(name for name in chain([usual], longer, numbered) if name not in self._taken)
