"""Sorting artifacts into categories that last over a run, and merging and splitting those as the referee rules."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from unrut.core.records import Category
from unrut.core.state.taxonomy import Taxonomy
from unrut.metrics.similarity import Floats

# Artifacts this alike are the same one retold, and never part company.
_TWINS = 0.999
# How far below the cut a cluster may drift and keep its category. Without it, a borderline one would flicker.
_LOYALTY = 0.1
_NAME_WORDS = 2


def cluster(similarity: Floats, cut: float) -> list[list[int]]:
    """Group rows by average linkage, until no two groups have a mean similarity above `cut`. Largest first."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(similarity) < 2:
        return [[row] for row in range(len(similarity))]
    tree = linkage(np.maximum(1 - similarity[np.triu_indices(len(similarity), 1)], 0), "average")
    groups = defaultdict(list)
    for row, label in enumerate(fcluster(tree, np.nextafter(1 - cut, -1), "distance")):
        groups[label].append(row)
    return sorted(groups.values(), key=len, reverse=True)


@dataclass(frozen=True)
class Revision:
    """The categories of the past, as they are after the referee's latest rulings."""

    known: Taxonomy
    founded: dict[str, Category]
    merged: dict[str, str]
    moved: dict[str, str]
    """The attempts that a ruling or a merge has placed anew, if only in the category that they were in."""
    guessed: set[str]
    """Those of them that only went along with their category."""

    @property
    def exemplars(self) -> dict[str, str]:
        """The categories that rest on the embedding alone, by their exemplars."""
        categories = (it for name, it in self.known.categories.items() if name not in self.merged)
        return {it.exemplar: it.name for it in categories if it.exemplar and it.name not in self.known.descriptions}

    def category_of(self, attempt: str) -> str | None:
        return self.moved.get(attempt) or self.known.category_of.get(attempt)


def revised(known: Taxonomy, anchors: Mapping[str, str], declared: Collection[str]) -> Revision:
    """An attempt goes where its anchor was ruled. A category with no ruled attempt of its own follows its exemplar."""

    def ruling(attempt: str) -> str | None:
        anchor = known.anchor(attempt)
        return None if known.attempts[attempt].verdict.category else known.ruled.get(anchors.get(anchor, anchor))

    firsts = {name: attempt for attempt, name in reversed(known.ruled.items())}
    founded = {name: Category(name=name, exemplar=firsts[name]) for name in dict.fromkeys(known.ruled.values())}
    unruled = (it for name, it in known.categories.items() if name not in firsts)
    merged = {it.name: to for it in unruled if it.exemplar and (to := ruling(it.exemplar))}
    if merged:  # A name that the user or the evaluator has given stays in use, whatever the referee says.
        given = {*declared, *(attempt.verdict.category for attempt in known.attempts.values())}
        merged = {name: to for name, to in merged.items() if name not in given}
    is_stirred = (
        known.has_news or merged or any(known.anchor(it) != to for it, to in anchors.items() if it in known.category_of)
    )
    past = known.category_of if is_stirred else {}
    ruled = {attempt: to for attempt in past if (to := ruling(attempt))}
    along = {attempt: merged[name] for attempt, name in past.items() if name in merged and attempt not in ruled}
    return Revision(known, founded, merged, ruled | along, set(along))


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
        names = np.array(self._names, dtype=str)
        for group in cluster(self._similarity[np.ix_(rows, rows)], self._cut):
            members = [rows[index] for index in group]
            block = self._similarity[np.ix_(np.array(members), known)]
            own = [self._owners.get(it) or self._closest(row, _TWINS) for it, row in zip(members, block, strict=True)]
            fit = block.mean(axis=0)
            for held, number in Counter(before[member] for member in members).items():
                fit[names == (held or "")] += _LOYALTY * number / len(members)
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

    def fit(self, row: int) -> float:
        """How like a placed attempt is to the nearest exemplar of its category."""
        columns = [column for column, name in zip(self._columns, self._names, strict=True) if name == self.placed[row]]
        return float(self._similarity[row, columns].max())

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
