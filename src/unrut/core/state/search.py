"""The work on one problem: its lineages, attempts, categories and epochs, as folded from events."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from unrut.core.config import Intent
from unrut.core.events import AttemptBegun, Dealt, Decided, Measured, Planned, Raced
from unrut.core.records import Attempt, Decision, DecisionKind, Move, Position, Reading, Usage, Verdict
from unrut.core.state.front import Front
from unrut.core.state.lineage import Lineage, beats
from unrut.core.state.tallies import Maker, Outcome, Refinements, Samples
from unrut.core.state.taxonomy import Taxonomy
from unrut.core.task import Task


@dataclass(frozen=True, slots=True)
class Running:
    """An attempt that is under way."""

    begun: AttemptBegun
    lineage: Lineage
    """As it stood then. Its other attempts may finish meanwhile, and this one knows nothing of them."""
    unanswered: int
    """How often in a row the three questions had gone unanswered by then."""
    categories: dict[str, tuple[str | None, str | None]]
    """The name and the description that the category of each attempt that is described to it had then."""


@dataclass(slots=True)
class Provenance:
    """How an attempt came about."""

    move: Move | None = None
    parents: tuple[str, ...] = ()
    model: str | None = None
    """The model that answered as its actor."""
    began: float = 0.0
    seconds: float | None = None
    """Running time from its beginning to its end."""
    member: int = 0
    """Of the ensemble."""
    usage: Usage = field(default_factory=Usage)


@dataclass(slots=True)
class Epoch:
    number: int = 0
    attempts: int = 0
    best: float | None = None
    """The score of its last gain, so that many small steps add up to one."""
    stale: int = 0
    """Attempts since its last gain or remedy."""
    climb: int = 0
    """Attempts up to its last gain."""
    reassigned: bool = False
    replans: int = 0
    awaits_plan: bool = False
    """The planner is to add to its intents."""
    is_planned_out: bool = False
    """The planner was asked to, and added none."""
    fingerprints: set[str] = field(default_factory=set)
    samples: Samples = field(default_factory=Samples)
    front: Front = field(default_factory=Front)
    active: dict[str, Lineage] = field(default_factory=dict)
    """Its lineages that have an artifact and were not ended by a remedy, in the order of their latest ones."""

    def add(self, attempt: Attempt, task: Task, min_gain: float) -> None:
        self.attempts += 1
        self.stale += 1
        self.front.add(attempt, task)
        if task.improves(attempt.score, self.best, min_gain, attempt.verdict.margin):
            self.best, self.stale, self.climb = attempt.score, 0, self.attempts


@dataclass(slots=True)
class Search:
    problem: str
    task: Task
    baseline: Attempt | None
    starts: dict[str, Attempt]
    """The starting programs of the intents that have their own."""
    inherited: dict[str, Attempt] = field(default_factory=dict)
    """An earlier run's work, by id. It counts as archived."""
    is_only_read: bool = False
    best: Attempt | None = None
    """The best valid attempt of all epochs, which is the baseline until one beats it. After a race, its winner."""
    front: Front = field(default_factory=Front)
    race: Raced | None = None
    raced: int = 0
    """How many attempts had finished at that race."""
    held_out: dict[str, Verdict] = field(default_factory=dict)
    epoch: Epoch = field(default_factory=Epoch)
    lineages: dict[str, Lineage] = field(default_factory=dict)
    live: dict[str, Lineage] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    provenance: dict[str, Provenance] = field(default_factory=dict)
    """By attempt, from the moment that it begins."""
    running: dict[str, Running] = field(default_factory=dict)
    reviewers: dict[str, str] = field(default_factory=dict)
    """For an attempt that a later one reviews, the first that began to."""
    refinements: Refinements = field(default_factory=Refinements)
    copies: set[str] = field(default_factory=set)
    """The attempts whose artifact was a starting program, or one that their epoch already had."""
    texts: dict[str, str] = field(default_factory=dict)
    """One copy of each file's text. Most are as an earlier attempt left them, but each arrives as a new string."""
    taxonomy: Taxonomy = field(default_factory=Taxonomy)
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
        for start in self.starting_programs:
            self._admit(start)
        self.has_archive = bool(self.ranked(self.inherited.values()))

    @property
    def starting_programs(self) -> list[Attempt]:
        return list(filter(None, (self.baseline, *self.starts.values(), *self.inherited.values())))

    @property
    def by_id(self) -> dict[str, Attempt]:
        """The finished attempts and the starting programs."""
        return self.taxonomy.attempts

    @property
    def category_of(self) -> dict[str, str]:
        return self.taxonomy.category_of

    @property
    def is_solved(self) -> bool:
        return self.best is not None and self.task.reached_by(self.best.score, self.best.verdict.margin)

    @property
    def unbeaten(self) -> list[Attempt]:
        """The front, best first. The best of all belongs to it, even if it is the best on no single case."""
        members = self.front.members
        return self.ranked({it.id: it for it in (self.best, *members) if it}.values()) if members else []

    @property
    def is_raced(self) -> bool:
        """Whether `best` has won a race among all attempts so far."""
        return self.race is not None and self.raced == len(self.attempts)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of the best score, for as long as that is a race's."""
        return self.race.interval if self.race and self.is_raced else None

    @property
    def unread(self) -> int:
        """How many attempts no reading has seen."""
        return len(self.attempts) - self.measured

    def ranked(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """The valid ones, best first. Among equals the order is kept, and a race's winner leads whatever its score."""
        valid = (attempt for attempt in attempts if attempt.score is not None)
        winner, standing = self.best if self.race else None, self.task.standing
        return sorted(valid, key=lambda it: (it is winner, standing(it.score, it.verdict.metrics)), reverse=True)

    def best_per_category(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """Best first. An attempt that has no category yet is included only if it is the best of all."""
        best: dict[str | None, Attempt] = {}
        for attempt in self.ranked(attempts):
            category = self.category_of.get(attempt.id)
            if category is not None or not best:
                best.setdefault(category, attempt)
        return list(best.values())

    def portfolio(self, after: int | None = None) -> list[Attempt]:
        """The best of each category `after` so many attempts. A starting program is there if it is the best of all."""
        return self.best_per_category([*self.starting_programs, *self.attempts[:after]])

    def holdout_of(self, attempt: Attempt) -> float | None:
        return self.held_out[attempt.id].score if attempt.id in self.held_out else None

    def present_category(self, lineage: Lineage) -> str | None:
        """The category of its latest artifact that has one."""
        return next(filter(None, (self.category_of.get(it.id) for it in reversed(lineage.attempts))), None)

    def approach_of(self, lineage: Lineage) -> str:
        """The category of its best, or a name that it shares with no other approach."""
        return self.category_of.get(lineage.best.id, lineage.best.id) if lineage.best else lineage.id

    def review_of(self, attempt: Attempt) -> Attempt:
        """An attempt with the reflection on it and the answers about it, whichever attempt paid for those."""
        reviewer = self.by_id.get(self.reviewers.get(attempt.id, ""))
        if not (reviewer or attempt.reviewed):
            return attempt
        return attempt.but(**{name: getattr(reviewer, name, None) for name in ("reflection", "answers", "unanswered")})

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
                gained=start.verdict.told if start else None,
                awaits_reveal=self.has_archive and slot.line is None,
            )
        self.dealt.update(slot.intent_name for slot in event.slots if slot.intent and slot.intent_name)
        self.last_deal = frozenset(it.intent_name for it in self.live.values() if it.intent_name)

    def begin(self, event: AttemptBegun, unanswered: int, elapsed: float) -> None:
        lineage = self.lineages[event.position.lineage]
        name = event.position.attempt_id
        named = {other: self.category_of.get(other) for other in event.described}
        categories = {other: (it, self.taxonomy.descriptions.get(it or "")) for other, it in named.items()}
        then = lineage if self.is_only_read else replace(lineage, attempts=lineage.attempts.copy())
        self.running[name] = Running(event, then, unanswered, categories)
        lineage.busy, lineage.begun, lineage.is_newly_revealed = lineage.busy + 1, event.position.attempt, False
        parents = event.parents if event.move else (*(attempt.id for attempt in lineage.basis), *event.shown)
        self.provenance[name] = Provenance(event.move, parents, began=elapsed, member=event.member or 0)
        if event.reviews:
            self.reviewers.setdefault(event.reviews, name)

    def close(self, position: Position) -> Running:
        self.lineages[position.lineage].busy -= 1
        return self.running.pop(position.attempt_id)

    def finish(self, attempt: Attempt, usage: Usage, min_gain: float, elapsed: float) -> None:
        self.close(attempt.position)
        provenance = self.provenance[attempt.id]
        self.taxonomy.parents[attempt.id] = provenance.parents
        provenance.seconds, provenance.usage = elapsed - provenance.began, usage
        self.attempts.append(attempt)
        self._admit(attempt)
        self.tally(attempt)
        lineage = self.lineages[attempt.position.lineage]
        lineage.add(attempt, self.task)
        lineage.unread += 1
        if lineage.id not in self.live:  # A late result goes to the archive, and tells nothing of the present epoch.
            self.has_archive |= attempt.score is not None and not lineage.is_outranked
            return
        if attempt.artifact is not None:
            self.epoch.active.pop(lineage.id, None)
            self.epoch.active[lineage.id] = lineage
        self.epoch.add(attempt, self.task, min_gain)

    def measure(self, event: Measured) -> None:
        for attempt in self.attempts[self.measured : event.after]:
            self.lineages[attempt.position.lineage].unread -= 1
        self.measured = event.after
        self.taxonomy.take(event)
        self.ruts = set(map(self.taxonomy.present_name, self.ruts))
        reading = event.reading
        if reading:
            self.readings.append(reading)
        self.reading = reading if reading and reading.enough_evidence and event.after > self.remedied else None

    def decide(self, event: Decided) -> None:
        decision = event.decision
        self.decisions.append(decision)
        if decision.kind == "stop":
            return
        if decision.kind == "replan":
            self.epoch.replans, self.epoch.awaits_plan = self.epoch.replans + 1, True
            return
        if decision.kind == "reveal":
            for name in decision.lineages:
                lineage = self.lineages[name]
                lineage.revealed, lineage.revealed_after = event.shown, len(lineage.attempts)
                lineage.awaits_reveal, lineage.is_newly_revealed = False, True
            return
        self.archive(decision.lineages)
        is_regrouped = event.cohort_collapsed or decision.kind == "polish"
        for name in self.epoch.active.keys() - self.live.keys() if is_regrouped else decision.lineages:
            self.epoch.active.pop(name, None)
        self.ruts.update(event.ruts)
        if decision.kind == "restart":
            known = {start.fingerprint for start in self.starting_programs if start.fingerprint}
            self.epoch, self.polish = Epoch(self.epoch.number + 1, fingerprints=known), None
        elif decision.kind == "polish":
            self.polish = decision
        elif event.cohort_collapsed:
            self.epoch.stale, self.epoch.reassigned = 0, True
        self.remedied, self.reading = len(self.attempts), None

    def plan(self, event: Planned) -> None:
        before = self.plans.get(event.position.epoch, {})
        self.plans[event.position.epoch] = before | event.intents
        if self.epoch.awaits_plan:
            self.epoch.awaits_plan, self.epoch.is_planned_out = False, event.intents.keys() <= before.keys()

    def archive(self, lineages: Iterable[str], *, outranked: bool = False) -> None:
        for name in lineages:
            lineage = self.live.pop(name)
            lineage.is_outranked = outranked
            self.has_archive |= lineage.record is not None and not outranked

    def rank(self, attempt: Attempt) -> None:
        """Give it its place as the best or in the front, if it earns one."""
        self.front.add(attempt, self.task)
        if beats(attempt, self.best, self.task):
            self.best = attempt

    def tally(self, attempt: Attempt) -> None:
        if self.is_only_read:
            return
        position, provenance = attempt.position, self.provenance[attempt.id]
        lineage = self.lineages[position.lineage]
        maker = Maker.of(lineage.intent_name, lineage.intent, provenance.member)
        cost = {**provenance.usage.by_unit, "attempts": 1, "minutes": (provenance.seconds or 0) / 60}
        merit = None if attempt.score is None or attempt.id in self.copies else self.task.level(attempt.score)
        if provenance.move == "fresh":
            if position.epoch == self.epoch.number:
                self.epoch.samples.add(merit, cost, attempt.intent or "", maker)
        elif provenance.move:
            parent = max((self.task.level(self.by_id[name].score) for name in provenance.parents), default=-math.inf)
            won = merit is not None and merit > parent + attempt.verdict.margin
            if is_copy := attempt.id in self.copies:
                change: float | None = 0
            else:
                change = None if merit is None or parent == -math.inf else merit - parent
            self.refinements.add(Outcome(won, change, is_copy, cost), provenance.move, maker, position.lineage)

    def _admit(self, attempt: Attempt) -> None:
        self.by_id[attempt.id] = attempt
        for files in filter(None, (attempt.artifact, attempt.workspace)):
            files.update({path: self.texts.setdefault(text, text) for path, text in files.items()})
        if attempt.fingerprint in self.epoch.fingerprints:
            self.copies.add(attempt.id)
        elif attempt.fingerprint and attempt.position.epoch == self.epoch.number:
            self.epoch.fingerprints.add(attempt.fingerprint)
        self.rank(attempt)
