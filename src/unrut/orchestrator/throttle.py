"""How fast one model may be called, by the user's limits and by what its provider has shown."""

import math
import time
from dataclasses import dataclass

from unrut.cohort.toolkit import Claim
from unrut.core.events import CallFailed

_LONGEST_PAUSE = 600.0
_BURST_SECONDS = 0.2
"""How far the pace may catch up at once. The gate looks at its queues at least twice in that time."""
_BYTES_PER_TOKEN = 4
_USUAL_REPLY = 1_000


@dataclass
class Throttle:
    """Calls are spread evenly. Those in flight halve when the model is overloaded, and grow by one each good round."""

    in_flight: int = 0
    _room: float = math.inf
    _lowered: float = -math.inf
    _paused_until: float = -math.inf
    _next_request: float = -math.inf
    _next_tokens: float = -math.inf

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def admits(self, claim: Claim) -> bool:
        has_room = self.in_flight < min(self._room, claim.limits.concurrency or math.inf)
        return has_room and time.monotonic() >= max(self._paused_until, self._next_request, self._next_tokens)

    def enter(self, claim: Claim) -> None:
        earliest, limits = time.monotonic() - _BURST_SECONDS, claim.limits
        self.in_flight += 1
        if limits.requests:
            self._next_request = max(self._next_request, earliest) + 60 / limits.requests
        if limits.tokens:
            self._next_tokens = max(self._next_tokens, earliest) + 60 * _likely_tokens(claim) / limits.tokens

    def leave(self, claim: Claim, since: float, tokens: int, failure: CallFailed | None) -> None:
        now = time.monotonic()
        if claim.limits.tokens:
            self._next_tokens += 60 * (tokens - _likely_tokens(claim)) / claim.limits.tokens
        if failure is None:
            self._room += 1 / self._room
        elif failure.overloaded and since > self._lowered:  # Calls that were sent together count as one warning.
            self._room, self._lowered = max(1, self.in_flight // 2), now
        if failure and failure.retry_after:
            self._paused_until = max(self._paused_until, now + min(failure.retry_after, _LONGEST_PAUSE))
        self.in_flight -= 1


def _likely_tokens(claim: Claim) -> int:
    return claim.input_tokens // _BYTES_PER_TOKEN + min(claim.output_tokens, _USUAL_REPLY)
