"""What an agent has done and seen in one attempt, in the forms that its model and its reviewers need."""

from dataclasses import dataclass, field

from unrut.core.records import Message, ToolCall
from unrut.core.text import clip, count

_ROOM = 60_000
"""Characters of trajectory in a prompt, until a model says that they are too many."""
_OBSERVATION_LIMIT = 8_000
_OLD_OBSERVATION_LIMIT = 200
_TRANSCRIPT_LIMIT = 6_000
_WINDOW = 8
_MOST_REPEATS = 4


@dataclass(frozen=True)
class Step:
    thought: str
    """The reply's text. In the plain-text protocol it includes the action."""
    calls: tuple[ToolCall, ...]
    observations: tuple[str, ...]
    """One for each call, or one that says why the reply held none."""

    @property
    def deed(self) -> tuple[object, ...]:
        return (*((call.name, call.arguments) for call in self.calls), *self.observations)


@dataclass
class Trajectory:
    native: bool
    steps: list[Step] = field(default_factory=list)
    room: int = _ROOM

    @property
    def repeats(self) -> int:
        """How often the latest action has had the same observation lately, itself included."""
        recent = [step.deed for step in self.steps[-_WINDOW:]]
        return recent.count(recent[-1]) if recent else 0

    @property
    def is_stuck(self) -> bool:
        return self.repeats >= _MOST_REPEATS

    def shrink(self) -> None:
        self.room = min(self.room, _size(self.messages())) // 2

    def messages(self) -> list[Message]:
        """Within `room`: the latest steps whole, those before them in short, and the earliest left out."""
        kept: list[list[Message]] = []
        used = 0
        for step in reversed(self.steps):
            whole = self._messages(step, min(_OBSERVATION_LIMIT, self.room // 3))
            fits_whole = not kept or used + _size(whole) <= self.room * 2 // 3
            messages = whole if fits_whole else self._messages(step, _OLD_OBSERVATION_LIMIT)
            used += _size(messages)
            if kept and used > self.room:
                break
            kept.append(messages)
        flat = [message for messages in reversed(kept) for message in messages]
        if missing := len(self.steps) - len(kept):
            flat[0] = flat[0].but(content=f"[{count(missing, 'earlier step')} left out]\n{flat[0].content}")
        return flat

    def transcript(self) -> str:
        limit = max(_OLD_OBSERVATION_LIMIT, _TRANSCRIPT_LIMIT // (2 * len(self.steps) or 1))
        lines = []
        for step in self.steps:
            actions = [f"Action: {call.name} {call.arguments}" for call in step.calls if self.native]
            seen = (f"Observation: {observation}" for observation in step.observations)
            lines += [clip(line, limit) for line in (step.thought, *actions, *seen) if line]
        return clip("\n".join(lines), _TRANSCRIPT_LIMIT)

    def _messages(self, step: Step, limit: int) -> list[Message]:
        thought = clip(step.thought, max(limit, 2 * _OLD_OBSERVATION_LIMIT))
        seen = [clip(observation, limit) for observation in step.observations]
        if self.native and step.calls:
            answers = zip(step.calls, seen, strict=True)
            return [
                Message(role="assistant", content=thought, tool_calls=step.calls),
                *(Message(role="tool", content=text, tool_call_id=call.id) for call, text in answers),
            ]
        return [
            Message(role="assistant", content=thought or "(empty)"),
            Message(role="user", content="Observation: " + "\n".join(seen)),
        ]


def _size(messages: list[Message]) -> int:
    return sum(len(it.content) + sum(len(call.arguments) for call in it.tool_calls) for it in messages)
