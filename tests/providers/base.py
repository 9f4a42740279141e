"""What all stand-ins share: a script's response becomes an answer and a charge, which each puts in its own format."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tests.providers.billing import CHARACTERS_PER_TOKEN, Account, Block, Cache, Charge, Prices, tokens
from tests.providers.script import Json, Request, Response


class Rejected(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def require(condition: object, message: str, status: int = 400) -> None:
    if not condition:
        raise Rejected(message, status)


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Answer:
    text: str | None
    reasoning: str
    calls: list[Call]
    finish_reason: str
    charge: Charge


@dataclass(frozen=True)
class Stream:
    opening: list[str]
    content: list[str]
    closing: list[str]
    error: str
    keep_alive: str
    content_type: str = "text/event-stream"


class Provider(ABC):
    """One that is not `strict` only speaks the format: it rejects nothing, and counts only the messages' text."""

    name: str
    """The model, as unrut is given it."""
    path: str
    """How the path of a call ends."""
    root = "/v1"
    """The path in `api_base`."""
    prices = Prices()
    cache: Cache | None = None
    errors: dict[str, Response] = {}
    """Its real errors, for a script to return: bad_key, no_model, no_credit, rate_limit, busy, too_long, flagged."""

    def __init__(self, *, strict: bool = True) -> None:
        self.strict = strict
        self.account = Account()
        self._reasoned: dict[str, str] = {}

    def at(self, path: str) -> "Provider | None":
        """Who answers calls to this path."""
        return self if path.endswith(self.path) else None

    def describe(self, path: str) -> Json | None:
        """The answer at a path that tells of the model."""
        return None

    def is_streamed(self, request: Request) -> bool:
        return bool(request.body.get("stream"))

    @abstractmethod
    def check(self, request: Request) -> None:
        """Raise `Rejected` if the request breaks a rule."""

    @abstractmethod
    def blocks(self, request: Request) -> list[Block]:
        """The prompt as it is counted and cached."""

    @abstractmethod
    def output_limit(self, body: Json) -> int | None: ...

    @abstractmethod
    def whole(self, request: Request, answer: Answer, usage: bool) -> Json: ...

    @abstractmethod
    def stream(self, request: Request, whole: Json, pieces: int) -> Stream | None:
        """A whole reply in chunks, with each text in so many pieces. None if it is no reply of this provider."""

    @abstractmethod
    def error(self, status: int, message: str) -> Json: ...

    def rejection(self, request: Request) -> Response | None:
        try:
            if self.strict:
                self.check(request)
        except Rejected as rejected:
            self.account.rejections.append(str(rejected))
            return Response(str(rejected), status=rejected.status)
        return None

    def payload(self, request: Request, response: Response) -> Any:
        if response.body is not None:
            return response.body
        if response.status != 200:
            return self.error(response.status, response.content or f"Scripted status {response.status}")
        answer = self._answer(request, response)
        self.account.charges.append(answer.charge)
        if self.strict and answer.reasoning:
            self._reasoned.update((call.id, answer.reasoning) for call in answer.calls)
        return self.whole(request, answer, response.usage)

    def note_reasoning(self, request: Request, call_id: str, came_back: object) -> None:
        if call_id in self._reasoned and not came_back:
            self.account.lost_reasoning.append((request.index, call_id))

    def _answer(self, request: Request, response: Response) -> Answer:
        calls = [
            Call(f"call_{request.index}_{number}", name, given if isinstance(given, str) else json.dumps(given))
            for number, (name, given) in enumerate(response.tool_calls)
        ]
        text, reasoning, finish_reason = response.content, response.reasoning or "", response.finish_reason
        arguments = "".join(call.arguments for call in calls) if self.strict else ""
        written, limit = tokens(reasoning + (text or "") + arguments), self.output_limit(request.body)
        if limit and written > limit:
            room = limit * CHARACTERS_PER_TOKEN
            reasoning = reasoning[:room]
            text = text and text[: room - len(reasoning)]
            written, finish_reason = limit, "length"
        if calls and finish_reason == "stop":
            finish_reason = "tool_calls"

        read, cached = tokens(request.text), (0, 0)
        if self.strict:
            blocks = self.blocks(request)
            read = sum(each.tokens for each in blocks)
            cached = self.cache.use(blocks, response.delay) if self.cache else cached
        charge = Charge(self.prices, read, *cached, output=written, reasoning=tokens(reasoning))
        return Answer(text, reasoning, calls, finish_reason, charge)


def split(text: Any, pieces: int) -> list[Any]:
    if not isinstance(text, str):
        return [] if text is None else [text]
    size = math.ceil(len(text) / pieces) or 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def data(payload: Any) -> str:
    return f"data: {json.dumps(payload)}\n\n"


def event(kind: str, /, **fields: Any) -> str:
    return f"event: {kind}\n{data({'type': kind, **fields})}"


def subschemas(schema: Any) -> Iterator[Json]:
    """A JSON schema and all the schemas in it."""
    if not isinstance(schema, dict):
        return
    yield schema
    named = [it for key in ("properties", "$defs", "definitions") for it in schema.get(key, {}).values()]
    listed = [it for key in ("anyOf", "oneOf", "allOf", "prefixItems") for it in schema.get(key, ())]
    for inner in (*named, *listed, schema.get("items")):
        yield from subschemas(inner)
