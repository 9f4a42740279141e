"""ReAct (Yao et al., arXiv 2210.03629): think, act, read the observation, and act again."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from unrut.cohort.actors.trajectory import LAST_STEP, Step, Trajectory
from unrut.cohort.brief import Brief, Draft
from unrut.cohort.context import AttemptContext
from unrut.core.records import Message, Reply, ToolCall, ToolSpec, Verdict
from unrut.models.errors import ContextOverflow, Refused
from unrut.models.parsing.actions import Turn
from unrut.models.parsing.replies import visible_text

_MOST_COMPACTIONS = 3
_MOST_CALLS_IN_A_STEP = 8
_CUT_OFF = "Your reply was cut off at the token limit (max_tokens), so nothing was done. Be briefer."


class World(Protocol):
    """What an agent acts on: tools and a workspace, or an environment."""

    @property
    def specs(self) -> Sequence[ToolSpec]: ...

    @property
    def is_over(self) -> bool: ...

    async def opening(self) -> str | None:
        """What the agent sees before it acts."""

    def read(self, text: str) -> Turn:
        """A reply in the plain-text protocol."""

    async def perform(self, call: ToolCall) -> str: ...

    def conclude(self, answer: str) -> str | None:
        """Take a reply that holds no action as the final answer, or say why it is none."""

    def draft(self, ending: str | None) -> Draft:
        """What the attempt comes to. `ending` says why it was stopped, if it was."""


async def react(brief: Brief, world: World, context: AttemptContext) -> Draft:
    limit = context.config.actor.steps
    thinker = _Thinker(brief, await world.opening(), world.specs, context)
    trajectory, ending = thinker.trajectory, None
    try:
        while not world.is_over and not ending:
            step = await _step(await thinker.think(), world)
            trajectory.add(step, is_next_the_last=len(trajectory.steps) + 2 == limit)
            if trajectory.is_stuck:
                ending = "It was stopped for repeating one action with the same result."
            elif len(trajectory.steps) >= limit:
                ending = f"It reached the limit of {limit} steps."
    except (ContextOverflow, Refused) as error:
        if not trajectory.steps:
            status = "refused" if isinstance(error, Refused) else "context_overflow"
            return Draft(verdict=Verdict.model_validate({"status": status, "feedback": str(error)}))
        ending = f"It could not go on: {error}"
    return world.draft(None if world.is_over else ending).but(trajectory=trajectory.transcript())


class _Thinker:
    """Asks the model for each step, and shortens the conversation whenever it is too long for that."""

    def __init__(self, brief: Brief, opening: str | None, specs: Sequence[ToolSpec], context: AttemptContext) -> None:
        self.trajectory = Trajectory()
        self._context = context
        self._model = brief.model or context.config.model_for("actor")
        native = context.calls_tools_natively(self._model)
        self._specs = specs if native else ()
        self._render = partial(context.prompts.messages, "react", tools=specs, native=native, opening=opening)
        self._shorter = brief.ever_shorter()
        self._start = self._start_from(brief)

    async def think(self) -> Reply:
        compactions = 0
        while True:
            messages, continues = self.trajectory.after(self._start), bool(self.trajectory.steps)
            try:
                return await self._context.ask("actor", messages, self._model, specs=self._specs, continues=continues)
            except ContextOverflow:
                if (compactions := compactions + 1) > _MOST_COMPACTIONS:
                    raise
                self.trajectory.shrink()
                if brief := next(self._shorter, None):
                    self._start = self._start_from(brief)

    def _start_from(self, brief: Brief) -> list[Message]:
        *system, task = self._render(brief)
        is_the_last = self._context.config.actor.steps == 1
        return [*system, task.but(content=f"{task.content}\n\n{LAST_STEP}") if is_the_last else task]


async def _step(reply: Reply, world: World) -> Step:
    text = visible_text(reply)
    if reply.truncated:
        return Step(text, (), (_CUT_OFF,))
    turn = Turn(text, reply.tool_calls[:_MOST_CALLS_IN_A_STEP]) if reply.tool_calls else world.read(text)
    if turn.answer is not None:
        objection = world.conclude(turn.answer)
        return Step(turn.said, (), (objection,) if objection else (), thinking=reply.thinking)
    observations = [await world.perform(call) if not world.is_over else "It is over." for call in turn.calls]
    return Step(turn.said, turn.calls, tuple(observations), bool(reply.tool_calls), reply.thinking)
