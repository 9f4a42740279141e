"""The gate that every model call of a run passes, on whichever node it is made.

It reserves the most that a call can cost before the call is made, so that a cap holds under any concurrency, and it
keeps one throttle per model.
"""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from unrut.cohort.toolkit import Claim, Permit
from unrut.core.errors import UnrutError
from unrut.core.events import CallFailed
from unrut.core.records import Usage
from unrut.core.state import RunState
from unrut.orchestrator.budget import spent, spent_reason

_SHORTEST_USEFUL_REPLY = 256
_LONGEST_PAUSE = 600.0


class _Waiter(NamedTuple):
    job: str
    claim: Claim
    answer: asyncio.Future[Permit | None]


class _Hold(NamedTuple):
    model: str
    cost: dict[str, float]
    since: float


@dataclass
class _Throttle:
    """Halves the calls in flight when a model is overloaded, and adds one for each round that goes well."""

    waiting: deque[_Waiter] = field(default_factory=deque)
    in_flight: int = 0
    limit: float = math.inf
    lowered: float = -math.inf
    paused_until: float = -math.inf

    def is_open(self) -> bool:
        return self.in_flight < self.limit and time.monotonic() >= self.paused_until

    def settle(self, since: float, failure: CallFailed | None) -> None:
        now = time.monotonic()
        if failure is None:
            self.limit += 1 / self.limit
        elif failure.overloaded and since > self.lowered:  # Calls that were sent together count as one warning.
            self.limit, self.lowered = max(1, self.in_flight // 2), now
        if failure and failure.retry_after:
            self.paused_until = max(self.paused_until, now + min(failure.retry_after, _LONGEST_PAUSE))
        self.in_flight -= 1


class Gate:
    def __init__(self, state: RunState, on_spent: Callable[[str], None]) -> None:
        """`on_spent` gets the reason when the budget cannot fund a call even with no other in flight."""
        self._state = state
        self._on_spent = on_spent
        self._throttles: defaultdict[str, _Throttle] = defaultdict(_Throttle)
        self._holds: dict[str, _Hold] = {}
        self._reserved: defaultdict[str, float] = defaultdict(float)
        self._released = asyncio.Event()
        self._closed = asyncio.Event()

    async def admit(self, job: str, claim: Claim) -> Permit | None:
        """Wait for leave to make a call. None means that it will never be given."""
        if claim.delay:
            with suppress(TimeoutError):
                async with asyncio.timeout(claim.delay):
                    await self._closed.wait()
        if self._state.config.budget.usd and claim.price is None:
            raise UnrutError(f"budget.usd needs the price of {claim.model}. Give it as `price` on resuming.")
        if self._closed.is_set():
            return None
        waiter = _Waiter(job, claim, asyncio.get_running_loop().create_future())
        self._throttles[claim.model].waiting.append(waiter)
        self.let_through()
        return await waiter.answer

    async def set_aside(self, job: str, most: Usage) -> bool:
        """Reserve for the instrument. It goes before the waiting calls, and may spend even while the run closes."""
        cost = {"tokens": most.tokens, "usd": most.usd or 0.0}
        while (unit := self._exceeded(cost)) and self._holds:
            self._released.clear()
            await self._released.wait()
        if unit:
            self._on_spent(spent_reason(unit, self._state.config.budget.limits[unit]))
        else:
            self._hold(job, "", cost)
        return not unit

    def release(self, job: str, failure: CallFailed | None = None) -> None:
        """Free a job's reservation, if it has one. Its real cost must be in the state by now."""
        if hold := self._holds.pop(job, None):
            for unit, amount in hold.cost.items():
                self._reserved[unit] = self._reserved[unit] - amount if self._holds else 0
            self._throttles[hold.model].settle(hold.since, failure)
            self._released.set()
            self.let_through()

    def close(self) -> None:
        self._closed.set()
        for throttle in self._throttles.values():
            while throttle.waiting:
                if not (answer := throttle.waiting.popleft().answer).done():
                    answer.set_result(None)

    def let_through(self) -> None:
        """Admit the waiting calls that fit now, in order. The driver calls this on every turn, as pauses run out."""
        for throttle in self._throttles.values():
            while throttle.waiting and throttle.is_open():
                job, claim, answer = throttle.waiting[0]
                if not answer.done():
                    if (output_tokens := self._affordable(claim)) is None:
                        break
                    self._hold(job, claim.model, _cost(claim, output_tokens))
                    answer.set_result(self._permit(claim, output_tokens))
                throttle.waiting.popleft()

    def _affordable(self, claim: Claim) -> int | None:
        """The output limit under which the call fits the budget, or None if it has to wait."""
        if not (unit := self._exceeded(_cost(claim, claim.output_tokens))):
            return claim.output_tokens
        if self._holds:
            return None
        output_tokens = claim.output_tokens // 2
        while not claim.limit_is_users and output_tokens >= _SHORTEST_USEFUL_REPLY:
            if not self._exceeded(_cost(claim, output_tokens)):
                return output_tokens
            output_tokens //= 2
        reason = spent_reason(unit, self._state.config.budget.limits[unit])
        self._on_spent(reason if unit == "calls" else f"{reason} What is left cannot cover another call.")
        return None

    def _exceeded(self, cost: dict[str, float]) -> str | None:
        used, limits = spent(self._state), self._state.config.budget.limits
        for unit, amount in cost.items():
            if used[unit] + self._reserved[unit] + amount > limits.get(unit, math.inf):
                return unit
        return None

    def _hold(self, job: str, model: str, cost: dict[str, float]) -> None:
        self._holds[job] = _Hold(model, cost, time.monotonic())
        for unit, amount in cost.items():
            self._reserved[unit] += amount
        self._throttles[model].in_flight += 1

    def _permit(self, claim: Claim, output_tokens: int) -> Permit:
        budget = self._state.config.budget
        return Permit(output_tokens if claim.limit_is_users or budget.tokens or budget.usd else None)


def _cost(claim: Claim, output_tokens: int) -> dict[str, float]:
    price = claim.price
    usd = (claim.input_tokens * price.input + output_tokens * price.output) / 1e6 if price else 0.0
    return {"calls": 1, "tokens": claim.input_tokens + output_tokens, "usd": usd}
