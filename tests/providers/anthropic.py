"""Anthropic's Messages API.

`error-codes.md`, `model-migration.md`, `prompt-caching.md` and `tool-use-concepts.md` are in
https://github.com/anthropics/skills, under skills/claude-api/shared.
"""

import itertools
import json
from dataclasses import dataclass, replace

from tests.providers.base import Answer, Provider, Stream, event, require, split, subschemas
from tests.providers.billing import Block, Cache, Prices, block, digest
from tests.providers.script import Json, Request, Response, text_of


@dataclass(frozen=True)
class _Model:
    prices: Prices
    least_cached: int
    most_output: int
    is_current: bool
    """It thinks adaptively, binds its thinking to what came before, and takes no sampling settings or prefill."""


_MODELS = {
    "claude-haiku-5-5": _Model(Prices(0.1, 0.5), 512, 128_000, is_current=True),
    "claude-sonnet-5-5": _Model(Prices(2, 10, cache_read=0.05), 512, 128_000, is_current=True),
    "claude-haiku-4-5": _Model(Prices(1, 5), 4_096, 64_000, is_current=False),
}
_PARAMETERS = {
    *("model", "messages", "max_tokens", "system", "tools", "tool_choice", "stream", "stop_sequences", "metadata"),
    *("temperature", "top_p", "top_k", "thinking", "output_config", "output_format", "cache_control", "service_tier"),
}
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(Provider):
    path = "/messages"
    root = ""
    errors = {
        "bad_key": Response("invalid x-api-key", status=401),
        "no_model": Response("model: claude-haiku-5-5", status=404),
        "no_credit": Response("Your credit balance is too low to access the Anthropic API.", status=400),
        "rate_limit": Response("This request would exceed your rate limit.", status=429, headers={"Retry-After": "7"}),
        "busy": Response("Overloaded", status=529),
        "too_long": Response("prompt is too long: 1000451 tokens > 1000000 maximum", status=400),
        "flagged": Response("Output blocked by content filtering policy", status=400),
    }

    def __init__(self, model: str = "claude-haiku-5-5", *, strict: bool = True) -> None:
        super().__init__(strict=strict)
        self.name, self._model = f"anthropic/{model}", _MODELS[model]
        # prompt-caching.md
        self.prices, self.cache = self._model.prices, Cache(self._model.least_cached, lookback=20)

    def check(self, request: Request) -> None:
        body = request.body
        for key in body.keys() - _PARAMETERS:
            require(False, f"{key}: Extra inputs are not permitted")
        # error-codes.md
        require("max_tokens" in body, "max_tokens: Field required")
        require(body["max_tokens"] <= self._model.most_output, f"max_tokens: more than {self._model.most_output}")
        self._check_settings(body)
        _check_messages(request.messages)
        self._check_thinking_blocks(request)
        _check_schema(_schema(body))
        # prompt-caching.md
        marks = sum("cache_control" in part for _, part in _parts(body)) + ("cache_control" in body)
        require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
        # LiteLLM, llms/anthropic/common_utils.py
        for _, part in _parts(body):
            require(part.get("type") != "text" or part["text"].strip(), "text content blocks must be non-empty")

    def _check_settings(self, body: Json) -> None:
        thinking, prefilled = body.get("thinking") or {}, body["messages"][-1]["role"] == "assistant"
        forced = (body.get("tool_choice") or {}).get("type") in ("any", "tool")
        # tool-use-concepts.md
        require(not (prefilled and _schema(body)), "A prefill is not supported with an output format.")
        # error-codes.md and model-migration.md
        if self._model.is_current:
            require(body.get("temperature", 1) == 1, "`temperature` is deprecated for this model.")
            require(not body.keys() & {"top_p", "top_k"}, "`top_p` and `top_k` are deprecated for this model.")
            require(thinking.get("type") != "enabled", '"thinking.type.enabled" is not supported for this model.')
            require(not prefilled, "This model does not support assistant message prefill.")
            return
        require(thinking.get("type") != "adaptive", "adaptive thinking is not supported on this model")
        require(not body.keys() >= {"temperature", "top_p"}, "`temperature` and `top_p` cannot both be specified.")
        if thinking.get("type") == "enabled":
            budget = thinking["budget_tokens"]
            require(budget >= 1_024, "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
            require(body["max_tokens"] > budget, "`max_tokens` must be greater than `thinking.budget_tokens`.")
            # LiteLLM, llms/anthropic/messages/native/transformation.py
            require(body.get("temperature", 1) == 1, "`temperature` may only be set to 1 when thinking is enabled.")
            # https://platform.claude.com/docs/en/build-with-claude/thinking/reference/tool-use
            require(not forced, "Thinking may not be enabled when tool_choice forces tool use.")
            require(not prefilled, "When `thinking` is enabled, a final `assistant` message cannot be a prefill.")

    def _check_thinking_blocks(self, request: Request) -> None:
        """Thinking may be left out from the start on, with no error. What is sent must be as it was made."""
        # https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks
        body = request.body
        drops = ((body.get("thinking") or {}).get("block_binding") or {}).get("prefix_mismatch_behavior")
        is_bound = True
        for place, message in enumerate(request.messages):
            parts, has_thinking = _listed(message["content"]), False
            for number, part in enumerate(parts):
                if part["type"] == "thinking":
                    invalid = f"messages.{place}.content.{number}: Invalid `signature` in `thinking` block."
                    own, prefix, previous = _signature(part["thinking"], {**body, "messages": body["messages"][:place]})
                    given = part.get("signature", "").split(".")
                    require(len(given) == 3 and given[0] == own and number == 0, invalid)
                    if self._model.is_current:
                        is_bound = is_bound and given[1] == prefix and previous in (given[2], "")
                        bound = f"{invalid} The block is bound to a different conversation."
                        require(is_bound or drops == "drop_block", bound)
                    has_thinking = is_bound
                elif part["type"] == "tool_use":
                    self.note_reasoning(request, part["id"], has_thinking)

    def blocks(self, request: Request) -> list[Block]:
        *first, last = (block(role, _plain(it), "cache_control" in it) for role, it in _parts(request.body))
        return [*first, replace(last, breakpoint=last.breakpoint or "cache_control" in request.body)]

    def output_limit(self, body: Json) -> int | None:
        return body.get("max_tokens")

    def whole(self, request: Request, answer: Answer, usage: bool) -> Json:
        content: list[Json] = []
        if answer.reasoning:
            # model-migration.md: by default, current models send a signature with no text.
            display = (request.body.get("thinking") or {}).get("display")
            text = "" if self.strict and self._model.is_current and display != "summarized" else answer.reasoning
            content.append(
                {"type": "thinking", "thinking": text, "signature": ".".join(_signature(text, request.body))}
            )
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call in answer.calls:
            content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)})
        counts = {
            "input_tokens": answer.charge.uncached,
            "cache_creation_input_tokens": answer.charge.cache_write,
            "cache_read_input_tokens": answer.charge.cache_read,
            "output_tokens": answer.charge.output,
        }
        return {
            "id": f"msg_{request.index}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": _STOP_REASONS.get(answer.finish_reason, "refusal"),
            "stop_sequence": None,
            "usage": counts if usage else dict.fromkeys(counts, 0),
        }

    def stream(self, request: Request, whole: Json, pieces: int) -> Stream | None:
        if "content" not in whole:
            return None
        usage = whole.get("usage", {})
        start = {**whole, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
        content = []
        for index, part in enumerate(whole["content"]):
            kind = part["type"]
            if kind == "tool_use":
                empty = {**part, "input": {}}
                texts = split(json.dumps(part["input"]) if part["input"] else "", pieces)
                deltas = [{"type": "input_json_delta", "partial_json": text} for text in ["", *texts]]
            else:
                empty = {"type": kind, kind: ""}
                deltas = [{"type": f"{kind}_delta", kind: text} for text in split(part[kind], pieces)]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": part["signature"]})
            content.append(event("content_block_start", index=index, content_block=empty))
            content += [event("content_block_delta", index=index, delta=delta) for delta in deltas]
            content.append(event("content_block_stop", index=index))
        ending = {"stop_reason": whole.get("stop_reason"), "stop_sequence": None}
        closing = [event("message_delta", delta=ending, usage=usage), event("message_stop")]
        error = event("error", error=self.error(529, "Overloaded")["error"])
        return Stream([event("message_start", message=start), event("ping")], content, closing, error, event("ping"))

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}


def _listed(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _parts(body: Json) -> list[tuple[str, Json]]:
    """With their roles, in the order in which the model reads them."""
    turns = [("tool", body.get("tools", [])), ("system", body.get("system", []))]
    turns += [(message["role"], message["content"]) for message in body["messages"]]
    return [(role, part) for role, content in turns for part in _listed(content)]


def _plain(part: Json) -> str | Json:
    """Without what makes no difference to the model."""
    if part.get("type") == "text":
        return part["text"]
    plain = {key: value for key, value in part.items() if key != "cache_control"}
    return {**plain, "content": text_of(part)} if part.get("type") == "tool_result" else plain


def _signature(thinking: str, before: Json) -> tuple[str, str, str]:
    """It holds the text, all that came before but for the thinking, and the latest thinking that came before."""
    parts = _parts(before)
    prefix = [(role, _plain(part)) for role, part in parts if part.get("type") != "thinking"]
    earlier = [part["signature"].split(".")[1] for _, part in parts if "." in part.get("signature", "")]
    return digest(thinking), digest(prefix), earlier[-1] if earlier else ""


def _check_messages(messages: list[Json]) -> None:
    # error-codes.md
    require(messages and messages[0]["role"] == "user", 'messages: the first message must use the "user" role')
    # LiteLLM, litellm_core_utils/prompt_templates/factory.py
    last = text_of(messages[-1]) if messages[-1]["role"] == "assistant" else ""
    require(last == last.rstrip(), "messages: final assistant content cannot end with trailing whitespace")
    require(all(message["content"] for message in messages), "messages: all messages must have non-empty content")
    # LiteLLM, llms/anthropic/messages/native/transformation.py
    for said, answer in itertools.pairwise([[], *(_listed(message["content"]) for message in messages), []]):
        uses = {part["id"] for part in said if part["type"] == "tool_use"}
        results = [part["tool_use_id"] for part in answer if part["type"] == "tool_result"]
        require(uses >= set(results), "unexpected `tool_use_id` found in `tool_result` blocks")
        require(
            uses == {part.get("tool_use_id") for part in answer[: len(uses)]},
            "`tool_use` ids were found without `tool_result` blocks immediately after",
        )


def _schema(body: Json) -> Json | None:
    return ((body.get("output_config") or {}).get("format") or body.get("output_format") or {}).get("schema")


def _check_schema(whole: Json | None) -> None:
    # tool-use-concepts.md
    bounds = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
    for schema in subschemas(whole):
        unsupported = schema.keys() & {*bounds, "maxItems", "uniqueItems", "oneOf"}
        require(not unsupported, f"output_config.format.schema: {sorted(unsupported)} is not supported")
        require(schema.get("minItems", 0) <= 1, "output_config.format.schema: 'minItems' may only be 0 or 1")
        closed = schema.get("type") != "object" or schema.get("additionalProperties") is False
        require(closed, "output_config.format.schema: 'additionalProperties' must be explicitly set to false")
