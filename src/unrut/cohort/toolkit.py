"""How a lineage reaches the world: each call is paid for first, each result recorded, and none is bought twice."""

import hashlib
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from unrut.cohort.equipment import Equipment
from unrut.core.config import Config, Intent, ModelConfig, Price, Role
from unrut.core.events import CallFailed, Evaluated, Event, Noted, Observed, Prompted, Replied
from unrut.core.problem import Problem, Tests
from unrut.core.records import Artifact, Message, Observation, Position, Reply, ToolSpec, Verdict
from unrut.core.state import Recorded
from unrut.evaluation.cases import Cases
from unrut.models.client import input_bound
from unrut.models.errors import Unavailable
from unrut.models.replies import visible_text

_TRIES_WHEN_EMPTY = 3
_LONGEST_BACKOFF = 30.0


@dataclass(frozen=True)
class Claim:
    """A request to make one model call after `delay` seconds, with the most that it can cost."""

    model: str
    input_tokens: int
    output_tokens: int
    limit_is_users: bool
    price: Price | None
    delay: float = 0


@dataclass(frozen=True)
class Permit:
    """Leave to make the call, with the output limit to send."""

    max_tokens: int | None


class Denied(Exception):
    """No further call will be paid for: the budget is spent, the run is stopping, or the lineage has ended."""


class Ledger(Protocol):
    """The way to the driver, which alone writes the journal and spends the budget."""

    def note(self, *events: Event) -> None:
        """Hold events for the next `commit` or `claim`, or for the end of the work."""

    async def commit(self) -> None:
        """Return once all that was noted is in the journal."""

    async def claim(self, claim: Claim) -> Permit:
        """Commit, then wait for leave to call. Raises `Denied`."""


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
        protocol, model = self.config.actor.protocol, self.config.model_for("actor", intent)
        return not model.local and (protocol == "native" or (protocol == "auto" and self._client.has_tools(model)))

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
        model, step = model or self.config.model_for(role), self._next_step(role)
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
        position = self._next_step(role)
        if isinstance(observation := self._recorded.get(position.key), Observation):
            return observation
        await self._ledger.commit()
        observation = await happen()
        self._ledger.note(Observed(position=position, observation=observation))
        return observation

    def note(self, message: str) -> None:
        """Tell the user something. It is said once, however many lineages note it."""
        self._ledger.note(Noted(message=message))

    def _next_step(self, role: str) -> Position:
        self._position = self._position.but(step=self._position.step + 1, role=role)
        return self._position

    async def _verdict(self, role: str, evaluate: Callable[[], Awaitable[Verdict]]) -> Verdict:
        position = self._next_step(role)
        if isinstance(verdict := self._recorded.get(position.key), Verdict):
            return verdict
        await self._ledger.commit()
        verdict = await evaluate()
        self._ledger.note(Evaluated(position=position, verdict=verdict))
        return verdict

    async def _reply(
        self, model: ModelConfig, messages: list[Message], specs: Sequence[ToolSpec], position: Position
    ) -> Reply:
        if isinstance(reply := self._recorded.get(position.key), Reply):
            return reply
        failures = 0
        while True:
            permit = await self._ledger.claim(self._claim(model, input_bound(model, messages, specs), failures))
            try:
                reply = await self._client.complete(
                    model, messages, max_tokens=permit.max_tokens, seed=self._seed(position), specs=specs
                )
            except Unavailable as error:
                self._ledger.note(
                    CallFailed(
                        position=position,
                        message=str(error),
                        overloaded=error.overloaded,
                        retry_after=error.retry_after,
                    )
                )
                failures += 1
                if failures > model.retries:
                    raise
            else:
                self._ledger.note(
                    Prompted(position=position, messages=tuple(messages)), Replied(position=position, reply=reply)
                )
                return reply

    def _claim(self, model: ModelConfig, input_tokens: int, failures: int) -> Claim:
        backoff = min(_LONGEST_BACKOFF, 2 ** min(failures, 10) / 4) if failures else 0
        return Claim(
            model=model.name,
            input_tokens=input_tokens,
            output_tokens=model.max_tokens or self._client.output_limit(model),
            limit_is_users=model.max_tokens is not None,
            price=self._client.price(model),
            delay=backoff * random.uniform(0.5, 1),
        )

    def _seed(self, position: Position) -> int | None:
        """One seed for all calls would make the lineages copies of each other."""
        if self.config.seed is None:
            return None
        digest = hashlib.sha256(f"{self.config.seed}/{position.key}".encode()).digest()
        return int.from_bytes(digest[:4]) >> 1
