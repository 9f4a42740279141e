"""What a script is given and what it returns, whichever provider the server stands in for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """One call as it arrived. Header names match in any letter case."""

    index: int
    body: Json
    headers: Mapping[str, str]
    path: str = ""

    @property
    def messages(self) -> list[Json]:
        """In the provider's own form."""
        given = next(self.body[key] for key in ("messages", "contents", "input") if key in self.body)
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @property
    def text(self) -> str:
        """The instructions, the messages and the tools' results."""
        apart = ("system", "instructions", "system_instruction", "systemInstruction")
        return "\n".join(map(text_of, [*filter(None, map(self.body.get, apart)), *self.messages]))


@dataclass(frozen=True)
class Response:
    """Anything but a plain reply."""

    content: str | None = None
    """The reply, or the error's message if `status` is not 200."""
    reasoning: str | None = None
    tool_calls: Sequence[tuple[str, str | Mapping[str, Any]]] = ()
    """Each tool's name and arguments: a text as it is, a mapping as JSON."""
    finish_reason: str = "stop"
    """In OpenAI's words. `content_filter` is a reply that a filter cut, and `refusal` a prompt that gets no answer."""
    usage: bool = True
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | Mapping[str, Any] | None = None
    """Sent in place of the usual body. A whole reply is streamed if the request asks; all else goes as it is."""
    delay: float = 0
    drop: bool = False
    """Close the connection without an answer."""
    trickle: bool = False
    """Send a space now and then, for ever. In a stream, send keep-alives."""
    pause: float = 0
    """Seconds before each chunk of a stream, whose texts then come in eight pieces."""
    midway: Literal["stall", "drop", "end", "error"] | None = None
    """After half of a stream: fall silent, drop the connection, end cleanly with no finish reason, or send an error."""


def text_of(content: Any) -> str:
    """The text in a message, a part or a list of parts, of any provider."""
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        keys = ("text", "content", "parts", "output", "function_response", "functionResponse", "response")
        return next((text_of(content[key]) for key in keys if key in content), "")
    return content if isinstance(content, str) else ""
