"""A brief: all that a lineage can see when it makes an attempt."""

from typing import Self

from unrut.cohort.memory import Memory
from unrut.core.config import Intent
from unrut.core.records import Artifact, Attempt, Position, Probe, Record, Verdict
from unrut.core.task import Task
from unrut.core.text import clip

_FEEDBACK_LIMIT = 6_000
_COMPACT_FEEDBACK_LIMIT = 600


class Exhibit(Record):
    """An artifact and its verdict, as a prompt shows them."""

    artifact: Artifact | None
    status: str
    score: float | None
    feedback: str
    judged: bool = False
    trajectory: str | None = None

    @classmethod
    def of(cls, artifact: Artifact | None, verdict: Verdict) -> Self:
        feedback = clip(verdict.feedback, _FEEDBACK_LIMIT)
        return cls(
            artifact=artifact, status=verdict.status, score=verdict.told, feedback=feedback, judged=verdict.judged
        )

    @classmethod
    def of_attempt(cls, attempt: Attempt) -> Self:
        return cls.of(attempt.artifact, attempt.verdict).but(trajectory=attempt.trajectory)

    @property
    def text(self) -> str:
        return "\n".join((self.artifact or {}).values()).strip()

    def compacted(self) -> Self:
        trajectory = self.trajectory and clip(self.trajectory, 2 * _COMPACT_FEEDBACK_LIMIT)
        return self.but(feedback=clip(self.feedback, _COMPACT_FEEDBACK_LIMIT), trajectory=trajectory)


class Draft(Record):
    """What an actor produced. With a `verdict`, there is nothing for the evaluator to decide."""

    artifact: Artifact | None = None
    verdict: Verdict | None = None
    trajectory: str | None = None
    workspace: Artifact | None = None


class Brief(Record):
    position: Position
    task: Task
    intent_name: str | None = None
    intent: Intent | None = None
    best: Exhibit | None = None
    """The lineage's best, or what it started from, even if that fails."""
    best_is_own: bool = False
    last: Exhibit | None = None
    """Its latest attempt, if that is not its best."""
    attempt: Exhibit | None = None
    """The attempt just made, once there is one to review."""
    reflections: tuple[str, ...] = ()
    memory: Memory | None = None
    """None when the three questions are not to be put."""
    workspace: Artifact | None = None
    """The lineage's files as its last attempt left them, or as it starts with them. None if its actor has none."""
    own_tests: str | None = None
    probe: Probe | None = None
    """What this attempt is to evaluate, in place of asking the actor."""
    shown: tuple[Exhibit, ...] = ()
    """Other lineages' work, best first."""
    polishing: bool = False
    edits: bool = False
    """Whether to ask for search-and-replace edits, and not for whole files."""
    tried: dict[str, int] = {}
    """The fingerprints of its earlier artifacts, each with the number of the attempt that made it."""
    min_gain: float = 0

    def compacted(self) -> Self:
        """The least that is still worth sending, for a model whose context it overflowed."""
        return self.but(
            best=self.best and self.best.compacted(),
            last=self.last and self.last.compacted().but(artifact=None),
            attempt=self.attempt and self.attempt.compacted(),
            reflections=self.reflections[-1:],
            memory=self.memory and self.memory.but(log=self.memory.log[-2:], dead_ends=()),
            shown=tuple(exhibit.compacted() for exhibit in self.shown[:1]),
        )
