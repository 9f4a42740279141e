"""DeepSeek's chat completions. Its model thinks unless it is told not to."""

from tests.providers.base import require
from tests.providers.billing import Block, Cache, Charge, Prices, in_steps
from tests.providers.chat import Chat
from tests.providers.script import Json, Request, Response


class DeepSeek(Chat):
    name = "deepseek/deepseek-flash"
    path = "/chat/completions"
    root = ""
    prices = Prices(0.3, 1.2, cache_read=0.02, cache_write=1)
    """At peak hours. At other times they are half."""
    # https://platform.deepseek.com/api-docs/quick_start/error_codes
    errors = {
        "bad_key": Response("Authentication Fails, Your api key: ****-key is invalid", status=401),
        "no_credit": Response("Insufficient Balance", status=402),
        "rate_limit": Response("Rate Limit Reached", status=429),
        "busy": Response("Server Overloaded", status=503),
        "too_long": Response(
            "This model's maximum context length is 1048576 tokens. However, you requested 1200000 tokens "
            "(1191808 in the messages, 8192 in the completion). Please reduce their length.",
            status=400,
        ),
        "flagged": Response("Content Exists Risk", status=400),
    }

    def __init__(self) -> None:
        super().__init__()
        self.cache = Cache(least=64)

    def check(self, request: Request) -> None:
        super().check(request)
        self.check_tool_messages(request)
        body = request.body
        # https://api-docs.deepseek.com/guides/json_mode
        kind = (body.get("response_format") or {}).get("type", "text")
        require(kind in ("text", "json_object"), "This response_format type is unavailable now")
        require(kind == "text" or "json" in request.text.lower(), "Prompt must contain the word 'json' in some form.")
        # https://api-docs.deepseek.com/guides/thinking_mode, and https://github.com/anomalyco/opencode/issues/24722
        thinks = (body.get("thinking") or {}).get("type") != "disabled"
        for message in request.messages:
            for call in message.get("tool_calls") or ():
                given = message.get("reasoning_content")
                lacks = "The `reasoning_content` in the thinking mode must be passed back to the API."
                require(given is not None or not thinks, lacks)
                self.note_reasoning(request, call["id"], given == self._reasoned.get(call["id"]))

    def blocks(self, request: Request) -> list[Block]:
        return in_steps(super().blocks(request), 64)

    def streams_usage(self, request: Request) -> bool:
        return True

    def usage(self, charge: Charge) -> Json:
        return {
            **super().usage(charge),
            "prompt_cache_hit_tokens": charge.cache_read,
            "prompt_cache_miss_tokens": charge.input - charge.cache_read,
            "prompt_tokens_details": {"cached_tokens": charge.cache_read},
            "completion_tokens_details": {"reasoning_tokens": charge.reasoning},
        }

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": kind}}
