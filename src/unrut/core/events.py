"""What the journal holds. These types are the stored format: a field may be added with a default, and none removed."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from unrut.core.config import Config, Intent
from unrut.core.records import (
    Attempt,
    Category,
    Decision,
    Isolation,
    Message,
    Observation,
    Position,
    Reading,
    Record,
    Reply,
    Text,
    Usage,
    Verdict,
)
from unrut.core.task import Task


class Launched(Record):
    """What a driver began with."""

    version: str
    time: float
    config: Config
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


class Resumed(Launched):
    kind: Literal["resumed"] = "resumed"


class ProblemOpened(Record):
    kind: Literal["problem_opened"] = "problem_opened"
    problem: str
    task: Task
    baseline: Attempt | None
    starts: dict[str, Attempt] = {}
    """The scored starting programs of the intents that have their own."""


class ProblemClosed(Record):
    """A suite's problem is solved, or has had its trials."""

    kind: Literal["problem_closed"] = "problem_closed"
    problem: str


class Planned(Record):
    """The planner's intents for an epoch. With none, the epoch runs without."""

    kind: Literal["planned"] = "planned"
    position: Position
    intents: dict[str, Intent]
    reason: Text


class Slot(Record):
    """A new lineage. In the polish it starts from the attempt `origin`, and competes for the contender `line`."""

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


class AttemptBegun(Record):
    kind: Literal["attempt_begun"] = "attempt_begun"
    position: Position
    shown: tuple[str, ...]
    """The other lineages' attempts that its brief holds, so that the same brief can be built again."""


class Prompted(Record):
    kind: Literal["prompted"] = "prompted"
    position: Position
    messages: tuple[Message, ...]


class Replied(Record):
    kind: Literal["replied"] = "replied"
    position: Position
    reply: Reply


class CallFailed(Record):
    """A call brought no reply, for a reason that may pass."""

    kind: Literal["call_failed"] = "call_failed"
    position: Position
    message: Text
    overloaded: bool
    retry_after: float | None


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


class Embedded(Record):
    """The instrument paid a hosted embedder."""

    kind: Literal["embedded"] = "embedded"
    usage: Usage


class Settled(Record):
    """The referee's word on whether two attempts take the same approach. None if it gave none."""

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
    config: Config | None = None
    """The config from here on, if the command changed it."""
    refusal: Text | None = None


class Rechecked(Record):
    """The winner's second evaluation."""

    kind: Literal["rechecked"] = "rechecked"
    position: Position
    attempt: str
    verdict: Verdict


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
    | Prompted
    | Replied
    | CallFailed
    | Observed
    | Evaluated
    | AttemptFinished
    | AttemptDropped
    | Measured
    | Embedded
    | Settled
    | Decided
    | Steered
    | Rechecked
    | Noted
    | RunEnded,
    Field(discriminator="kind"),
]
