"""The pace of the calls to one model: the user's limits, and what the provider has asked for."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from statistics import fmean, median

from unrut.cohort.ledger import Claim
from unrut.core.events import CallFailed
from unrut.core.records import Usage
from unrut.models.prices import BYTES_PER_TOKEN

_LONGEST_PAUSE = 600.0
_BURST_SECONDS = 0.2
"""How far the pace may catch up at once. The gate looks at its queues at least twice in that time."""
_FIRST_REPLY = 4_000
"""A guess at the tokens of a reply, until there is one."""
_REPLIES_REMEMBERED = 32


@dataclass
class Throttle:
    """Calls are spread evenly. Those in flight halve when the model is overloaded, and grow by one each good round."""

    in_flight: int = 0
    _replies: deque[int] = field(default_factory=lambda: deque(maxlen=_REPLIES_REMEMBERED))
    _room: float = math.inf
    _lowered: float = -math.inf
    _paused_until: float = -math.inf
    _next_request: float = -math.inf
    _next_tokens: float = -math.inf

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @property
    def usual_reply(self) -> float:
        """In tokens, and 0 before the first."""
        return median(self._replies) if self._replies else 0

    def likely_tokens(self, claim: Claim) -> tuple[int, int]:
        """Of input and of output."""
        reply = round(fmean(self._replies)) if self._replies else _FIRST_REPLY
        return claim.input_tokens // BYTES_PER_TOKEN, min(claim.output_tokens, reply)

    def admits(self, claim: Claim) -> bool:
        has_room = self.in_flight < min(self._room, claim.limits.concurrency or math.inf)
        return has_room and time.monotonic() >= max(self._paused_until, self._next_request, self._next_tokens)

    def enter(self, claim: Claim) -> int:
        """Returns the tokens that the call is taken to use."""
        earliest, limits, expected = time.monotonic() - _BURST_SECONDS, claim.limits, sum(self.likely_tokens(claim))
        self.in_flight += 1
        if limits.requests:
            self._next_request = max(self._next_request, earliest) + 60 / limits.requests
        if limits.tokens:
            self._next_tokens = max(self._next_tokens, earliest) + 60 * expected / limits.tokens
        return expected

    def leave(self, claim: Claim, since: float, expected: int, outcome: Usage | CallFailed | None) -> None:
        now = time.monotonic()
        if claim.limits.tokens:
            used = outcome.tokens if isinstance(outcome, Usage) else 0
            self._next_tokens += 60 * (used - expected) / claim.limits.tokens
        if isinstance(outcome, Usage):
            self._room += 1 / self._room
            if claim.position.role != "greeting":
                self._replies.append(outcome.output_tokens)
        elif outcome:
            if outcome.overloaded and since > self._lowered:  # Calls that were sent together count as one warning.
                self._room, self._lowered = max(1, self.in_flight // 2), now
            if outcome.retry_after:
                self._paused_until = max(self._paused_until, now + min(outcome.retry_after, _LONGEST_PAUSE))
        self.in_flight -= 1
