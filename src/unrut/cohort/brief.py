"""A brief: all that a lineage can see when it makes an attempt."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Literal, Self

from pydantic import Field

from unrut.cohort.memory import Memory
from unrut.core.config import Intent, ModelConfig
from unrut.core.records import Answers, Artifact, Attempt, Position, Probe, Record, Verdict
from unrut.core.task import Task
from unrut.core.text import clip

_FEEDBACK_LIMIT = 6_000
_COMPACT_FEEDBACK_LIMIT = 600
_COMPACT_SOURCE_LIMIT = 20_000


class Exhibit(Record):
    """An artifact and its verdict, as a prompt shows them. Judges and referees get these, so it holds no idea."""

    artifact: Artifact | None
    status: str
    score: float | None
    feedback: str
    metrics: dict[str, float] = {}
    """Only the tradeoffs, and what `evaluator.show` names."""
    worst_cases: dict[str, float] = {}
    judged: bool = False
    trajectory: str | None = None
    predates_best: bool = False
    """It is the lineage's own, and was begun before the lineage's best was known."""

    @classmethod
    def of(cls, artifact: Artifact | None, verdict: Verdict) -> Self:
        return cls(
            artifact=artifact,
            status=verdict.status,
            score=verdict.told,
            feedback=clip(verdict.feedback, _FEEDBACK_LIMIT),
            metrics={name: verdict.metrics[name] for name in verdict.shown},
            worst_cases={name: verdict.cases[name] for name in verdict.worst_cases},
            judged=verdict.judged,
        )

    @classmethod
    def of_attempt(cls, attempt: Attempt) -> Self:
        return cls.of(attempt.artifact, attempt.verdict).but(trajectory=attempt.trajectory)

    @property
    def text(self) -> str:
        return "\n".join((self.artifact or {}).values()).strip()

    @property
    def is_long(self) -> bool:
        return len(self.text) > _COMPACT_SOURCE_LIMIT

    def withheld(self) -> Self:
        note = "It is too long to be shown here. Make a much shorter one."
        return self.but(artifact=None, feedback=f"{self.feedback}\n\n{note}".strip()) if self.is_long else self

    def compacted(self) -> Self:
        trajectory = self.trajectory and clip(self.trajectory, 2 * _COMPACT_FEEDBACK_LIMIT)
        return self.but(feedback=clip(self.feedback, _COMPACT_FEEDBACK_LIMIT), trajectory=trajectory)


class Outline(Record):
    """Another lineage's attempt in words."""

    category: str | None
    description: str | None
    """Of the category."""
    idea: str | None
    score: float | None


class Source(Record):
    """Editable files of a repository, for a model that cannot open them itself."""

    files: dict[str, str]
    """The most relevant first."""
    editable: int
    """How many there are in all."""
    map: str

    def compacted(self) -> Self:
        sizes = accumulate(map(len, self.files.values()))
        fitting = sum(size <= _COMPACT_SOURCE_LIMIT for size in sizes)
        return self.but(files=dict(islice(self.files.items(), max(1, fitting))))


class Review(Record):
    """An earlier attempt of the lineage, on which an attempt looks back before it acts."""

    attempt: str
    subject: Exhibit
    form: Literal[
        "reflection",
        "questions",  # In a call of their own.
        "questions_in_passing",  # In the actor's call.
        "questions_given_up",  # They would be asked in passing, had they not been missed so often.
    ]


class Findings(Record):
    """What came of looking back on an attempt."""

    reflection: str | None = None
    answers: Answers | None = None
    unanswered: str | None = None

    def added_to(self, attempt: Attempt, review: Review | None = None) -> Attempt:
        """Without a `review`, they are about that attempt itself."""
        if not (self.reflection or self.answers or self.unanswered):
            return attempt
        return attempt.but(**dict(self), reviewed=review.attempt if review else None)


class Draft(Record):
    """What an actor produced. With a `verdict`, there is nothing for the evaluator to decide."""

    artifact: Artifact | None = None
    verdict: Verdict | None = None
    idea: str | None = None
    findings: Findings | None = None
    """Of the questions that were asked in passing."""
    trajectory: str | None = None
    workspace: Artifact | None = None


class Brief(Record):
    position: Position
    task: Task
    intent_name: str | None = None
    intent: Intent | None = None
    model: ModelConfig | None = None
    """The actor's."""
    member: int | None = None
    """Which of its ensemble acts, if that is not left to the weights."""
    best: Exhibit | None = None
    """The lineage's best, or what it started from, even if that fails."""
    best_is_own: bool = False
    parent: Exhibit | None = None
    """What its own best was built on."""
    last: Exhibit | None = None
    """Its latest attempt, if that is not its best."""
    attempt: Exhibit | None = None
    """The attempt under review, in a reviewer's prompt."""
    review: Review | None = None
    is_reviewed_later: bool = False
    reflections: tuple[str, ...] = ()
    most_reflections: int = 0
    memory: Memory = Field(default_factory=Memory)
    asks: bool = False
    """Whether the three questions are put. If not, prompts show only the log of `memory`."""
    workspace: Artifact | None = None
    """The lineage's files as its last attempt left them, or as it starts with them. None if its actor has none."""
    source: Source | None = None
    """The worker adds it, since the driver does not open the repository."""
    own_tests: str | None = None
    probe: Probe | None = None
    """What this attempt is to evaluate, in place of asking the actor."""
    shown: tuple[Exhibit, ...] = ()
    """Other lineages' work, best first."""
    described: tuple[Outline, ...] = ()
    polishing: bool = False
    edits: bool = False
    """Whether to ask for search-and-replace edits, and not for whole files."""
    tried: dict[str, int] = {}
    """The fingerprints of its earlier artifacts, each with the number of the attempt that made it."""
    gained: float | None = None
    """The score that an attempt has to beat by `min_gain` to be a gain."""
    min_gain: float = 0

    @property
    def asks_in_passing(self) -> bool:
        return self.review is not None and self.review.form == "questions_in_passing"

    def knowing(self, findings: Findings) -> Self:
        """The brief on which to act, once its review is made."""
        if findings.reflection:
            return self.but(reflections=(*self.reflections, findings.reflection)[-self.most_reflections :])
        return self.but(memory=self.memory.with_answers(findings.answers)) if findings.answers else self

    def conclude(self, draft: Draft, verdict: Verdict, fingerprint: str | None = None) -> Attempt:
        """The attempt that a draft comes to."""
        task, told = self.task, verdict.told
        bar, metrics = (self.best.score, self.best.metrics) if self.best else (None, {})
        is_best = task.standing(told, verdict.metrics) > task.standing(bar, metrics)
        gained = task.floor if self.gained is None else self.gained
        # The best that has the same score as before is better on a tradeoff.
        is_gain = task.improves(told, gained, self.min_gain, verdict.margin) or told == bar
        is_false_success = task.reached_by(verdict.told) and not task.reached_by(verdict.score)
        attempt = Attempt(
            position=self.position,
            intent=self.intent_name,
            artifact=draft.artifact,
            fingerprint=fingerprint,
            verdict=verdict,
            improved=is_best and is_gain and not is_false_success,
            idea=draft.idea,
            prediction=self.probe.prediction if self.probe else None,
            trajectory=draft.trajectory,
            workspace=draft.workspace,
            own_tests=self.own_tests,
        )
        return draft.findings.added_to(attempt, self.review) if draft.findings else attempt

    def ever_shorter(self) -> Iterator[Self]:
        """For a prompt that is too long: the least that is worth sending, and then that without its long artifacts."""
        yield (compact := self._compacted())
        if any(it.is_long for it in (compact.best, compact.attempt, *compact.shown) if it):
            best, attempt = (it and it.withheld() for it in (compact.best, compact.attempt))
            # Edits to a repository quote its files, which are still there.
            yield compact.but(best=best, attempt=attempt, shown=(), edits=self.edits and bool(self.source))

    def _compacted(self) -> Self:
        return self.but(
            best=self.best and self.best.compacted(),
            parent=None,
            last=self.last and self.last.compacted().but(artifact=None),
            attempt=self.attempt and self.attempt.compacted(),
            reflections=self.reflections[-1:],
            memory=self.memory.but(log=self.memory.log[-2:], dead_ends=()),
            shown=tuple(exhibit.compacted() for exhibit in self.shown[:1]),
            described=self.described[:1],
            source=self.source and self.source.compacted(),
        )
