"""OpenRouter, in front of a Claude model that LiteLLM's table has no price for.

The paths are in https://github.com/OpenRouterTeam/docs.
"""

from dataclasses import replace

from tests.providers.base import Answer, require, split
from tests.providers.billing import Block, Cache, Charge, Prices, digest
from tests.providers.chat import Chat
from tests.providers.script import Json, Request, Response

_MODEL = "anthropic/claude-sonnet-5.5"
_DETAIL = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}


def _error(status: int, message: str, **metadata: object) -> Json:
    # api_reference/errors-and-debugging.mdx
    return {"error": {"code": status, "message": message, **({"metadata": metadata} if metadata else {})}}


class OpenRouter(Chat):
    name = f"openrouter/{_MODEL}"
    path = "/chat/completions"
    root = "/api/v1"
    prices = Prices(2, 10, cache_read=0.05)
    reasoning_field = "reasoning"
    # api_reference/streaming.mdx
    keep_alive = ": OPENROUTER PROCESSING\n\n"
    errors = {
        "bad_key": Response("User not found.", status=401),
        "no_model": Response(f"No endpoints found for {_MODEL}.", status=404),
        "no_credit": Response("This request requires more credits, or fewer max_tokens.", status=402),
        "rate_limit": Response("Rate limit exceeded", status=429, headers={"Retry-After": "7"}),
        "busy": Response("No available model provider meets your routing requirements", status=503),
        "too_long": Response(
            status=400,
            body=_error(
                400, "This endpoint's maximum context length is 1000000.", error_type="context_length_exceeded"
            ),
        ),
        "flagged": Response(
            status=403,
            body=_error(
                403,
                f'{_MODEL} requires moderation on Anthropic. Your input was flagged for "violence"',
                reasons=["violence"],
                flagged_input="kill the child process",
                provider_name="Anthropic",
                model_slug=_MODEL,
            ),
        ),
    }

    def __init__(self) -> None:
        super().__init__()
        # guides/best-practices/prompt-caching.mdx: Claude's cache needs its marks here too.
        self.cache = Cache(least=512, lookback=20)

    def describe(self, path: str) -> Json | None:
        pricing = {"prompt": f"{self.prices.input / 1e6:f}", "completion": f"{self.prices.output / 1e6:f}"}
        model = {"id": _MODEL, "context_length": 1_000_000, "pricing": pricing}
        return {"data": [model]} if path.endswith("/models") else None

    def check(self, request: Request) -> None:
        self.check_tool_messages(request)
        marks = sum(block.breakpoint for block in self.blocks(request))
        require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
        # guides/best-practices/reasoning-tokens.mdx
        for message in request.messages:
            if details := message.get("reasoning_details"):
                text, signature = ("".join(it.get(key) or "" for it in details) for key in ("text", "signature"))
                require(signature == digest(text), "Invalid `signature` in `thinking` block")
            for call in message.get("tool_calls") or ():
                self.note_reasoning(request, call["id"], details)

    def blocks(self, request: Request) -> list[Block]:
        *first, last = super().blocks(request)
        return [*first, replace(last, breakpoint=last.breakpoint or "cache_control" in request.body)]

    def message(self, request: Request, answer: Answer) -> Json:
        details = [{**_DETAIL, "text": answer.reasoning, "signature": digest(answer.reasoning)}]
        return super().message(request, answer) | ({"reasoning_details": details} if answer.reasoning else {})

    def choice(self, request: Request, answer: Answer) -> Json:
        return {**super().choice(request, answer), "native_finish_reason": answer.finish_reason}

    def deltas(self, message: Json, pieces: int) -> list[Json]:
        rest = super().deltas({key: it for key, it in message.items() if not key.startswith("reasoning")}, pieces)
        if "reasoning" not in message:
            return rest
        texts = split(message["reasoning"], pieces)
        thoughts = [{"reasoning": text, "reasoning_details": [{**_DETAIL, "text": text}]} for text in texts]
        return [*thoughts, {"reasoning_details": [{**_DETAIL, "signature": digest(message["reasoning"])}]}, *rest]

    def streams_usage(self, request: Request) -> bool:
        # cookbook/administration/usage-accounting.mdx
        return True

    def usage(self, charge: Charge) -> Json:
        return {
            **super().usage(charge),
            "cost": charge.usd,
            "prompt_tokens_details": {"cached_tokens": charge.cache_read, "cache_write_tokens": charge.cache_write},
            "completion_tokens_details": {"reasoning_tokens": charge.reasoning},
        }

    def midway_error(self, head: Json, whole: Json) -> Json:
        failed = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        error = _error(502, "Provider disconnected", error_type="provider_unavailable")
        if any(choice.get("finish_reason") == "content_filter" for choice in whole["choices"]):
            error = _error(400, "The output was flagged by a content filter", error_type="content_policy_violation")
        return {**head, **error, "choices": [failed]}

    def error(self, status: int, message: str) -> Json:
        return _error(status, message)
