"""The gate that every model call and every evaluation of a run passes, on whichever node it is made.

It reserves the most that a call can cost before the call is made, so that a cap holds under any concurrency, and it
keeps one throttle per model.
"""

import asyncio
import math
import time
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from unrut.cohort.ledger import Answer, Claim, Denied, EvaluationClaim, Interrupted, Permit
from unrut.core.config import Price
from unrut.core.errors import UnrutError
from unrut.core.events import CallFailed, Embedded, Event, Replied
from unrut.core.records import Usage
from unrut.core.state.calls import Route
from unrut.core.state.run import RunState
from unrut.models import prices
from unrut.models.errors import ContextOverflow
from unrut.orchestrator.policy.budget import calls_to_score, can_finish, kept_for_closing, short_reason, spent
from unrut.orchestrator.recorder import Recorder
from unrut.orchestrator.throttle import Throttle

_ROOM_TO_REPLY = 1.5
"""The output limit is not lowered below this many times a usual reply, since one that is cut off is worthless."""
_LONG_PROMPT = 32_000
_OUTSIZED = 4
"""A long prompt is outsized if it is this many times the run's average."""


class _Waiter(NamedTuple):
    job: str
    claim: Claim
    answer: asyncio.Future[Answer]
    is_waited_for: bool


class _Hold(NamedTuple):
    cost: dict[str, float]
    claim: Claim | None
    since: float
    expected: int
    """The tokens that its throttle has taken it to use."""


class Gate:
    def __init__(self, state: RunState, on_spent: Callable[[str], None]) -> None:
        """`on_spent` gets the reason when the budget cannot fund a call even with no other in flight."""
        self._state = state
        self._on_spent = on_spent
        self._throttles: defaultdict[Route, Throttle] = defaultdict(Throttle)
        self._tariffs: defaultdict[Route, prices.Tariff] = defaultdict(prices.Tariff)
        self._waiting: defaultdict[Route, deque[_Waiter]] = defaultdict(deque)
        self._holds: dict[str, _Hold] = {}
        self._attempts: dict[str, str] = {}
        """By job, in the order of their first claims."""
        self._reserved: defaultdict[str, float] = defaultdict(float)
        self._released = asyncio.Event()
        self._closed = asyncio.Event()
        self._refusal: type[Denied | Interrupted] = Denied
        self._is_interrupted = False

    async def admit(self, job: str, claim: Claim, *, is_waited_for: bool) -> Answer:
        """Wait for leave to call, or for the gate to close. A call that other attempts wait for is not held back."""
        if claim.delay:
            with suppress(TimeoutError):
                async with asyncio.timeout(claim.delay):
                    await self._closed.wait()
        if self._state.config.budget.usd and claim.price is None and not claim.reports_its_cost:
            raise UnrutError(f"budget.usd needs the price of {claim.route[0]}. Give it as `price` on resuming.")
        if self._closed.is_set():
            return self._refusal()
        waiter = _Waiter(job, claim, asyncio.get_running_loop().create_future(), is_waited_for)
        self._waiting[claim.route].append(waiter)
        if calls_to_score(self._state.config) > 1:
            self._attempts.setdefault(job, claim.position.attempt_id)
        self.let_through()
        return await waiter.answer

    async def admit_evaluation(self, job: str, claim: EvaluationClaim, *, is_of_an_attempt: bool) -> Answer:
        """A reply that is paid for is scored even while the run closes, if the budget covers the evaluator's usage.

        Its cost has no known bound. So beside other work it reserves twice the most that is expected.
        """
        if self._is_interrupted and (claim.is_optional or not is_of_an_attempt):
            return Interrupted()
        prices = self._state.evaluations.prices
        while known := next((it for it in (prices[claim.role], prices["evaluator"]) if it.dearest), None):
            kept = kept_for_closing(self._state) if is_of_an_attempt and claim.is_optional else {}
            cost = {unit: amount * (2 if self._holds else 1) for unit, amount in known.most.items()}
            unit = self._exceeded({unit: amount + kept.get(unit, 0) for unit, amount in cost.items() if amount})
            if not unit:
                self._hold(job, {unit: 2 * amount for unit, amount in known.most.items()})
                return Permit(unreported=known.dearest and known.dearest.but(estimated=True))
            if not self._holds:
                if is_of_an_attempt and not claim.is_optional:
                    self._on_spent(short_reason(self._state, unit, "evaluation", cost[unit]))
                return Denied()
            self._released.clear()
            await self._released.wait()
        return Permit()

    async def set_aside(self, job: str, most: Usage) -> bool:
        """Reserve for the instrument. It goes before the waiting calls, and may spend even while the run closes."""
        cost = {"tokens": most.tokens, "usd": most.usd or 0.0}
        while (unit := self._exceeded(cost)) and self._holds:
            self._released.clear()
            await self._released.wait()
        if unit:
            self._on_spent(short_reason(self._state, unit, "embedding", cost[unit]))
        else:
            self._hold(job, cost)
        return not unit

    async def gets_an_answer(self, route: Route) -> bool:
        """Whether a model has answered, once the calls that it is working on have ended."""
        holds = {job: hold for job, hold in self._holds.items() if hold.claim and hold.claim.route == route}
        while route not in self._state.calls.answered and any(self._holds.get(job) is it for job, it in holds.items()):
            self._released.clear()
            await self._released.wait()
        return route in self._state.calls.answered

    def release(self, job: str, events: Sequence[Event] = ()) -> None:
        """Free a job's reservation, if it has one. `events` tell how its call went, and are in the state by now."""
        if hold := self._holds.pop(job, None):
            for unit, amount in hold.cost.items():
                self._reserved[unit] = self._reserved[unit] - amount if self._holds else 0
            if claim := hold.claim:
                ends = (it for it in events if isinstance(it, Replied | CallFailed))
                outcome = next((it.reply.usage if isinstance(it, Replied) else it for it in ends), None)
                self._throttles[claim.route].leave(claim, hold.since, hold.expected, outcome)
                if isinstance(outcome, Usage):
                    self._tariffs[claim.route].learn(claim.price, outcome)
            self._released.set()
            self.let_through()

    def close(self, refusal: type[Denied | Interrupted]) -> None:
        """Answer every claim, waiting or yet to come, with `refusal`. A gate that is closed keeps its own."""
        self._is_interrupted |= refusal is Interrupted
        if self._closed.is_set():
            return
        self._refusal = refusal
        self._closed.set()
        for waiting in self._waiting.values():
            while waiting:
                if not (answer := waiting.popleft().answer).done():
                    answer.set_result(refusal())

    def reopen(self) -> None:
        self._closed.clear()

    def let_through(self) -> None:
        """Admit the waiting calls that fit now, in order. The driver calls this on every turn, as pauses run out."""
        held_back = self._held_back()
        for route, waiting in self._waiting.items():
            # Those held back stay in the queue meanwhile, since serving another may close the gate on all of them.
            while waiter := next((it for it in waiting if it.is_waited_for or it.job not in held_back), None):
                if not self._serve(waiter, self._throttles[route]):
                    break
                waiting.remove(waiter)

    def _held_back(self) -> set[str]:
        """Where an attempt takes many calls, those that began first get the last of the budget, so that they finish."""
        unfinished = self._state.unfinished
        self._attempts = {job: attempt for job, attempt in self._attempts.items() if attempt in unfinished}
        jobs = list(self._attempts)
        return set(jobs[can_finish(self._state, jobs) :])

    def _serve(self, waiter: _Waiter, throttle: Throttle) -> bool:
        """Answer a call if that can be done now, and say whether it is dealt with."""
        job, claim, answer, _ = waiter
        if answer.done():
            return True
        if claim.has_fallback and throttle.is_paused:
            answer.set_result(Permit(paused=True))
        elif claim.is_optional and not self._affordable(claim, throttle):
            answer.set_result(Denied())
        elif unit := self._is_outsized(claim):
            answer.set_result(ContextOverflow(f"What is left of budget.{unit} cannot cover a prompt this long."))
        elif throttle.admits(claim) and (output_tokens := self._affordable(claim, throttle)):
            self._hold(job, self._cost(claim, output_tokens), claim, throttle.enter(claim))
            answer.set_result(self._permit(claim, output_tokens, throttle))
        else:
            return False
        return True

    def _is_outsized(self, claim: Claim) -> str | None:
        """The unit in which the budget cannot pay for this prompt, if it is far longer than the run's others."""
        usage = self._state.usage
        usual = usage.input_tokens * prices.BYTES_PER_TOKEN / max(1, usage.calls)
        if claim.input_tokens <= max(_LONG_PROMPT, _OUTSIZED * usual):
            return None
        unit = self._exceeded(self._cost(claim, claim.lowest_limit), beside_others=False)
        return None if unit == "calls" else unit

    def _affordable(self, claim: Claim, throttle: Throttle) -> int | None:
        """The output limit under which the call fits the budget, or None if it has to wait."""
        if not self._exceeded(self._cost(claim, claim.output_tokens)):
            return claim.output_tokens
        if self._holds and not claim.is_optional:
            return None
        useful = max(claim.lowest_limit, math.ceil(_ROOM_TO_REPLY * throttle.usual_reply))
        limits = range(min(useful, claim.output_tokens), claim.output_tokens + 1)
        if fitting := bisect_left(limits, True, key=lambda limit: bool(self._exceeded(self._cost(claim, limit)))):
            return limits[fitting - 1]
        if not claim.is_optional and (unit := self._exceeded(least := self._cost(claim, limits[0]))):
            self._on_spent(short_reason(self._state, unit, "call", least[unit]))
        return None

    def _price(self, claim: Claim) -> Price | None:
        return self._tariffs[claim.route].price(claim.price) if claim.price or claim.reports_its_cost else None

    def _cost(self, claim: Claim, output_tokens: int) -> dict[str, float]:
        usd = prices.cost(self._price(claim), claim.input_tokens, output_tokens) or 0.0
        return {"calls": 1, "tokens": claim.input_tokens + output_tokens, "usd": usd}

    def _exceeded(self, cost: dict[str, float], *, beside_others: bool = True) -> str | None:
        used, limits = spent(self._state), self._state.config.budget.limits
        for unit, amount in cost.items():
            if used[unit] + self._reserved[unit] * beside_others + amount > limits.get(unit, math.inf):
                return unit
        return None

    def _hold(self, job: str, cost: dict[str, float], claim: Claim | None = None, expected: int = 0) -> None:
        self._holds[job] = _Hold(cost, claim, time.monotonic(), expected)
        for unit, amount in cost.items():
            self._reserved[unit] += amount

    def _permit(self, claim: Claim, output_tokens: int, throttle: Throttle) -> Permit:
        budget = self._state.config.budget
        is_capped = bool(budget.tokens or budget.usd)
        # With no cap to keep, a likely cost says more than the worst.
        read, written = (claim.input_tokens, output_tokens) if is_capped else throttle.likely_tokens(claim)
        usd = prices.cost(self._price(claim), read, written)
        charge = Usage(calls=1, input_tokens=read, output_tokens=written, usd=usd, estimated=True)
        return Permit(
            max_tokens=output_tokens if claim.limit_is_users or is_capped else None,
            unreported=None if usd == 0 else charge,
            has_answered=claim.route in self._state.calls.answered,
        )


class EmbeddingBudget:
    """Lets a hosted embedder, which works in a thread, spend from the run's budget."""

    def __init__(self, recorder: Recorder, gate: Gate) -> None:
        self._recorder = recorder
        self._gate = gate
        self._loop = asyncio.get_running_loop()

    def reserve(self, most: Usage) -> None:
        if not asyncio.run_coroutine_threadsafe(self._gate.set_aside(self._name, most), self._loop).result():
            raise UnrutError("The budget that is left cannot pay the embedder.")

    def settle(self, usage: Usage | None) -> None:
        asyncio.run_coroutine_threadsafe(self._settle(usage), self._loop).result()

    @property
    def _name(self) -> str:
        return f"embedder {id(self)}"

    async def _settle(self, usage: Usage | None) -> None:
        if usage:
            self._recorder.record(Embedded(usage=usage))
        self._gate.release(self._name)
