"""The gate that every model call of a run passes, on whichever node it is made.

It reserves the most that a call can cost before the call is made, so that a cap holds under any concurrency, and it
keeps one throttle per model.
"""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from unrut.cohort.toolkit import Answer, Claim, Denied, Interrupted, Permit
from unrut.core.errors import UnrutError
from unrut.core.events import CallFailed, Event, Replied
from unrut.core.records import Usage
from unrut.core.state import RunState
from unrut.orchestrator.budget import spent, spent_reason
from unrut.orchestrator.throttle import Throttle

_SHORTEST_USEFUL_REPLY = 256

_Model = tuple[str, str | None]


class _Waiter(NamedTuple):
    job: str
    claim: Claim
    answer: asyncio.Future[Answer]


class _Hold(NamedTuple):
    cost: dict[str, float]
    claim: Claim | None
    since: float


class Gate:
    def __init__(self, state: RunState, on_spent: Callable[[str], None]) -> None:
        """`on_spent` gets the reason when the budget cannot fund a call even with no other in flight."""
        self._state = state
        self._on_spent = on_spent
        self._throttles: defaultdict[_Model, Throttle] = defaultdict(Throttle)
        self._waiting: defaultdict[_Model, deque[_Waiter]] = defaultdict(deque)
        self._holds: dict[str, _Hold] = {}
        self._reserved: defaultdict[str, float] = defaultdict(float)
        self._released = asyncio.Event()
        self._closed = asyncio.Event()
        self._refusal: type[Denied | Interrupted] = Denied

    async def admit(self, job: str, claim: Claim) -> Answer:
        """Wait for leave to make a call, or for the gate to close."""
        if claim.delay:
            with suppress(TimeoutError):
                async with asyncio.timeout(claim.delay):
                    await self._closed.wait()
        if self._state.config.budget.usd and claim.price is None:
            raise UnrutError(f"budget.usd needs the price of {claim.model}. Give it as `price` on resuming.")
        if self._closed.is_set():
            return self._refusal()
        waiter = _Waiter(job, claim, asyncio.get_running_loop().create_future())
        self._waiting[claim.model, claim.server].append(waiter)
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
            self._hold(job, cost, None)
        return not unit

    def release(self, job: str, events: Sequence[Event] = ()) -> None:
        """Free a job's reservation, if it has one. `events` tell how its call went, and are in the state by now."""
        if hold := self._holds.pop(job, None):
            for unit, amount in hold.cost.items():
                self._reserved[unit] = self._reserved[unit] - amount if self._holds else 0
            if claim := hold.claim:
                tokens = sum(event.reply.usage.tokens for event in events if isinstance(event, Replied))
                failure = next((event for event in events if isinstance(event, CallFailed)), None)
                self._throttles[claim.model, claim.server].leave(claim, hold.since, tokens, failure)
            self._released.set()
            self.let_through()

    def close(self, refusal: type[Denied | Interrupted]) -> None:
        """Answer every claim, waiting or yet to come, with `refusal`."""
        self._refusal = refusal
        self._closed.set()
        for waiting in self._waiting.values():
            while waiting:
                if not (answer := waiting.popleft().answer).done():
                    answer.set_result(refusal())

    def let_through(self) -> None:
        """Admit the waiting calls that fit now, in order. The driver calls this on every turn, as pauses run out."""
        for model, waiting in self._waiting.items():
            while waiting and self._serve(waiting[0], self._throttles[model]):
                waiting.popleft()

    def _serve(self, waiter: _Waiter, throttle: Throttle) -> bool:
        """Answer a call if that can be done now, and say whether it is dealt with."""
        job, claim, answer = waiter
        if answer.done():
            return True
        if claim.has_fallback and throttle.is_paused:
            answer.set_result(Permit(None, paused=True))
        elif throttle.admits(claim) and (output_tokens := self._affordable(claim)):
            throttle.enter(claim)
            self._hold(job, _cost(claim, output_tokens), claim)
            answer.set_result(self._permit(claim, output_tokens))
        else:
            return False
        return True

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

    def _hold(self, job: str, cost: dict[str, float], claim: Claim | None) -> None:
        self._holds[job] = _Hold(cost, claim, time.monotonic())
        for unit, amount in cost.items():
            self._reserved[unit] += amount

    def _permit(self, claim: Claim, output_tokens: int) -> Permit:
        budget = self._state.config.budget
        return Permit(output_tokens if claim.limit_is_users or budget.tokens or budget.usd else None)


def _cost(claim: Claim, output_tokens: int) -> dict[str, float]:
    price = claim.price
    usd = (claim.input_tokens * price.input + output_tokens * price.output) / 1e6 if price else 0.0
    return {"calls": 1, "tokens": claim.input_tokens + output_tokens, "usd": usd}
