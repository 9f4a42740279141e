"""The instrument: from a cohort's attempts to their categories, their spread, and how sure that is.

An attempt's category comes from the first of these that applies: its evaluator, or an example that the user declared;
its anchor, if it is a small edit or a near copy; the referee's ruling; and clustering by the embedding.
"""

import hashlib
from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from threadpoolctl import ThreadpoolController

from unrut.core.config import InstrumentConfig
from unrut.core.errors import ConfigError
from unrut.core.events import Measured
from unrut.core.patch import own_code, patch_in
from unrut.core.records import Artifact, Attempt, Category, Spread
from unrut.core.state.taxonomy import Taxonomy
from unrut.core.task import Task
from unrut.metrics.actions import ActionEmbedder
from unrut.metrics.calibration import Levels, part_by_intent
from unrut.metrics.categories import Catalogue, revised
from unrut.metrics.changes import LONGEST_DRIFT, NOT_CODE, SMALL_EDIT, Changes
from unrut.metrics.code.blend import BlendedEmbedder
from unrut.metrics.code.embedder import CodeEmbedder
from unrut.metrics.encoders import encoder_for
from unrut.metrics.prose import ProseEmbedder
from unrut.metrics.similarity import Embedder, Embedding, Floats, similarity_of, with_behavior
from unrut.metrics.spread import spread_of
from unrut.models.embeddings import Budget

_CACHED_EMBEDDINGS = 8192
_BENEFIT = 0.06
_MOST_PARENTS = 3
_MOST_RULED = 200
"""Of the ruled attempts, so many of the latest serve as examples, which bounds the cost of a reading."""
_LOOK_BACK = 200
"""So many of the latest attempts can still be placed by a later ruling."""


@dataclass(frozen=True)
class Survey:
    spread: Spread
    """Of the cohort alone."""
    findings: Measured
    """What is new of the categories. Its problem, place and reading are for the caller to fill in."""
    similarity: Floats = field(compare=False)
    """Between the cohort's attempts, in their order."""
    cut: float


@dataclass(frozen=True)
class Groundwork:
    """The dear part of reading one artifact, which any instrument on the same task can do. Its keys are digests."""

    changes: dict[tuple[bytes, bytes], float]
    embeddings: dict[bytes, Embedding]


def check_categories(task: Task, settings: InstrumentConfig) -> None:
    for name, declared in settings.categories.items():
        if not (declared.examples or (declared.description and task.language == "text")):
            lacks = "an example: code is compared with code" if declared.description else "a description or an example"
            raise ConfigError(f"instrument.categories.{name} needs {lacks}.")


class Instrument:
    """Takes one problem's readings, one at a time. It keeps only caches, so a new one goes on where an old one was."""

    def __init__(self, task: Task, settings: InstrumentConfig | None = None, budget: Budget | None = None) -> None:
        """A hosted embedder is paid from `budget`."""
        self.task = task
        self.settings = settings or InstrumentConfig()
        self.changes = Changes(task)
        self.unreadable: set[str] = set()
        """The attempts that are to be read as empty."""
        self._budget = budget
        self._cache: OrderedDict[bytes, Embedding] = OrderedDict()
        self._changes: dict[tuple[bytes, bytes], float] = {}
        self._offered: deque[Groundwork] = deque(maxlen=_CACHED_EMBEDDINGS)
        check_categories(task, self.settings)

    @cached_property
    def embedder(self) -> Embedder:
        if self.task.language == "actions":
            return ActionEmbedder()
        if self.task.language == "text":
            return ProseEmbedder(self.task, encoder_for(self.settings, self._budget))
        if self.settings.blend:
            return BlendedEmbedder(self.task, encoder_for(self.settings, self._budget), self.settings.blend)
        return CodeEmbedder(self.task)

    def warm(self) -> None:
        """Load all that a reading needs, and pay for nothing. Raises ConfigError if the embedder cannot be loaded."""
        if self.settings.hosted:
            encoder_for(self.settings, self._budget)
        else:
            self._embed([{self.task.main_file: "x"}])
        import scipy.cluster.hierarchy  # noqa: F401

    def groundwork(self, artifact: Artifact, parent: Artifact | None) -> Groundwork:
        """A small edit of its parent is read as that, so it gets no embedding."""
        changes = {(_digest(artifact), _digest(parent)): self.changes.between(artifact, parent)} if parent else {}
        own = [] if any(change <= SMALL_EDIT for change in changes.values()) else [self._as_read(artifact)]
        return Groundwork(changes, dict(zip(map(_digest, own), self.embedder.embed(own), strict=True)))

    def offer(self, groundwork: Groundwork) -> None:
        """For a later reading. Unlike all else, this may be called while one is being taken."""
        self._offered.append(groundwork)

    def read(self, cohort: Sequence[Attempt], others: Sequence[Attempt] = (), known: Taxonomy | None = None) -> Survey:
        """Cluster `cohort`, and find categories for `others` too, which do not count in the spread."""
        known = known or Taxonomy()
        with self.on_one_thread():
            return self._read(cohort, {attempt.id: attempt for attempt in (*cohort, *others)}, known)

    def on_one_thread(self) -> AbstractContextManager[object]:
        """With the cores busy evaluating, BLAS threads mostly wait for each other, and make it ten times slower."""
        limit: AbstractContextManager[object] = self._threads.limit(limits=1, user_api="blas")
        return limit

    def anchors(self, attempts: Iterable[Attempt], known: Taxonomy, levels: Levels) -> dict[str, str]:
        """For each attempt, and for the unruled ones of the recent past, the attempt whose category it shares.

        That is the attempt itself, unless it is a small edit of a parent or a near copy of a ruled attempt.
        """
        anchors: dict[str, str] = {}
        for attempt in attempts:
            self._follow_edits(attempt, known, anchors)
        if not known.ruled:
            return anchors
        anchors |= {name: known.anchor(name) for name in islice(reversed(known.category_of), _LOOK_BACK)}
        loose = [known.attempts[name] for name in dict.fromkeys(anchors.values()) if name not in known.ruled]
        loose, examples = self.unnamed(loose), self.examples(known)
        likeness = similarity_of(self.embed(loose), self.embed(examples))
        twins = {
            it.id: examples[row.argmax()].id
            for it, row in zip(loose, likeness, strict=True)
            if levels.lets_join(it.id, row.max())
        }
        return {name: twins.get(anchor, anchor) for name, anchor in anchors.items()} | twins

    def examples(self, known: Taxonomy) -> list[Attempt]:
        """Ruled attempts, in the order of their rulings: the latest ones, and one of each category."""
        kept = {*islice(reversed(known.ruled), _MOST_RULED), *{to: name for name, to in known.ruled.items()}.values()}
        return [known.attempts[name] for name in known.ruled if name in kept]

    def levels(self, known: Taxonomy) -> Levels:
        examples = self.examples(known)
        embeddings, categories = self.embed(examples), [known.ruled[attempt.id] for attempt in examples]
        usual = Levels.usual(self.embedder, self.settings.cut)
        return usual.fitted(similarity_of(embeddings, embeddings), categories, keep_cut=self.settings.cut is not None)

    def unnamed(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        """Those whose category is left to the referee."""
        named = self._named(attempts, self.embed(attempts))
        return [it for row, it in enumerate(attempts) if not (row in named or self._goes_by_behavior(it))]

    def embed(self, attempts: Sequence[Attempt]) -> list[Embedding]:
        return self._embed([self._as_read(None if it.id in self.unreadable else it.artifact) for it in attempts])

    def keep_at_most(self, embeddings: int) -> None:
        """Forget those that have gone unused for longest."""
        while len(self._cache) > embeddings:
            self._cache.popitem(last=False)

    def embed_nothing(self) -> None:
        """Try the embedder on an artifact that cannot offend it."""
        self.embedder.embed([{self.task.main_file: ""}])

    def _read(self, cohort: Sequence[Attempt], new: Mapping[str, Attempt], known: Taxonomy) -> Survey:
        levels = self.levels(known)
        anchors = self.anchors(new.values(), known, levels)
        past = revised(known, anchors, self.settings.categories)
        owners = past.exemplars | {attempt.id: known.ruled[attempt.id] for attempt in self.examples(known)}
        attempts = [*new.values(), *(known.attempts[name] for name in owners if name not in new)]
        index = {attempt.id: number for number, attempt in enumerate(attempts)}
        # An attempt is read as its anchor, so that the two never part.
        stand_ins = [anchors.get(it.id) or known.anchor(it.id) for it in attempts]
        embeddings = self.embed([new.get(name) or known.attempts[name] for name in stand_ins])
        similarity = self._similarity(attempts, embeddings, len(new))
        part_by_intent(similarity, [attempt.intent for attempt in attempts], len(cohort), levels)

        settled = {row: known.ruled[name] for row, name in enumerate(stand_ins[: len(new)]) if name in known.ruled}
        settled |= self._named(attempts[: len(new)], embeddings)
        taken = {*known.colors, *known.descriptions, *settled.values(), *self.settings.categories}
        exemplars = {index[name]: category for name, category in owners.items()}
        catalogue = Catalogue(similarity, [it.words for it in embeddings], exemplars, taken, levels.cut)
        # In the order of their ids, so that the order of the lineages makes no difference.
        loose = [index[name] for name in sorted(new) if index[name] not in settled]
        before = [past.category_of(name) or past.category_of(stand_ins[row]) for row, name in enumerate(new)]
        catalogue.place_together([row for row in loose if row < len(cohort)], before)
        catalogue.place_singly([row for row in loose if row >= len(cohort)])

        placed = past.moved | {attempts[row].id: name for row, name in (settled | catalogue.placed).items()}
        guessed = {attempts[row].id for row in loose if catalogue.fit(row) < levels.same}
        founded = {name: Category(name=name, exemplar=None) for name in settled.values()} | past.founded
        founded |= {name: Category(name=name, exemplar=attempts[row].id) for name, row in catalogue.founded.items()}
        changed = {attempt: name for attempt, name in placed.items() if known.category_of.get(attempt) != name}
        findings = Measured(
            problem="",
            after=0,
            reading=None,
            founded=tuple(category for name, category in founded.items() if name not in known.categories),
            assigned=changed,
            shadows={name: embeddings[index[name]].shadow for name in changed if name in index},
            merged=past.merged,
            anchors={name: to for name, to in anchors.items() if known.anchor(name) != to},
            unsure=tuple(sorted((guessed | past.guessed) & (changed.keys() | (guessed - known.unsure)))),
            confirmed=tuple(sorted((known.unsure & placed.keys()) - guessed - past.guessed - changed.keys())),
        )
        within = similarity[: len(cohort), : len(cohort)]
        is_settled = [row in settled for row in range(len(cohort))]
        return Survey(
            spread_of([placed[it.id] for it in cohort], within, is_settled, levels), findings, within, levels.cut
        )

    def _follow_edits(self, attempt: Attempt, known: Taxonomy, anchors: dict[str, str]) -> None:
        """A parent comes before its child, unless both are new and the child is in the cohort."""
        line = [attempt]
        while line:
            last = line[-1]
            parents = [] if last.id in known.category_of or self._goes_by_behavior(last) else _parents(last, known)
            if waiting := [it for it in parents if it.id not in anchors]:
                line += waiting
                continue
            anchors[last.id] = known.anchor(line.pop().id)
            for parent in parents:
                anchor = known.attempts[anchors[parent.id]]
                if self._change(last, parent) <= SMALL_EDIT and self._change(last, anchor) <= LONGEST_DRIFT:
                    anchors[last.id] = anchor.id
                    break

    def _goes_by_behavior(self, attempt: Attempt) -> bool:
        """Then neither a parent nor the referee places it, unless the user has asked for the referee outright."""
        return (
            bool(attempt.verdict.behavior) and self.settings.behavior != "ignore" and self.settings.settle is not True
        )

    def _change(self, first: Attempt, second: Attempt) -> float:
        self._take_what_is_offered()
        one, other = first.artifact or {}, second.artifact or {}
        known = self._changes.get((_digest(one), _digest(other)))
        return self.changes.between(one, other) if known is None else known

    def _as_read(self, artifact: Artifact | None) -> Artifact:
        return (own_code(patch_in(artifact)) if self.task.repo else artifact) or {self.task.main_file: ""}

    def _take_what_is_offered(self) -> None:
        while self._offered:
            groundwork = self._offered.popleft()
            self._cache.update(groundwork.embeddings)
            self._changes.update(groundwork.changes)
        for key in list(islice(self._changes, max(0, len(self._changes) - _CACHED_EMBEDDINGS))):
            del self._changes[key]

    @cached_property
    def _threads(self) -> ThreadpoolController:
        return ThreadpoolController()

    def _similarity(self, attempts: Sequence[Attempt], embeddings: Sequence[Embedding], rows: int) -> Floats:
        similarity = similarity_of(embeddings[:rows], embeddings)
        if self.settings.behavior != "ignore":
            behaviors = [attempt.verdict.behavior for attempt in attempts]
            # Code's own cut is low. Cubed, behaviours part two copies once they differ by a third.
            power = 1 if self.settings.cut or self.task.language in NOT_CODE else 3
            with_behavior(similarity, behaviors, alone=self.settings.behavior == "only", power=power)
        return similarity

    def _named(self, attempts: Sequence[Attempt], embeddings: Sequence[Embedding]) -> dict[int, str]:
        """The attempts that the evaluator has put in a category, or that are like one which the user declared."""
        named = {}
        if declared := [(name, text) for name in self.settings.categories for text in self._declared_texts(name)]:
            examples = self._embed([{self.task.main_file: text} for _, text in declared])
            fit = similarity_of(embeddings[: len(attempts)], examples)
            # The user has said that this approach is to be expected, so it gets the benefit of the doubt.
            least = (self.settings.cut or self.embedder.cut) - _BENEFIT
            named = {row: declared[it.argmax()][0] for row, it in enumerate(fit) if it.max() >= least}
        return named | {row: it.verdict.category for row, it in enumerate(attempts) if it.verdict.category}

    def _declared_texts(self, name: str) -> tuple[str, ...]:
        declared = self.settings.categories[name]
        described = (declared.description,) if declared.description and self.task.language == "text" else ()
        return described + declared.examples

    def _embed(self, artifacts: Sequence[Artifact]) -> list[Embedding]:
        self._take_what_is_offered()
        keys = [_digest(artifact) for artifact in artifacts]
        if missing := {key: it for key, it in zip(keys, artifacts, strict=True) if key not in self._cache}:
            self._cache.update(zip(missing, self.embedder.embed(list(missing.values())), strict=True))
        embeddings = [self._cache[key] for key in keys]
        for key in keys:
            self._cache.move_to_end(key)
        self.keep_at_most(_CACHED_EMBEDDINGS)
        return embeddings


def _parents(attempt: Attempt, known: Taxonomy) -> list[Attempt]:
    """A starting program has no category to pass on."""
    parents = (known.attempts[name] for name in known.parents.get(attempt.id, ())[:_MOST_PARENTS])
    return [parent for parent in parents if parent.artifact and not parent.is_start]


def _digest(artifact: Artifact) -> bytes:
    parts = (part for file in sorted(artifact.items()) for part in file)
    return hashlib.sha256("".join(f"{len(part)}:{part}" for part in parts).encode()).digest()
