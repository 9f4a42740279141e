"""The instrument: from a cohort's attempts to their categories, their spread, and how sure that is."""

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from unrut.core.config import InstrumentConfig
from unrut.core.errors import ConfigError
from unrut.core.records import Artifact, Attempt, Category, Spread
from unrut.core.rulings import Rulings
from unrut.core.task import Task
from unrut.metrics import likeness
from unrut.metrics.actions import ActionEmbedder
from unrut.metrics.blend import BlendedEmbedder
from unrut.metrics.categories import Catalogue, cluster
from unrut.metrics.code import CodeEmbedder
from unrut.metrics.concentration import concentration, effective_approaches, herfindahl, top_share, vendi
from unrut.metrics.embedding import Embedder, Embedding, Floats
from unrut.metrics.encoders import encoder_for
from unrut.metrics.prose import ProseEmbedder
from unrut.models.embeddings import Purse

_CACHED_EMBEDDINGS = 8192


@dataclass(frozen=True)
class Survey:
    spread: Spread
    """Of the cohort alone."""
    founded: tuple[Category, ...]
    assigned: dict[str, str]
    """The categories that are new or changed, by attempt id."""
    shadows: dict[str, tuple[float, float]] = field(compare=False)
    """Where those attempts fall on a map."""
    similarity: Floats = field(compare=False)
    """Between the cohort's attempts, in their order."""
    unsure: NDArray[np.bool_] = field(compare=False)
    """Which of those pairs are neither clearly the same nor clearly different."""


def check_categories(task: Task, settings: InstrumentConfig) -> None:
    for name, declared in settings.categories.items():
        if not (declared.examples or (declared.description and task.language == "text")):
            lacks = "an example: code is compared with code" if declared.description else "a description or an example"
            raise ConfigError(f"instrument.categories.{name} needs {lacks}.")


class Instrument:
    """Takes readings, one at a time. It keeps nothing but a cache, so a new one carries on where an old one stopped."""

    def __init__(self, task: Task, settings: InstrumentConfig | None = None, purse: Purse | None = None) -> None:
        """A hosted embedder is paid from `purse`."""
        self._task = task
        self._settings = settings or InstrumentConfig()
        self._purse = purse
        self._cache: OrderedDict[bytes, Embedding] = OrderedDict()
        check_categories(task, self._settings)

    @property
    def cut(self) -> float:
        return self._settings.cut or self.embedder.cut

    @cached_property
    def embedder(self) -> Embedder:
        if self._task.language == "actions":
            return ActionEmbedder()
        if self._task.language == "text":
            return ProseEmbedder(self._task, encoder_for(self._settings, self._purse))
        if self._settings.blend:
            return BlendedEmbedder(self._task, encoder_for(self._settings, self._purse), self._settings.blend)
        return CodeEmbedder(self._task)

    def warm(self) -> None:
        """Load all that a reading needs, and pay for nothing. Raises ConfigError if the embedder cannot be loaded."""
        if self._settings.hosted:
            encoder_for(self._settings, self._purse)
        else:
            self._embed([{self._task.main_file: "x"}])
        cluster(np.eye(2, dtype=np.float32), 0.5)

    def read(
        self,
        cohort: Sequence[Attempt],
        others: Sequence[Attempt] = (),
        known: Mapping[str, Attempt | None] = {},
        assigned: Mapping[str, str] = {},
        rulings: Rulings | None = None,
    ) -> Survey:
        """Cluster `cohort`, and find categories for `others` too, which do not count in the spread.

        `known` maps each existing category to its exemplar, and `assigned` attempt ids to their present category.
        """
        new = {attempt.id: attempt for attempt in (*cohort, *others)}
        attempts = list((new | {it.id: it for it in known.values() if it}).values())
        index = {attempt.id: number for number, attempt in enumerate(attempts)}
        embeddings = self._embed([attempt.artifact or {} for attempt in attempts])
        # With the cores busy evaluating, BLAS threads mostly wait for each other, and make a reading ten times slower.
        with self._threads.limit(limits=1, user_api="blas"):
            similarity = self._similarity(attempts, embeddings, len(new), rulings)
            named = self._named(attempts[: len(new)], embeddings)
            exemplars = {index[it.id]: name for name, it in known.items() if it}
            taken = {*known, *named.values(), *self._settings.categories}
            catalogue = Catalogue(similarity, [it.words for it in embeddings], exemplars, taken, self.cut)
            # In the order of their ids, so that the order of the lineages makes no difference.
            unnamed = [index[name] for name in sorted(new) if index[name] not in named]
            before = [assigned.get(name) for name in new]
            catalogue.place_together([row for row in unnamed if row < len(cohort)], before)
            catalogue.place_singly([row for row in unnamed if row >= len(cohort)])

            placed = {attempts[row].id: name for row, name in (named | catalogue.placed).items()}
            within = similarity[: len(cohort), : len(cohort)]
            unsure = self._unsure(within, named)
            spread = _spread([placed[attempt.id] for attempt in cohort], within, unsure)
        founded = [Category(name=name, exemplar=None) for name in dict.fromkeys(named.values()) if name not in known]
        founded += [Category(name=name, exemplar=attempts[row].id) for name, row in catalogue.founded.items()]
        changed = {attempt: name for attempt, name in placed.items() if assigned.get(attempt) != name}
        shadows = {name: embeddings[index[name]].shadow for name in changed}
        return Survey(spread, tuple(founded), changed, shadows, within, unsure)

    @cached_property
    def _threads(self) -> ThreadpoolController:
        return ThreadpoolController()

    def _similarity(
        self, attempts: Sequence[Attempt], embeddings: Sequence[Embedding], rows: int, rulings: Rulings | None
    ) -> Floats:
        similarity = likeness.of_artifacts(embeddings[:rows], embeddings)
        if self._settings.behavior != "ignore":
            behaviors = [attempt.verdict.behavior for attempt in attempts]
            likeness.with_behavior(similarity, behaviors, alone=self._settings.behavior == "only")
        if rulings and rulings.asked:
            likeness.with_rulings(similarity, [attempt.id for attempt in attempts], rulings)
        return similarity

    def _named(self, attempts: Sequence[Attempt], embeddings: Sequence[Embedding]) -> dict[int, str]:
        """The attempts that the evaluator has put in a category, or that are like one which the user declared."""
        named = {}
        if declared := [(name, text) for name in self._settings.categories for text in self._declared_texts(name)]:
            examples = self._embed([{self._task.main_file: text} for _, text in declared])
            fit = likeness.of_artifacts(embeddings[: len(attempts)], examples)
            # The user has said that this approach is to be expected, so it gets the benefit of the doubt.
            least = self.cut - self.embedder.doubt[0]
            named = {row: declared[it.argmax()][0] for row, it in enumerate(fit) if it.max() >= least}
        return named | {row: it.verdict.category for row, it in enumerate(attempts) if it.verdict.category}

    def _declared_texts(self, name: str) -> tuple[str, ...]:
        declared = self._settings.categories[name]
        described = (declared.description,) if declared.description and self._task.language == "text" else ()
        return described + declared.examples

    def _unsure(self, similarity: Floats, named: Collection[int]) -> NDArray[np.bool_]:
        if not similarity.size:
            return similarity.astype(bool)
        below, above = self.embedder.doubt
        unsure = (similarity > self.cut - below) & (similarity < min(self.cut + above, likeness.RULED_SAME))
        certain = [row for row in named if row < len(similarity)]
        unsure[certain, :] = unsure[:, certain] = False
        return unsure

    def _embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        keys = [_digest(artifact) for artifact in artifacts]
        if missing := {key: it for key, it in zip(keys, artifacts, strict=True) if key not in self._cache}:
            self._cache.update(zip(missing, self.embedder.embed(list(missing.values())), strict=True))
        embeddings = [self._cache[key] for key in keys]
        for key in keys:
            self._cache.move_to_end(key)
        while len(self._cache) > _CACHED_EMBEDDINGS:
            self._cache.popitem(last=False)
        return embeddings


def _digest(artifact: Artifact) -> bytes:
    parts = (part for file in sorted(artifact.items()) for part in file)
    return hashlib.sha256("".join(f"{len(part)}:{part}" for part in parts).encode()).digest()


def _spread(categories: Sequence[str], similarity: Floats, unsure: NDArray[np.bool_]) -> Spread:
    counts = dict(Counter(categories).most_common())
    _, labels = np.unique(categories, return_inverse=True)
    pairs = ~np.eye(len(labels), dtype=bool)
    overall, together = (unsure[it].mean() if it.any() else 0 for it in (pairs, pairs & (labels[:, None] == labels)))
    share = concentration(counts.values())
    return Spread(
        n=len(labels),
        counts=counts,
        concentration=share,
        herfindahl=herfindahl(counts.values()),
        top_share=top_share(counts.values()),
        effective_approaches=effective_approaches(counts.values()),
        vendi=vendi(similarity),
        unsure=overall,
        # A few doubtful pairs in a varied cohort are no cause for doubt: it is varied either way.
        doubtful=bool(overall > 0.5 or (together > 0.5 and (share or 0) > 0.25)),
    )
