"""What a model's server takes: by LiteLLM's table at first, then by what it has shown."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from unrut.core.config import ModelConfig
from unrut.core.records import Reply
from unrut.models.errors import ContextOverflow, Rejected
from unrut.models.prices import input_bound
from unrut.models.providers import listing_of, load_litellm
from unrut.models.request import Request

_OUTPUT_LIMIT = 16_384
_LIMIT_WITH_REASONING = 32_768
_HIGHEST_LIMIT = 131_072
SHORTEST_USEFUL_REPLY = 256
_BYTES_PER_DENSE_TOKEN = 3
_ABOUT_THE_LIMIT = re.compile(r"max_(completion_|output_|new_)?tokens|in the (completion|output)|output tokens", re.I)
_TOO_HIGH = re.compile(r"too (large|long|high)|exceed|maximum|at most|range|less than|<=", re.I)
_ABOUT_STREAMING = re.compile(r"\bstream(ing|_options)?\b", re.I)
_CONTEXT = re.compile(r"(?:maximum context length (?:is|of) |max_model_len=|context limit: \d+ \+ \d+ > )(\d{1,9})")

_OLLAMA_LEAST_CONTEXT = 16_384
_OLLAMA_ROOM_TO_REPLY = 8_192


@dataclass
class Capacity:
    """Of one model on one server. A worker that starts anew finds it out again."""

    model: ModelConfig
    _mends: dict[str, Any] = field(default_factory=dict)
    _longest: int = 0
    _context: int | None = None
    _highest_taken: int | None = None
    _is_limit_too_high: bool = False
    """The latest complaint was about the limit alone, and not about its sum with one prompt."""
    _ollama_context: int = _OLLAMA_LEAST_CONTEXT

    @property
    def output_limit(self) -> int:
        """The limit to send when the budget needs one and the user has set none. It grows with the model's replies."""
        entry = {} if self.model.local else listing_of(self.model).entry
        reasons = self.model.reasoning_effort != "none" and (
            self.model.reasoning_effort or entry.get("supports_reasoning")
        )
        wanted = max(_LIMIT_WITH_REASONING if reasons else _OUTPUT_LIMIT, 2 * self._longest)
        return min(wanted, entry.get("max_output_tokens") or _HIGHEST_LIMIT, _HIGHEST_LIMIT)

    @cached_property
    def lowest_limit(self) -> int:
        """An older Claude has a fixed allowance for its thinking, and rejects an output limit that is not above it."""
        model = self.model
        thinking = model.params.get("thinking")
        if not thinking and model.reasoning_effort and not model.local and listing_of(model).is_claude:
            litellm = load_litellm()
            name, provider, _, _ = litellm.get_llm_provider(listing_of(model).route)
            effort = {"reasoning_effort": model.reasoning_effort, "drop_params": True}
            with suppress(litellm.BadRequestError):  # The call itself will say what is wrong.
                thinking = litellm.get_optional_params(name, custom_llm_provider=provider, **effort).get("thinking")
        allowance = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
        return SHORTEST_USEFUL_REPLY + (allowance if isinstance(allowance, int) else 0)

    def fitted(self, request: Request) -> Request:
        """The request in a form that the server is expected to take."""
        listing = listing_of(self.model)
        form: dict[str, Any] = {
            "max_tokens": self._limit_for(request),
            "schema": request.schema if listing.keeps_to_a_schema or listing.has_json_mode else None,
            "is_streamed": self.model.params.get("stream", listing.entry.get("supports_native_streaming", True)),
        }
        return replace(request, **form | self._mends)

    def mended(self, request: Request, error: ContextOverflow | Rejected) -> Request | None:
        """Another form to try, if it may be only the form that the server has rejected."""
        said = str(error)
        if request.max_tokens and _ABOUT_THE_LIMIT.search(said) and _TOO_HIGH.search(said):
            if context := _CONTEXT.search(said):
                self._context = int(context[1])
            limit = self._limit_for(request) or 0
            limit = limit if limit < request.max_tokens else limit // 2
            self._is_limit_too_high = not (self._context or isinstance(error, ContextOverflow))
            return replace(request, max_tokens=limit) if limit >= SHORTEST_USEFUL_REPLY else None
        if isinstance(error, ContextOverflow):
            return None
        if "/v1/responses" in said and listing_of(self.model).provider == "openai" and not request.needs_responses:
            return replace(request, needs_responses=True)
        if request.is_streamed and _ABOUT_STREAMING.search(said):
            return replace(request, is_streamed=False)
        return replace(request, schema=None) if request.schema else None

    def took(self, mended: Request, rejected: Request) -> None:
        """Keep to the form that was answered."""
        for name in ("schema", "is_streamed", "needs_responses"):
            if getattr(mended, name) != getattr(rejected, name):
                self._mends[name] = getattr(mended, name)
        if mended.max_tokens != rejected.max_tokens and self._is_limit_too_high:
            self._highest_taken = mended.max_tokens

    def defaults(self, request: Request) -> dict[str, Any]:
        """Ollama cuts a prompt to its context in silence. A new size reloads the model, so it only ever doubles."""
        if listing_of(self.model).provider != "ollama_chat":
            return {}
        needed = self._likely_input(request) + min(request.max_tokens or _OLLAMA_ROOM_TO_REPLY, _OLLAMA_ROOM_TO_REPLY)
        while self._ollama_context < needed:
            self._ollama_context *= 2
        return {"num_ctx": self._ollama_context}

    def learn_from(self, reply: Reply) -> None:
        # A reply that ran into the limit with its answer begun is more likely to be going round in circles.
        if not (reply.truncated and reply.text):
            self._longest = max(self._longest, reply.usage.output_tokens)

    def _limit_for(self, request: Request) -> int | None:
        if request.max_tokens is None:
            return None
        # The guess at the input is high. Where it leaves little room, the server's rejections find out how much.
        room = max(self._context - self._likely_input(request), self._context // 4) if self._context else None
        return min(filter(None, (request.max_tokens, self._highest_taken, room)))

    def _likely_input(self, request: Request) -> int:
        return input_bound(self.model, request) // _BYTES_PER_DENSE_TOKEN
