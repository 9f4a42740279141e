"""How a lineage reaches the world: each call is paid for first, each result recorded, and none is bought twice."""

import hashlib
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

from unrut.cohort.equipment import Equipment
from unrut.core.config import Config, Intent, Limits, ModelConfig, Price, Role
from unrut.core.events import CallFailed, Evaluated, Event, Noted, Observed, Prompted, Replied
from unrut.core.problem import Problem, Tests
from unrut.core.records import Artifact, Message, Observation, Position, Reply, ToolSpec, Verdict
from unrut.core.state import Recorded
from unrut.evaluation.cases import Cases
from unrut.models.client import input_bound
from unrut.models.errors import ProviderError, Unavailable
from unrut.models.replies import visible_text

Outcome = TypeVar("Outcome", Observation, Verdict)

_TRIES_WHEN_EMPTY = 3
_LONGEST_BACKOFF = 30.0


@dataclass(frozen=True)
class Claim:
    """A request to make one model call after `delay` seconds, with the most that it can cost."""

    model: str
    server: str | None
    limits: Limits
    input_tokens: int
    output_tokens: int
    limit_is_users: bool
    price: Price | None
    has_fallback: bool
    """Another model can take it, so it need not sit out a pause that the provider has asked for."""
    delay: float
    is_for_scoring: bool = False
    """It serves to score what has been paid for already, so it is made even for a lineage that has ended."""


@dataclass(frozen=True)
class Permit:
    """Leave to make the call, with the output limit to send."""

    max_tokens: int | None
    paused: bool = False
    """No leave after all: the model is pausing, and the call is to go to its fallback."""


class Denied(Exception):
    """No further call will be paid for, since the run or the lineage is over. Work may finish without the call."""


class Interrupted(Exception):
    """The run is cut short, and the call will be made on resuming. No work may finish without it."""


Answer = Permit | Denied | Interrupted
"""To a claim."""


class Ledger(Protocol):
    """The way to the driver, which alone writes the journal and spends the budget."""

    def note(self, *events: Event) -> None:
        """Hold events for the next `commit` or `claim`, or for the end of the work."""

    async def commit(self) -> None:
        """Return once all that was noted is in the journal."""

    async def claim(self, claim: Claim) -> Permit:
        """Commit, then wait for leave to call. Raises `Denied` or `Interrupted`."""


class Toolkit:
    """The tools of one attempt. Run again over the same `recorded`, it takes the same steps and pays for none."""

    def __init__(
        self,
        equipment: Equipment,
        config: Config,
        problem: Problem | None,
        ledger: Ledger,
        position: Position,
        recorded: Recorded,
    ) -> None:
        self.equipment = equipment
        self.config = config
        self.problem = problem
        """In a suite. It holds the answers, so none of it belongs in a prompt but its documents."""
        self.prompts = equipment.prompts
        self.checks = equipment.checks
        self._client = equipment.client
        self._ledger = ledger
        self._position = position
        self._recorded = recorded

    def calls_tools_natively(self, intent: Intent | None) -> bool:
        protocol = self.config.actor.protocol
        models = self._member(self.config.model_for("actor", intent)).with_fallbacks
        if protocol == "text" or any(model.local for model in models):
            return False
        return protocol == "native" or all(map(self._client.has_tools, models))

    async def ask(
        self,
        role: Role,
        messages: list[Message],
        model: ModelConfig | None = None,
        *,
        specs: Sequence[ToolSpec] = (),
        tries: int = _TRIES_WHEN_EMPTY,
    ) -> Reply:
        """One step with a model, by default the role's. An empty reply is paid for like any other, and tried again."""
        model, step = self._member(model or self.config.model_for(role)), self._next_step(role)
        for retry in range(tries):
            reply = await self._reply(model, messages, specs, step.but(retry=retry))
            if reply.truncated or reply.tool_calls or visible_text(reply):
                break
        return reply

    async def evaluate(self, artifact: Artifact, own_tests: str | None = None) -> Verdict:
        assert self.equipment.evaluator
        cases = Cases.of(self.problem).but(own=Tests(name="own_tests.py", source=own_tests) if own_tests else None)
        return await self._verdict("evaluator", partial(self.equipment.evaluator.evaluate, artifact, cases))

    async def apply_rule(self, artifact: Artifact) -> str | None:
        """What the user's own check, if there is one, finds wrong."""
        if not self.equipment.rule:
            return None
        verdict = await self._verdict("rule", partial(self.equipment.rule.evaluate, artifact))
        return None if verdict.status == "ok" else verdict.feedback

    async def observe(self, role: str, happen: Callable[[], Awaitable[Observation]]) -> Observation:
        """One step in the world. It does not happen again once it is recorded."""
        return await self._once(role, Observation, happen, lambda at, it: Observed(position=at, observation=it))

    def note(self, message: str) -> None:
        """Tell the user something. It is said once, however many lineages note it."""
        self._ledger.note(Noted(message=message))

    def _member(self, model: ModelConfig) -> ModelConfig:
        """One of an ensemble, and the same one for all of an attempt."""
        if not model.ensemble:
            return model
        weights = model.members
        dice = random.Random(f"{self.config.seed}/{self._position.job}")
        (member,) = dice.choices(list(weights), list(weights.values()))
        return member

    def _next_step(self, role: str) -> Position:
        self._position = self._position.but(step=self._position.step + 1, role=role)
        return self._position

    async def _verdict(self, role: str, evaluate: Callable[[], Awaitable[Verdict]]) -> Verdict:
        return await self._once(role, Verdict, evaluate, lambda at, it: Evaluated(position=at, verdict=it))

    async def _once(
        self,
        role: str,
        kind: type[Outcome],
        happen: Callable[[], Awaitable[Outcome]],
        as_event: Callable[[Position, Outcome], Event],
    ) -> Outcome:
        """The recorded outcome of the next step, or else a new one, once all that led to it is in the journal."""
        position = self._next_step(role)
        if isinstance(recorded := self._recorded.get(position.key), kind):
            return recorded
        await self._ledger.commit()
        outcome = await happen()
        self._ledger.note(as_event(position, outcome))
        return outcome

    async def _reply(
        self, model: ModelConfig, messages: list[Message], specs: Sequence[ToolSpec], position: Position
    ) -> Reply:
        if isinstance(reply := self._recorded.get(position.key), Reply):
            return reply
        models, failures = model.with_fallbacks, 0
        while True:
            rounds, turn = divmod(failures, len(models))
            try:
                bound, has_fallback = input_bound(models[turn], messages, specs), turn < len(models) - 1
                claim = self._claim(models[turn], bound, 0 if turn else rounds, has_fallback)
                claim = replace(claim, is_for_scoring=position.role in ("judge", "repairer"))
                if not (permit := await self._ledger.claim(claim)).paused:
                    return await self._call(models[turn], messages, specs, position, permit)
                failures += 1
            except ProviderError as error:
                if len(models) == 1:
                    raise
                self.note(f"A model cannot be used, so its calls go to a fallback. {error}")
                del models[turn]
            except Unavailable as error:
                facts = {"message": str(error), "overloaded": error.overloaded, "retry_after": error.retry_after}
                self._ledger.note(CallFailed.model_validate({"position": position, **facts}))
                failures += 1
                if failures >= (model.retries + 1) * len(models):
                    raise

    async def _call(
        self, model: ModelConfig, messages: list[Message], specs: Sequence[ToolSpec], position: Position, permit: Permit
    ) -> Reply:
        seed = self._seed(position)
        reply = await self._client.complete(model, messages, max_tokens=permit.max_tokens, seed=seed, specs=specs)
        self._ledger.note(
            Prompted(position=position, messages=tuple(messages)), Replied(position=position, reply=reply)
        )
        return reply

    def _claim(self, model: ModelConfig, input_tokens: int, backoffs: int, has_fallback: bool) -> Claim:
        backoff = min(_LONGEST_BACKOFF, 2 ** min(backoffs, 10) / 4) if backoffs else 0
        return Claim(
            model=model.name,
            server=model.api_base,
            limits=model.limits,
            input_tokens=input_tokens,
            output_tokens=model.max_tokens or self._client.output_limit(model),
            limit_is_users=model.max_tokens is not None,
            price=self._client.price(model),
            has_fallback=has_fallback,
            delay=backoff * random.uniform(0.5, 1),
        )

    def _seed(self, position: Position) -> int | None:
        """One seed for all calls would make the lineages copies of each other."""
        if self.config.seed is None:
            return None
        digest = hashlib.sha256(f"{self.config.seed}/{position.key}".encode()).digest()
        return int.from_bytes(digest[:4]) >> 1
