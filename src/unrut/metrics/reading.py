"""The instrument: from a cohort's artifacts to its categories and their spread."""

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from unrut.core.records import Artifact, Attempt, Category, Spread
from unrut.core.task import Task
from unrut.metrics.categories import Catalogue, cluster
from unrut.metrics.code import CodeEmbedder
from unrut.metrics.concentration import concentration, effective_approaches, herfindahl, top_share, vendi
from unrut.metrics.embedding import Embedder, Embedding, Floats
from unrut.metrics.prose import ProseEmbedder

_CACHED_EMBEDDINGS = 8192


@dataclass(frozen=True)
class Survey:
    spread: Spread
    """Of the cohort alone."""
    founded: tuple[Category, ...]
    assigned: dict[str, str]
    """The categories that are new or changed, by attempt id."""


class Instrument:
    """Takes readings, one at a time. It keeps nothing but a cache, so a new one carries on where an old one stopped."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._cache: OrderedDict[bytes, Embedding] = OrderedDict()

    def warm(self) -> None:
        """Load all that a reading needs, by taking one. Raises ConfigError if the embedder cannot be loaded."""
        sample = self._embedder.embed([{self._task.main_file: "x"}] * 2)
        cluster(_similarity(sample), self._embedder.cut)

    def read(
        self,
        cohort: Sequence[Attempt],
        others: Sequence[Attempt],
        known: Mapping[str, Attempt],
        assigned: Mapping[str, str],
    ) -> Survey:
        """Cluster `cohort`, and find categories for `others` too, which do not count in the spread.

        `known` maps each existing category to its exemplar, and `assigned` attempt ids to their present category.
        """
        embeddings = self._embed([*cohort, *others, *known.values()])
        ids = sorted(attempt.id for attempt in cohort)
        if not embeddings:
            return Survey(_spread([], _similarity([])), (), {})

        cut = self._embedder.cut
        # With the cores busy evaluating, BLAS threads mostly wait for each other, and make a reading ten times slower.
        with threadpool_limits(limits=1, user_api="blas"):
            similarity = _similarity([embeddings[attempt] for attempt in ids])
            catalogue = Catalogue(embeddings, {name: exemplar.id for name, exemplar in known.items()}, cut)
            catalogue.place_clusters([[ids[row] for row in rows] for rows in cluster(similarity, cut)], assigned)
            catalogue.place_singly(sorted({attempt.id for attempt in others}.difference(ids)))
            spread = _spread((catalogue.placed[attempt] for attempt in ids), similarity)
        return Survey(
            spread=spread,
            founded=tuple(catalogue.founded),
            assigned={attempt: name for attempt, name in catalogue.placed.items() if assigned.get(attempt) != name},
        )

    @cached_property
    def _embedder(self) -> Embedder:
        return ProseEmbedder(self._task) if self._task.language == "text" else CodeEmbedder(self._task)

    def _embed(self, attempts: Sequence[Attempt]) -> dict[str, Embedding]:
        artifacts = {attempt.id: attempt.artifact or {} for attempt in attempts}
        keys = {attempt: _digest(artifact) for attempt, artifact in artifacts.items()}
        missing = {key: artifacts[attempt] for attempt, key in keys.items() if key not in self._cache}
        self._cache.update(zip(missing, self._embedder.embed(list(missing.values())), strict=True))
        embeddings = {attempt: self._cache[key] for attempt, key in keys.items()}
        for key in keys.values():
            self._cache.move_to_end(key)
        while len(self._cache) > _CACHED_EMBEDDINGS:
            self._cache.popitem(last=False)
        return embeddings


def _digest(artifact: Artifact) -> bytes:
    parts = (part for file in sorted(artifact.items()) for part in file)
    return hashlib.sha256("".join(f"{len(part)}:{part}" for part in parts).encode()).digest()


def _similarity(embeddings: Sequence[Embedding]) -> Floats:
    vectors = np.array([embedding.vector for embedding in embeddings], dtype=np.float32)
    return vectors @ vectors.T if embeddings else np.empty((0, 0), dtype=np.float32)


def _spread(categories: Iterable[str], similarity: Floats) -> Spread:
    counts = dict(Counter(categories).most_common())
    return Spread(
        n=len(similarity),
        counts=counts,
        concentration=concentration(counts.values()),
        herfindahl=herfindahl(counts.values()),
        top_share=top_share(counts.values()),
        effective_approaches=effective_approaches(counts.values()),
        vendi=vendi(similarity),
    )
