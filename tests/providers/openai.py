"""OpenAI's chat completions, with a model that reasons. Like the real server, it has the Responses API too."""

from dataclasses import replace

from tests.providers import openai_rules as rules
from tests.providers.base import Answer, Provider, require
from tests.providers.billing import Block, Charge
from tests.providers.chat import Chat
from tests.providers.openai_responses import OpenAIResponses
from tests.providers.script import Json, Request


class OpenAI(Chat):
    name = f"openai/{rules.MODEL}"
    path = "/chat/completions"
    prices = rules.PRICES
    errors = rules.ERRORS
    reasoning_field = None
    cache_mark = "prompt_cache_breakpoint"

    def __init__(self) -> None:
        super().__init__()
        self._responses = OpenAIResponses()
        self.account, self.cache = self._responses.account, self._responses.cache

    def at(self, path: str) -> Provider | None:
        return super().at(path) or self._responses.at(path)

    def check(self, request: Request) -> None:
        from openai.types.chat.completion_create_params import CompletionCreateParamsBase

        super().check(request)
        self.check_tool_messages(request)
        body, effort = request.body, request.body.get("reasoning_effort")
        rules.check_parameters(body, CompletionCreateParamsBase.__annotations__, effort)
        # The openai package, types/chat/completion_create_params.py
        require(
            "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'.",
        )
        require("stop" not in body, "Unsupported parameter: 'stop' is not supported with this model.")
        # https://github.com/onyx-dot-app/onyx/issues/15008, and LiteLLM, responses/bridge_check.py
        require(
            not body.get("tools") or effort == "none",
            f"Function tools with reasoning_effort are not supported for {rules.MODEL} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )
        given = body.get("response_format") or {}
        rules.check_format(request, given.get("type"), given.get("json_schema", {}))
        for tool in body.get("tools", ()):
            rules.check_schema(tool["function"], "parameters")

    def blocks(self, request: Request) -> list[Block]:
        *first, last = super().blocks(request)
        return [*first, replace(last, breakpoint=last.breakpoint or rules.implies_breakpoint(request.body))]

    def choice(self, request: Request, answer: Answer) -> Json:
        if answer.finish_reason != "refusal":
            return super().choice(request, answer)
        # The openai package, types/chat/chat_completion_message.py
        message = {"role": "assistant", "content": None, "refusal": answer.text or "I can't help with that."}
        return {"index": 0, "message": message, "finish_reason": "stop"}

    def usage(self, charge: Charge) -> Json:
        return {
            **super().usage(charge),
            "prompt_tokens_details": rules.cache_details(charge),
            "completion_tokens_details": {"reasoning_tokens": charge.reasoning},
        }

    def error(self, status: int, message: str) -> Json:
        return rules.error(message, "invalid_request_error" if status < 500 else "server_error")
