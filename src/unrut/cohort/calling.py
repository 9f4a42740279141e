"""Getting one reply: through retries, fallbacks and outages, with every try paid for first.

A failure does not say whether the fault is the prompt's or the model's. A greeting does. If the model answers that,
only the prompt's attempt fails. If not, the model is waited for, or the run stops.
"""

import asyncio
import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace

from unrut.cohort.ledger import Claim, Ledger, Permit
from unrut.core.config import ModelConfig
from unrut.core.events import CallFailed, Noted, Prompted, Replied
from unrut.core.records import Position, Reply
from unrut.core.state.calls import Route
from unrut.models.client import Client
from unrut.models.errors import ContextOverflow, ProviderError, Refused, Rejected, Unavailable
from unrut.models.prices import input_bound, price_of
from unrut.models.providers import listing_of
from unrut.models.request import GREETING, Request

_LONGEST_BACKOFF = 30.0
_BILLED_FAILURES = 2
"""After so many a greeting is tried instead, which costs next to nothing if it is cut off too."""
_ROUNDS = 2
"""Of retries that fail while the model is up. A single one may have fallen into an outage that has just ended."""
_OVERLOADED_ROUNDS = 10
"""A busy provider may let a greeting in long before a real prompt."""
_SHORTEST_LIMIT = 16


@dataclass
class Outage:
    """The attempts on a worker wait for a model together, and only one of them keeps asking it."""

    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    greetings: int = 0
    """That were answered."""
    failures: int = 0
    """Of greetings."""


Outages = defaultdict[Route, Outage]


@dataclass
class Call:
    client: Client
    ledger: Ledger
    outages: Outages
    model: ModelConfig
    position: Position
    request: Request
    completes_paid_work: bool = False
    is_optional: bool = False
    _has_answered: bool = False

    async def reply(self) -> Reply:
        """Raises `ContextOverflow` or `Refused` if the prompt is at fault, else `ProviderError` or `Unavailable`."""
        outage, rounds = self.outages[self.model.name, self.model.api_base], Counter[bool]()
        while True:
            failures = outage.failures
            try:
                return await self._with_retries()
            except Unavailable as error:
                if self.is_optional or not (self._has_answered or error.may_be_billed):
                    raise
                await self._wait_out(outage, error)
                rounds[error.overloaded] += outage.failures == failures
                if rounds[error.overloaded] >= (_OVERLOADED_ROUNDS if error.overloaded else _ROUNDS):
                    raise Refused(f"This prompt failed again and again, though others get through. {error}") from None

    async def _with_retries(self) -> Reply:
        models, failures, billed = self.model.with_fallbacks, 0, 0
        while True:
            rounds, turn = divmod(failures, len(models))
            try:
                permit = await self._claim(models[turn], 0 if turn else rounds, has_fallback=turn < len(models) - 1)
                if not permit.paused:
                    return await self._try_and_blame(models[turn], permit)
                failures += 1
            except ProviderError as error:
                if len(models) == 1:
                    raise
                self.ledger.note(Noted(message=f"A model cannot be used, so its calls go to a fallback. {error}"))
                del models[turn]
            except Unavailable as error:
                failures, billed = failures + 1, billed + error.may_be_billed
                if failures >= (self.model.retries + 1) * len(models) or billed >= _BILLED_FAILURES * len(models):
                    raise

    async def _wait_out(self, outage: Outage, error: Unavailable) -> None:
        """Return once the model answers a greeting. One that never has answered gets only its retries for that."""
        plain = self.model.model_copy(update={"max_tokens": _SHORTEST_LIMIT, "reasoning_effort": None})
        greeting, answered, backoffs = self._greeting(plain, Request(GREETING)), outage.greetings, 0
        await self.ledger.commit()  # That frees the last try's reservation.
        async with outage.asking:
            while outage.greetings == answered:
                try:
                    with suppress(ContextOverflow, Refused):  # Those are answers too.
                        await greeting._ask_each(backoffs)
                    outage.greetings += 1
                except Rejected:  # A server may check a request even while its model is down.
                    if greeting.model is self.model:
                        raise
                    greeting.model = self.model
                except Unavailable:
                    outage.failures, backoffs = outage.failures + 1, backoffs + 1
                    if not greeting._has_answered and backoffs > self.model.retries:
                        raise error from None
                    if greeting._has_answered:
                        note = f"{self.model.name} stopped answering. The run waits for it, and tries twice a minute."
                        self.ledger.note(Noted(message=note))

    async def _ask_each(self, backoffs: int) -> Reply:
        """One try with the model, and one with each of its fallbacks."""
        models, failures = self.model.with_fallbacks, list[Exception]()
        for number, model in enumerate(models, start=1):
            try:
                permit = await self._claim(model, backoffs * (number == 1), has_fallback=number < len(models))
                if not permit.paused:
                    return await self._try(model, permit)
                failures.append(Unavailable(f"{model.name} has asked for a pause."))
            except (Unavailable, ProviderError) as error:
                failures.append(error)
        raise next((it for it in failures if isinstance(it, Unavailable)), failures[0])

    async def _try_and_blame(self, model: ModelConfig, permit: Permit) -> Reply:
        try:
            return await self._try(model, permit)
        except Rejected as error:
            greeting = self._greeting(model, Request(GREETING, self.request.specs, seed=self.request.seed))
            with suppress(ContextOverflow, Refused):
                await greeting._try(model, await greeting._claim(model, 0))
            raise Refused(f"It is this prompt that is rejected, since others get through. {error}") from None

    async def _try(self, model: ModelConfig, permit: Permit) -> Reply:
        request, position = self.request, self.position
        try:
            reply = await self.client.complete(
                model,
                request.messages,
                max_tokens=permit.max_tokens,
                seed=request.seed,
                specs=request.specs,
                schema=request.schema,
            )
        except (Unavailable, ProviderError, ContextOverflow, Refused) as error:
            self.ledger.note(_failure(position, error))
            raise
        self.ledger.note(
            Prompted(position=position, messages=tuple(request.messages)), Replied(position=position, reply=reply)
        )
        return reply

    async def _claim(self, model: ModelConfig, backoffs: int, *, has_fallback: bool = False) -> Permit:
        backoff = min(_LONGEST_BACKOFF, 2 ** min(backoffs, 10) / 4) if backoffs else 0
        claim = Claim(
            position=self.position,
            route=(model.name, model.api_base),
            limits=model.limits,
            input_tokens=(input_tokens := input_bound(model, self.request)),
            output_tokens=self.client.output_limit(model),
            limit_is_users=model.max_tokens is not None,
            price=price_of(model, input_tokens),
            reports_its_cost=not model.local and listing_of(model).reports_its_cost,
            lowest_limit=self.client.lowest_limit(model),
            has_fallback=has_fallback,
            delay=backoff * random.uniform(0.5, 1),
            completes_paid_work=self.completes_paid_work,
            is_optional=self.is_optional,
        )
        permit = await self.ledger.claim(claim)
        self._has_answered |= permit.has_answered
        return permit

    def _greeting(self, model: ModelConfig, request: Request) -> "Call":
        return replace(self, model=model, request=request, position=self.position.but(role="greeting"))


def _failure(position: Position, error: Exception) -> CallFailed:
    failed = CallFailed(position=position, message=str(error), overloaded=False, retry_after=None, is_outage=False)
    if isinstance(error, Unavailable):
        failed = failed.but(overloaded=error.overloaded, retry_after=error.retry_after, is_outage=True)
    return failed.but(may_be_billed=isinstance(error, Unavailable | Refused) and error.may_be_billed)
