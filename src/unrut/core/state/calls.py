"""The model calls of a run that are in flight, those that brought no reply, and which models answer."""

from dataclasses import dataclass, field
from typing import NamedTuple

from unrut.core.events import CallBegun, CallFailed
from unrut.core.records import Usage

Route = tuple[str, str | None]
"""A model's name and its `api_base`."""


class Trouble(NamedTuple):
    since: float
    """The running time at the first failure since the model's last reply."""
    message: str
    """Of the latest."""


@dataclass(slots=True)
class Calls:
    in_flight: dict[str, CallBegun] = field(default_factory=dict)
    """By job."""
    answered: set[Route] = field(default_factory=set)
    troubled: dict[Route, Trouble] = field(default_factory=dict)
    cut_off: Usage = field(default_factory=Usage)
    """What was charged for calls that brought no reply, and may have been billed."""

    def reply(self, job: str) -> None:
        if call := self.in_flight.pop(job, None):
            self.answered.add(route := (call.model, call.server))
            self.troubled.pop(route, None)

    def fail(self, event: CallFailed, elapsed: float) -> Usage:
        """What is to be charged for it."""
        if not (call := self.in_flight.pop(event.position.job, None)):
            return Usage()
        if event.is_outage:
            route = call.model, call.server
            since = self.troubled[route].since if route in self.troubled else elapsed
            self.troubled[route] = Trouble(since, event.message)
        charge = call.most if event.may_be_billed else Usage()
        self.cut_off += charge
        return charge

    def abandon(self) -> list[CallBegun]:
        """The calls that a driver which died left in flight."""
        calls, self.in_flight, self.troubled = list(self.in_flight.values()), {}, {}
        self.cut_off = sum((call.most for call in calls), self.cut_off)
        return calls
