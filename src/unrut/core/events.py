"""What the journal holds. These types are the stored format: a field may be added with a default, and none removed."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue

from unrut.core.config import ROLES, Config, Intent
from unrut.core.records import (
    Attempt,
    Category,
    Decision,
    Isolation,
    Message,
    Move,
    Observation,
    Position,
    Reading,
    Record,
    Reply,
    Ruling,
    Text,
    Usage,
    Verdict,
)
from unrut.core.task import Task


def _as_read(config: Any) -> Any:
    """A run from before a setting existed goes on as it began. Unknown roles are ignored, as unknown keys are."""
    if not isinstance(config, dict):
        return config
    roles = {role: model for role, model in config.get("roles", {}).items() if role in ROLES}
    controller, evaluator = {"policy": "fixed", **config.get("controller", {})}, config.get("evaluator", {})
    if evaluator.get("kind") == "tests":
        evaluator = {"separate": False, **evaluator}
    return config | {"roles": roles, "controller": controller, "evaluator": {"repeats": 1, **evaluator}}


HOLDOUT = "holdout as a whole"
"""Its name among the evaluator's digests."""

_StoredConfig = Annotated[Config, BeforeValidator(_as_read)]


class Launched(Record):
    """What a driver began with."""

    version: str
    time: float
    config: _StoredConfig
    isolation: Isolation
    evaluator_digests: dict[str, str]
    """Kept so that scores from a changed evaluator can be told from the old ones."""
    evaluator_is_function: bool
    problems: int = 0
    """How many there are, in a suite."""
    folder: str
    """Where the run was, so that a task which has moved along with it can be found."""


class RunStarted(Launched):
    kind: Literal["run_started"] = "run_started"
    earlier: tuple[Attempt, ...] = ()
    """What it takes over from an earlier run, best first, with that run's verdicts."""


class Resumed(Launched):
    kind: Literal["resumed"] = "resumed"
    rescores: bool = False
    """All artifacts are to be scored anew. Until `Rescored`, the old scores stand and nothing is added to them."""


class ProblemOpened(Record):
    kind: Literal["problem_opened"] = "problem_opened"
    problem: str
    task: Task
    baseline: Attempt | None
    starts: dict[str, Attempt] = {}
    """The scored starting programs of the intents that have their own."""
    inherited: tuple[Attempt, ...] = ()
    """An earlier run's work, as this run's evaluator scores it."""


class ProblemClosed(Record):
    """A suite's problem is solved, or has had its trials."""

    kind: Literal["problem_closed"] = "problem_closed"
    problem: str


class Planned(Record):
    """The planner's intents for an epoch, or more of them. With none at all, the epoch runs without."""

    kind: Literal["planned"] = "planned"
    position: Position
    intents: dict[str, Intent]
    reason: Text


class Slot(Record):
    """A new lineage, which may start from the attempt `origin`. In the polish it competes for the contender `line`."""

    lineage: str
    intent_name: str | None = None
    intent: Intent | None = None
    origin: str | None = None
    line: str | None = None


class Dealt(Record):
    kind: Literal["dealt"] = "dealt"
    problem: str
    slots: tuple[Slot, ...]
    adapted: dict[str, float] = {}
    """The weights that were used, if results had changed them."""


class Retired(Record):
    """Lineages reached their attempt limit."""

    kind: Literal["retired"] = "retired"
    problem: str
    lineages: tuple[str, ...]
    outranked: bool = False
    """They made room for more promising ones instead, and their work is nothing to be revealed."""


class AttemptBegun(Record):
    kind: Literal["attempt_begun"] = "attempt_begun"
    position: Position
    shown: tuple[str, ...]
    """The other lineages' attempts that its brief holds, so that the same brief can be built again."""
    move: Move | None = None
    """None in a journal from a release that recorded no moves, and no parents."""
    parents: tuple[str, ...] = ()
    """The attempts whose artifacts it is given, the one that it builds on first."""
    described: tuple[str, ...] = ()
    """The other lineages' attempts that its brief gives only in words."""
    is_reviewed_later: bool = False
    """No reflection and no questions follow it. They are paid for by an attempt that `reviews` it, if any does."""
    reviews: str | None = None
    """The attempt of its lineage that it reviews first: a failure to reflect on, or a gain to question."""
    member: int | None = None
    """Which model of an ensemble makes it. If None, one is drawn by weight."""


class CallBegun(Record):
    """Recorded before the request leaves, so that a call is charged even if nobody lives to see its reply."""

    kind: Literal["call_begun"] = "call_begun"
    position: Position
    model: str
    server: str | None
    most: Usage
    """What it is charged if it is cut off."""


class Prompted(Record):
    kind: Literal["prompted"] = "prompted"
    position: Position
    messages: tuple[Message, ...]


class Replied(Record):
    kind: Literal["replied"] = "replied"
    position: Position
    reply: Reply


class CallFailed(Record):
    """A call brought no reply."""

    kind: Literal["call_failed"] = "call_failed"
    position: Position
    message: Text
    overloaded: bool
    retry_after: float | None
    is_outage: bool = True
    """The model could not answer. Otherwise it turned the request down, or the call was lost on this side."""
    may_be_billed: bool = False


class Observed(Record):
    kind: Literal["observed"] = "observed"
    position: Position
    observation: Observation


class Evaluated(Record):
    kind: Literal["evaluated"] = "evaluated"
    position: Position
    verdict: Verdict


class AttemptFinished(Record):
    kind: Literal["attempt_finished"] = "attempt_finished"
    attempt: Attempt


class AttemptDropped(Record):
    """Its lineage ended before it had produced anything."""

    kind: Literal["attempt_dropped"] = "attempt_dropped"
    position: Position


class Measured(Record):
    """The first `after` attempts have their categories. `reading` is None when there was too little to read."""

    kind: Literal["measured"] = "measured"
    problem: str
    after: int
    founded: tuple[Category, ...]
    assigned: dict[str, str]
    reading: Reading | None
    shadows: dict[str, tuple[float, float]] = {}
    """The vectors of those in `assigned`, projected onto one fixed plane, for maps."""
    merged: dict[str, str] = {}
    """Categories that go out of use, each with the one that takes it in."""
    anchors: dict[str, str] = {}
    """Small edits and near copies, each with the attempt whose category it shares."""
    unsure: tuple[str, ...] = ()
    """The attempts whose category is a guess."""
    confirmed: tuple[str, ...] = ()
    """Those that keep a category which has ceased to be one."""


class Embedded(Record):
    """The instrument paid a hosted embedder."""

    kind: Literal["embedded"] = "embedded"
    usage: Usage


class Asked(Record):
    """The referee is asked to place some attempts."""

    kind: Literal["asked"] = "asked"
    position: Position
    attempts: tuple[str, ...]


class Ruled(Record):
    kind: Literal["ruled"] = "ruled"
    position: Position
    ruling: Ruling | None
    faults: int = 0
    """With no ruling: how many failures in a row this one counts as."""


class Settled(Record):
    """Only in format 1: the referee's word on a pair of attempts. The reading after it holds what followed."""

    kind: Literal["settled"] = "settled"
    position: Position
    pair: tuple[str, str]
    same: bool | None


class Decided(Record):
    kind: Literal["decided"] = "decided"
    problem: str
    decision: Decision
    cohort_collapsed: bool = False
    """The cause is the collapse of the whole cohort, not of single lineages."""
    ruts: tuple[str, ...] = ()
    """The categories that the archived lineages were stuck in."""
    shown: tuple[str, ...] = ()
    """The archived attempts that are revealed."""


class Command(Record):
    """A request to a live run. Its `id` makes sure that it is obeyed once."""

    id: str
    action: Literal["restart", "stop"] | None = None
    changes: dict[str, JsonValue] = {}
    """Dotted keys of the config, and their new values."""


class Steered(Record):
    kind: Literal["steered"] = "steered"
    command: Command
    config: _StoredConfig | None = None
    """The config from here on, if the command changed it."""
    refusal: Text | None = None


class Rechecked(Record):
    """Another evaluation of an attempt: of the winner, or of one that tells whether the evaluator still works."""

    kind: Literal["rechecked"] = "rechecked"
    position: Position
    attempt: str
    verdict: Verdict


class Raced(Record):
    """The best attempts under a noisy evaluator were measured again, and have these verdicts from here on."""

    kind: Literal["raced"] = "raced"
    problem: str
    verdicts: dict[str, Verdict]
    winner: str
    """Its verdict is from measurements that were made after it was chosen."""
    interval: tuple[float, float]


class HeldOut(Record):
    """The holdout's verdict on an attempt. Nothing but the result reads it."""

    kind: Literal["held_out"] = "held_out"
    problem: str
    attempt: str
    verdict: Verdict


class Rescored(Record):
    """A changed evaluator's verdicts, by problem and attempt. They take the place of all earlier ones at once."""

    kind: Literal["rescored"] = "rescored"
    verdicts: dict[str, dict[str, Verdict]]


class Noted(Record):
    """Something that the user should know."""

    kind: Literal["noted"] = "noted"
    message: Text


class RunEnded(Record):
    kind: Literal["run_ended"] = "run_ended"
    state: Literal["finished", "failed", "interrupted"]
    reason: Text


Event = Annotated[
    RunStarted
    | Resumed
    | ProblemOpened
    | ProblemClosed
    | Planned
    | Dealt
    | Retired
    | AttemptBegun
    | CallBegun
    | Prompted
    | Replied
    | CallFailed
    | Observed
    | Evaluated
    | AttemptFinished
    | AttemptDropped
    | Measured
    | Embedded
    | Asked
    | Ruled
    | Settled
    | Decided
    | Steered
    | Rechecked
    | Raced
    | HeldOut
    | Rescored
    | Noted
    | RunEnded,
    Field(discriminator="kind"),
]
