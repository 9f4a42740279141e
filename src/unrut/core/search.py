"""The work on one problem: its lineages, attempts, categories and epochs, as folded from events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from unrut.core.config import Intent
from unrut.core.events import Dealt, Decided, Measured
from unrut.core.palette import colors_of
from unrut.core.records import Attempt, Category, Decision, DecisionKind, Reading, Verdict
from unrut.core.rulings import Rulings
from unrut.core.task import Task


@dataclass(slots=True)
class Lineage:
    id: str
    epoch: int
    intent_name: str | None
    intent: Intent | None
    line: str | None
    """In the polish, the contender that it works on."""
    start: Attempt | None
    """The starting program or, in the polish, the attempt that it begins from."""
    best: Attempt | None
    """What it has to beat, which is `start` until an attempt of its own is better."""
    awaits_reveal: bool
    """It began when there was an archive, and has not been shown it."""
    record: Attempt | None = None
    """The best of its own attempts."""
    revealed: tuple[str, ...] = ()
    revealed_after: int | None = None
    """How many attempts it had made by then."""
    attempts: list[Attempt] = field(default_factory=list)
    stale: int = 0
    """Attempts since the last one that improved."""
    unread: int = 0
    """Attempts since the last reading."""
    busy: bool = False

    @property
    def latest(self) -> Attempt | None:
        """Its latest attempt that has an artifact."""
        return next((attempt for attempt in reversed(self.attempts) if attempt.artifact is not None), None)


@dataclass(slots=True)
class Epoch:
    number: int = 0
    attempts: int = 0
    best: float | None = None
    """The score of its last gain, so that many small steps add up to one."""
    stale: int = 0
    """Attempts since its last gain or remedy."""
    reassigned: bool = False


@dataclass(slots=True)
class Search:
    problem: str
    task: Task
    baseline: Attempt | None
    starts: dict[str, Attempt]
    """The starting programs of the intents that have their own."""
    best: Attempt | None = None
    """The best valid attempt of all epochs, which is the baseline until one beats it."""
    epoch: Epoch = field(default_factory=Epoch)
    lineages: dict[str, Lineage] = field(default_factory=dict)
    live: dict[str, Lineage] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    by_id: dict[str, Attempt] = field(default_factory=dict)
    categories: dict[str, Category] = field(default_factory=dict)
    category_of: dict[str, str] = field(default_factory=dict)
    rulings: Rulings = field(default_factory=Rulings)
    readings: list[Reading] = field(default_factory=list)
    reading: Reading | None = None
    """The latest reading, if it has enough evidence and describes the cohort as it now stands."""
    measured: int = 0
    """How many of `attempts` a reading has seen."""
    decisions: list[Decision] = field(default_factory=list)
    remedied: int = -1
    """How many attempts had finished when the controller last changed the cohort."""
    polish: Decision | None = None
    ruts: set[str] = field(default_factory=set)
    has_archive: bool = False
    plans: dict[int, dict[str, Intent]] = field(default_factory=dict)
    """The planner's intents, by epoch."""
    rechecked: dict[str, Verdict] = field(default_factory=dict)
    dealt: Counter[str] = field(default_factory=Counter)
    """Slots ever dealt to each intent."""
    last_deal: frozenset[str] = frozenset()
    """The intents that held a slot after the last deal."""

    def __post_init__(self) -> None:
        for start in filter(None, (self.baseline, *self.starts.values())):
            self._admit(start)

    @property
    def colors(self) -> dict[str, str]:
        """A colour for each category. They go by age, so a category keeps its own."""
        return colors_of(self.categories)

    @property
    def is_solved(self) -> bool:
        return self.best is not None and self.task.reached_by(self.best.score)

    def ranked(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """The valid ones, best first. Among equals the order is kept."""
        valid = (attempt for attempt in attempts if attempt.score is not None)
        return sorted(valid, key=lambda attempt: -self.task.merit(attempt.score))

    def best_per_category(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """Best first. An attempt that has no category yet is included only if it is the best of all."""
        best: dict[str | None, Attempt] = {}
        for attempt in self.ranked(attempts):
            category = self.category_of.get(attempt.id)
            if category is not None or not best:
                best.setdefault(category, attempt)
        return list(best.values())

    def present_category(self, lineage: Lineage) -> str | None:
        """The category of its latest artifact that has one."""
        return next(filter(None, (self.category_of.get(it.id) for it in reversed(lineage.attempts))), None)

    def decision(
        self, kind: DecisionKind, reason: str, lineages: Iterable[str] = (), evidence: dict[str, float] | None = None
    ) -> Decision:
        """A decision dated to this moment of the search."""
        return Decision(
            kind=kind,
            reason=reason,
            epoch=self.epoch.number,
            after=len(self.attempts),
            lineages=tuple(lineages),
            evidence=evidence or {},
        )

    def deal(self, event: Dealt) -> None:
        for slot in event.slots:
            start = self.by_id[slot.origin] if slot.origin else self.starts.get(slot.intent_name or "", self.baseline)
            self.lineages[slot.lineage] = self.live[slot.lineage] = Lineage(
                id=slot.lineage,
                epoch=self.epoch.number,
                intent_name=slot.intent_name,
                intent=slot.intent,
                line=slot.line,
                start=start,
                best=start,
                awaits_reveal=self.has_archive and slot.line is None,
            )
        self.dealt.update(slot.intent_name for slot in event.slots if slot.intent and slot.intent_name)
        self.last_deal = frozenset(it.intent_name for it in self.live.values() if it.intent_name)

    def finish(self, attempt: Attempt, min_gain: float) -> None:
        self.attempts.append(attempt)
        self._admit(attempt)
        lineage = self.lineages[attempt.position.lineage]
        lineage.attempts.append(attempt)
        lineage.unread += 1
        lineage.stale = 0 if attempt.improved else lineage.stale + 1
        if self.task.improves(attempt.verdict.told, lineage.best.verdict.told if lineage.best else None, min_gain=0):
            lineage.best = attempt
        if self._beats(attempt, lineage.record):
            lineage.record = attempt
        if lineage.id not in self.live:  # A late result goes to the archive, and tells nothing of the present epoch.
            self.has_archive |= attempt.score is not None
            return
        self.epoch.attempts += 1
        self.epoch.stale += 1
        if self.task.improves(attempt.score, self.epoch.best, min_gain):
            self.epoch.best, self.epoch.stale = attempt.score, 0

    def measure(self, event: Measured) -> None:
        for attempt in self.attempts[self.measured : event.after]:
            self.lineages[attempt.position.lineage].unread -= 1
        self.measured = event.after
        self.categories.update((category.name, category) for category in event.founded)
        self.category_of.update(event.assigned)
        reading = event.reading
        if reading:
            self.readings.append(reading)
        self.reading = reading if reading and reading.enough_evidence and event.after > self.remedied else None

    def decide(self, event: Decided) -> None:
        decision = event.decision
        self.decisions.append(decision)
        if decision.kind == "stop":
            return
        if decision.kind == "reveal":
            for name in decision.lineages:
                lineage = self.lineages[name]
                lineage.revealed, lineage.revealed_after = event.shown, len(lineage.attempts)
                lineage.awaits_reveal = False
            return
        self.archive(decision.lineages)
        self.ruts.update(event.ruts)
        if decision.kind == "restart":
            self.epoch, self.polish = Epoch(self.epoch.number + 1), None
        elif decision.kind == "polish":
            self.polish = decision
        elif event.cohort_collapsed:
            self.epoch.stale, self.epoch.reassigned = 0, True
        self.remedied, self.reading = len(self.attempts), None

    def archive(self, lineages: Iterable[str]) -> None:
        for name in lineages:
            self.has_archive |= self.live.pop(name).record is not None

    def _admit(self, attempt: Attempt) -> None:
        self.by_id[attempt.id] = attempt
        if self._beats(attempt, self.best):
            self.best = attempt

    def _beats(self, attempt: Attempt, other: Attempt | None) -> bool:
        return self.task.improves(attempt.score, other.score if other else None, min_gain=0)
