"""How a lineage reaches the world: each call is paid for first, each result recorded, and none is bought twice."""

import copy
import hashlib
import random
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

from unrut.cohort.calling import Call
from unrut.cohort.ledger import Denied, EvaluationClaim, Interrupted, Ledger, Permit
from unrut.cohort.resources import WorkerResources
from unrut.core.config import Config, ModelConfig, Role
from unrut.core.events import Evaluated, Noted, Observed
from unrut.core.records import Artifact, Message, Observation, Position, Reply, ToolSpec, Verdict
from unrut.core.state.run import Recorded
from unrut.core.suite import Problem, Tests
from unrut.evaluation.protocol import Cases
from unrut.models.errors import Refused
from unrut.models.parsing.replies import visible_text
from unrut.models.request import Request, Schema

_TRIES_WHEN_EMPTY = 3

Again = Callable[[Sequence[Verdict]], EvaluationClaim | None]
"""From an artifact's verdicts so far, the request for another, if it needs one."""


class AttemptContext:
    """The tools of one attempt. Run again over the same `recorded`, it takes the same steps and pays for none."""

    def __init__(
        self,
        resources: WorkerResources,
        config: Config,
        problem: Problem | None,
        ledger: Ledger,
        position: Position,
        recorded: Recorded,
        scoring: int,
    ) -> None:
        self.resources = resources
        self.config = config
        self.problem = problem
        """In a suite. It holds the answers, so none of it belongs in a prompt but its documents."""
        self.prompts = resources.prompts
        self.checks = resources.checks
        self._client = resources.client
        self._ledger = ledger
        self._position = position
        self._recorded = recorded
        self._scoring = scoring
        self._stride = 1
        self._chosen: tuple[object, int] | None = None

    def keep_to(self, model: ModelConfig, member: int) -> None:
        """Give this member the calls of every role that has the model's ensemble."""
        self._chosen = model.ensemble, member

    def beforehand(self) -> Self:
        """For a review. Its steps count down, so the attempt's own keep their positions however the review goes."""
        context = copy.copy(self)
        context._position, context._stride = self._position.but(step=0), -1
        return context

    def calls_tools_natively(self, model: ModelConfig) -> bool:
        protocol = self.config.actor.protocol
        models = self._member(model).with_fallbacks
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
        schema: Schema | None = None,
        tries: int = _TRIES_WHEN_EMPTY,
        continues: bool = False,
    ) -> Reply:
        """One step with a model, by default the role's. An empty reply is paid for like any other, and tried again.

        A step that `continues` earlier ones is made even if its lineage has ended since.
        """
        model, step = self._member(model or self.config.model_for(role)), self._next_step(role)
        for retry in range(tries):
            position = step.but(retry=retry)
            call = Call(
                self._client,
                self._ledger,
                self.resources.outages,
                model,
                position,
                Request(messages, specs, schema, seed=self._seed(position)),
                completes_paid_work=continues or role in ("judge", "repairer"),
                is_optional=role == "referee",
            )
            reply = known if isinstance(known := self._recorded.get(position.key), Reply) else await call.reply()
            if reply.refusal:
                raise Refused(reply.refusal)
            if reply.truncated or reply.tool_calls or visible_text(reply):
                break
        return reply

    async def evaluate(self, artifact: Artifact, own_tests: str | None = None) -> Verdict:
        (verdict,) = await self.evaluate_repeatedly(artifact, lambda _: None, own_tests)
        return verdict

    async def evaluate_repeatedly(self, artifact: Artifact, again: Again, own_tests: str | None) -> list[Verdict]:
        assert self.resources.evaluator
        cases = Cases.of(self.problem).but(own=Tests(name="own_tests.py", source=own_tests) if own_tests else None)
        return await self._verdicts("evaluator", partial(self.resources.evaluator.evaluate, artifact, cases), again)

    async def evaluate_held_out(self, artifacts: Sequence[tuple[Artifact, Again]]) -> list[list[Verdict]]:
        """Of as many as the budget and an interrupt allow."""
        assert self.resources.open_holdout
        verdicts = []
        async with self.resources.open_holdout() as holdout:
            with suppress(Denied, Interrupted):
                for artifact, again in artifacts:
                    verdicts.append(await self._verdicts("holdout", partial(holdout.evaluate, artifact), again))
        return verdicts

    async def apply_rule(self, artifact: Artifact) -> str | None:
        """What the user's own check, if there is one, finds wrong."""
        if not self.resources.rule:
            return None
        position = self._next_step("rule").but(scoring=self._scoring)
        if not isinstance(verdict := self._recorded.get(position.key), Verdict):
            await self._ledger.commit()
            verdict = await self.resources.rule.evaluate(artifact)
            self._ledger.note(Evaluated(position=position, verdict=verdict))
        return None if verdict.status == "ok" else verdict.feedback

    async def observe(self, role: str, happen: Callable[[], Awaitable[Observation]]) -> Observation:
        """One step in the world. It does not happen again once it is recorded."""
        position = self._next_step(role)
        if not isinstance(observation := self._recorded.get(position.key), Observation):
            await self._ledger.commit()
            observation = await happen()
            self._ledger.note(Observed(position=position, observation=observation))
        return observation

    def note(self, message: str) -> None:
        """Tell the user something. It is said once, however many lineages note it."""
        self._ledger.note(Noted(message=message))

    def _member(self, model: ModelConfig) -> ModelConfig:
        """One of an ensemble, and the same one for all of an attempt."""
        if not model.ensemble:
            return model
        weights = model.members
        if self._chosen and self._chosen[0] == model.ensemble and self._chosen[1] < len(weights):
            return list(weights)[self._chosen[1]]
        dice = random.Random(f"{self.config.seed}/{self._position.job}")
        (member,) = dice.choices(list(weights), list(weights.values()))
        return member

    def _next_step(self, role: str) -> Position:
        self._position = self._position.but(step=self._position.step + self._stride, role=role)
        return self._position

    async def _verdicts(self, role: str, evaluate: Callable[[], Awaitable[Verdict]], again: Again) -> list[Verdict]:
        """They are one step however many they are, so the steps after it keep their positions."""
        step, verdicts = self._next_step(role).but(scoring=self._scoring), list[Verdict]()
        while isinstance(recorded := self._recorded.get(step.but(retry=len(verdicts)).key), Verdict):
            verdicts.append(recorded)
        while claim := again(verdicts) if verdicts else EvaluationClaim():
            try:
                permit = await self._ledger.claim(replace(claim, role=role))
            except Denied:
                if not verdicts:
                    raise
                break
            verdict = self._billed(await evaluate(), permit)
            self._ledger.note(Evaluated(position=step.but(retry=len(verdicts)), verdict=verdict))
            verdicts.append(verdict)
        return verdicts

    def _billed(self, verdict: Verdict, permit: Permit) -> Verdict:
        for complaint in verdict.complaints:
            self.note(complaint)
        usage, keys = verdict.usage, self.config.evaluator.granted_keys
        if verdict.status in ("timeout", "crashed"):
            usage = permit.unreported
        elif keys and verdict.score is not None and not (usage or permit.unreported):
            self.note(
                f'The evaluator has {", ".join(keys)}, but returns no "usage". Whatever it spends is missing from '
                "the run's cost, and no budget limits it."
            )
        elif usage and usage.tokens and not usage.usd and self.config.budget.usd:
            self.note('The evaluator\'s "usage" has tokens but no usd, so budget.usd does not limit what it spends.')
        return verdict.but(usage=usage, complaints=())

    def _seed(self, position: Position) -> int | None:
        """One seed for all calls would make the lineages copies of each other."""
        if self.config.seed is None:
            return None
        digest = hashlib.sha256(f"{self.config.seed}/{position.key}".encode()).digest()
        return int.from_bytes(digest[:4]) >> 1
