"""What a local model is asked and what it answers. It imports no torch, so both ends of a Ray call can use it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from unrut.core.records import Message


@dataclass(frozen=True)
class LocalRequest:
    """One chat turn. The reply continues `prefill`, and a temperature of 0 is greedy."""

    messages: tuple[Message, ...]
    prefill: str
    max_tokens: int | None
    temperature: float | None
    stop: tuple[str, ...]
    seed: int | None


@dataclass(frozen=True)
class LocalReply:
    """`text` holds neither the prefill nor the stop text. It is `truncated` if it ran out of tokens."""

    text: str
    input_tokens: int
    output_tokens: int
    truncated: bool


Generate = Callable[[LocalRequest], Awaitable[LocalReply]]
