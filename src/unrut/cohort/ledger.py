"""How a piece of work asks the driver for leave to spend, and has what it did recorded."""

from dataclasses import dataclass
from typing import Protocol

from unrut.core.config import Limits, Price
from unrut.core.events import Event
from unrut.core.records import Position, Usage
from unrut.core.state.calls import Route
from unrut.models.capacity import SHORTEST_USEFUL_REPLY
from unrut.models.errors import ContextOverflow


@dataclass(frozen=True)
class Claim:
    """A request to make one model call after `delay` seconds, with the most that it can cost."""

    position: Position
    route: Route
    limits: Limits
    input_tokens: int
    output_tokens: int
    limit_is_users: bool
    price: Price | None
    reports_its_cost: bool = False
    lowest_limit: int = SHORTEST_USEFUL_REPLY
    """Below which its output limit is not to be lowered."""
    has_fallback: bool = False
    """Another model can take it, so it need not sit out a pause that the provider has asked for."""
    delay: float = 0
    completes_paid_work: bool = False
    """What has been paid for already is worthless without it, so it is made even for a lineage that has ended."""
    is_optional: bool = False
    """The run can do without it, so it is denied if the budget cannot cover it at once."""


@dataclass(frozen=True)
class EvaluationClaim:
    """A request to evaluate an artifact once. An evaluator may call models of its own, so that can cost money too."""

    role: str = "evaluator"
    is_optional: bool = False
    """It has been evaluated before, so the run goes on if this is denied."""
    doubted: float | None = None
    """Its score so far, if it is to be evaluated again only in case that may be luck."""
    is_a_gain: bool = False
    """That score beats an earlier one of its lineage."""


@dataclass(frozen=True)
class Permit:
    """Leave to make the call, with the output limit to send, or to evaluate."""

    max_tokens: int | None = None
    unreported: Usage | None = None
    """What to charge if it is cut off before it can report its usage."""
    paused: bool = False
    """No leave after all: the model is pausing, and the call is to go to its fallback."""
    has_answered: bool = False
    """The model has, at some time in this run."""


class Denied(Exception):
    """No further call will be paid for, since the run or the lineage is over. Work may finish without the call."""


class Interrupted(Exception):
    """The run is cut short, and the call will be made on resuming. No work may finish without it."""


Answer = Permit | Denied | Interrupted | ContextOverflow
"""To a claim. The last says that the budget could pay for an ordinary prompt, but not for this one."""


class Ledger(Protocol):
    """The way to the driver, which alone writes the journal and spends the budget."""

    def note(self, *events: Event) -> None:
        """Hold events for the next `commit` or `claim`, or for the end of the work."""

    async def commit(self) -> None:
        """Return once all that was noted is in the journal."""

    async def claim(self, claim: Claim | EvaluationClaim) -> Permit:
        """Commit, then wait for leave to call. Raises any other `Answer`."""
