"""What an agent has done and seen in one attempt, in the forms that its model and its reviewers need."""

from dataclasses import dataclass, field

from unrut.core.records import Message, Thinking, ToolCall
from unrut.core.text import clip, count

_ROOM = 60_000
"""Characters of trajectory in a prompt, until a model says that they are too many."""
_LEAST_ROOM = 1_000
_OBSERVATION_LIMIT = 8_000
_OLD_OBSERVATION_LIMIT = 200
_TRANSCRIPT_LIMIT = 6_000
_MOST_REPEATS = 4
_REPEATING = "You have done just this before, with the same result. Do something else."
LAST_STEP = "The next step is your last."


@dataclass(frozen=True)
class Step:
    thought: str
    """The reply's text. In the plain-text protocol it includes the action."""
    calls: tuple[ToolCall, ...]
    observations: tuple[str, ...]
    """One for each call, or one that says why the reply held none."""
    native: bool = False
    """Whether the calls came as the provider's own. A model that has those may still write one as text."""
    thinking: Thinking | None = None

    @property
    def deed(self) -> tuple[object, ...]:
        return (*((call.name, call.arguments) for call in self.calls), *self.observations)

    def messages(self, limit: int, reminder: str) -> list[Message]:
        seen = [clip(observation, limit) for observation in self.observations]
        if self.native:
            said = Message(role="assistant", content=self.thought, tool_calls=self.calls)
            pairs = zip(self.calls, seen, strict=True)
            answers = [Message(role="tool", content=text, tool_call_id=call.id) for call, text in pairs]
        else:
            said = Message(role="assistant", content=self.thought or "(empty)")
            answers = [Message(role="user", content="Observation: " + "\n".join(seen))]
        *first, last = answers
        return [said.but(thinking=self.thinking), *first, _cached(last.but(content=last.content + reminder))]

    def in_words(self, limit: int) -> str:
        actions = [f"Action: {call.name} {call.arguments}" for call in self.calls if self.native]
        seen = (f"Observation: {observation}" for observation in self.observations)
        return "\n".join(clip(line, limit) for line in (self.thought, *actions, *seen) if line)


@dataclass
class Trajectory:
    steps: list[Step] = field(default_factory=list)
    room: int = _ROOM
    _reminders: list[str] = field(default_factory=list)
    """What follows each step's last observation."""
    _summary: str = ""
    _summarised: int = 0
    """The steps that it stands for."""

    @property
    def repeats(self) -> int:
        """How often the latest action has had this observation, since anything new last happened.

        So a circle of any length counts, and running the same failing test after each new edit does not.
        """
        deeds = [step.deed for step in self.steps]
        newest = max(map(deeds.index, deeds), default=0)
        return deeds[newest:].count(deeds[-1]) if deeds else 0

    @property
    def is_stuck(self) -> bool:
        return self.repeats >= _MOST_REPEATS

    def add(self, step: Step, *, is_next_the_last: bool) -> None:
        self.steps.append(step)
        reminders = [_REPEATING] * (self.repeats > 1) + [LAST_STEP] * is_next_the_last
        self._reminders.append("".join(f"\n\n{it}" for it in reminders))
        if len(self._summary) + _size(self._turns()) > self.room:
            self._summarise()

    def shrink(self) -> None:
        if self.steps:
            self.room = max(_LEAST_ROOM, min(self.room, len(self._summary) + _size(self._turns())) // 2)
            self._summarise()

    def after(self, start: list[Message]) -> list[Message]:
        """The conversation so far. Between summaries it only grows at its end.

        So a provider's cache holds all but the latest step, and reasoning that is bound to what came before it stays
        valid.
        """
        *system, task = start
        task = _cached(task)
        if self._summary:
            task = _cached(task.but(content=f"{task.content}\n\n{self._summary}"))
        return [*system, task, *self._turns()]

    def transcript(self) -> str:
        limit = max(_OLD_OBSERVATION_LIMIT, _TRANSCRIPT_LIMIT // (2 * len(self.steps) or 1))
        return clip("\n".join(step.in_words(limit) for step in self.steps), _TRANSCRIPT_LIMIT)

    @property
    def _limit(self) -> int:
        return min(_OBSERVATION_LIMIT, self.room // 3)

    def _summarise(self) -> None:
        """All steps as text, in half of `room`: the latest whole, earlier ones in short, the earliest left out."""
        kept: list[str] = []
        used = 0
        for step in reversed(self.steps):
            whole = step.in_words(self._limit)
            text = whole if not kept or used + len(whole) <= self.room // 4 else step.in_words(_OLD_OBSERVATION_LIMIT)
            used += len(text)
            if kept and used > self.room // 2:
                break
            kept.append(text)
        if missing := len(self.steps) - len(kept):
            kept.append(f"[{count(missing, 'earlier step')} left out]")
        told = "\n\n".join(reversed(kept))
        self._summary = f"# Your steps so far\n\n{told}\n\nGo on from here.{self._reminders[-1]}"
        self._summarised = len(self.steps)

    def _turns(self) -> list[Message]:
        recent = zip(self.steps[self._summarised :], self._reminders[self._summarised :], strict=True)
        return [message for step, reminder in recent for message in step.messages(self._limit, reminder)]


def _cached(message: Message) -> Message:
    return message.but(cache_points=(*message.cache_points, len(message.content)))


def _size(messages: list[Message]) -> int:
    return sum(len(it.content) + sum(len(call.arguments) for call in it.tool_calls) for it in messages)
