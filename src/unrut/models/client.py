"""One try at one model call, through LiteLLM. Retries are the caller's, since each must pass the budget."""

import asyncio
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unrut.core.config import ModelConfig, Price
from unrut.core.records import Message, Reply, ToolCall, ToolSpec, Usage
from unrut.core.text import well_formed
from unrut.models.catalog import look_up
from unrut.models.custom_provider import complete_locally
from unrut.models.endpoint import Endpoint
from unrut.models.errors import Unavailable
from unrut.models.failures import diagnose
from unrut.models.library import load_litellm
from unrut.models.local_protocol import Generate, LocalRequest

_OUTPUT_LIMIT = 16_384
_BYTES_PER_TOKEN = 4
# What a chat template may add: marks around each message, and a system prompt of its own.
_TOKENS_PER_MESSAGE = 16
_TOKENS_PER_CALL = 256
_TOKENS_FOR_TOOLS = 1_024
# Gemini takes no more than a signed 32-bit seed.
_SEEDS = 2**31


def input_bound(model: ModelConfig, messages: Sequence[Message], specs: Sequence[ToolSpec] = ()) -> int:
    """The most input tokens that a call can be billed for. No token is shorter than a byte."""
    texts = [*(message.content for message in messages), model.prefill or ""]
    texts += [call.model_dump_json() for message in messages for call in message.tool_calls]
    texts += [spec.model_dump_json() for spec in specs]
    overhead = _TOKENS_PER_CALL + _TOKENS_FOR_TOOLS * bool(specs)
    return overhead + sum(_bytes(text) + _TOKENS_PER_MESSAGE for text in texts)


class Client:
    """Calls any model. `local` holds the local ones, by their Hugging Face id or folder."""

    def __init__(self, local: Mapping[str, Generate]) -> None:
        self._local = local
        self._litellm = load_litellm()

    def check(self, model: ModelConfig) -> None:
        """Raise `ConfigError` if there is no telling where to send this model's calls."""
        if model.local is None:
            look_up(model.name)

    def price(self, model: ModelConfig) -> Price | None:
        """The most that tokens can cost, or None if that is not known."""
        if model.price is not None:
            return model.price
        return Price(input=0, output=0) if model.local is not None else look_up(model.name).highest_price

    def output_limit(self, model: ModelConfig) -> int:
        """The limit to send when the budget needs one and the user has set none."""
        own = None if model.local is not None else look_up(model.name).max_output
        return min(own or _OUTPUT_LIMIT, _OUTPUT_LIMIT)

    def has_tools(self, model: ModelConfig) -> bool:
        return model.local is None and look_up(model.name).calls_tools

    async def complete(
        self,
        model: ModelConfig,
        messages: Sequence[Message],
        *,
        max_tokens: int | None,
        seed: int | None,
        specs: Sequence[ToolSpec] = (),
    ) -> Reply:
        """Make exactly one try. A failure is one of `unrut.models.errors`, or whatever a local model raised."""
        try:
            # LiteLLM's own timeout is per read, so a reply that trickles would outlast it.
            async with asyncio.timeout(model.timeout):
                if model.local is not None:
                    return await self._ask_local(model, self._local[model.local], messages, max_tokens, seed)
                return await self._ask_hosted(model, messages, specs, max_tokens, seed)
        except TimeoutError:
            label = model.name if model.local is not None else Endpoint.of(model).label
            raise Unavailable(f"{label} gave no whole reply within its timeout of {model.timeout:g} s.") from None

    async def _ask_local(
        self,
        model: ModelConfig,
        generate: Generate,
        messages: Sequence[Message],
        max_tokens: int | None,
        seed: int | None,
    ) -> Reply:
        prefill = model.prefill or ""
        request = LocalRequest(tuple(messages), prefill, max_tokens, model.temperature, model.stop, seed)
        reply = await complete_locally(model.name, generate, request)
        usd = _cost(self.price(model), reply.input_tokens, reply.output_tokens)
        return Reply(
            model=model.name,
            text=prefill + reply.text if reply.text else "",
            truncated=reply.truncated,
            usage=Usage(calls=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, usd=usd),
        )

    async def _ask_hosted(
        self,
        model: ModelConfig,
        messages: Sequence[Message],
        specs: Sequence[ToolSpec],
        max_tokens: int | None,
        seed: int | None,
    ) -> Reply:
        endpoint = Endpoint.of(model)
        prefill = _hosted_prefill(model)
        turns = [_turn(message) for message in messages]
        tools = {"tools": [{"type": "function", "function": spec.model_dump()} for spec in specs]} if specs else {}
        if prefill:
            turns.append({"role": "assistant", "content": prefill, "prefix": True})
        try:
            response = await self._litellm.acompletion(
                model=look_up(model.name).route,
                messages=turns,
                api_base=model.api_base,
                api_key=endpoint.key,
                timeout=model.timeout,
                max_retries=0,
                num_retries=0,
                # Equal prompts need replies of their own, even if the host program has turned LiteLLM's cache on.
                caching=False,
                **tools,
                **_sampling(model, max_tokens, seed),
            )
        except Exception as error:  # noqa: BLE001 - LiteLLM's errors have no common base
            raise diagnose(error, endpoint) from None

        text, reasoning, finish_reason = _first_choice(response)
        calls = tuple(_tool_calls(response, endpoint))
        written = reasoning + text + "".join(call.arguments for call in calls)
        usage = self._usage(model, response, read="".join(it.content for it in messages) + prefill, written=written)
        if finish_reason == "content_filter":
            # It is paid for, so it is a reply and no error, but what got past the filter is only a part.
            text = ""
        # Some providers repeat the prefill, and others only continue it.
        if text and not text.startswith(prefill):
            text = prefill + text
        return Reply(
            model=model.name,
            text=endpoint.without_key(text),
            reasoning=endpoint.without_key(reasoning),
            tool_calls=calls,
            truncated=finish_reason == "length",
            usage=usage,
        )

    def _usage(self, model: ModelConfig, response: Any, *, read: str, written: str) -> Usage:
        # LiteLLM reports a missing count as zero.
        counts = getattr(response, "usage", None)
        counted = (getattr(counts, "prompt_tokens", 0) or 0, getattr(counts, "completion_tokens", 0) or 0)
        tokens = (counted[0] or _estimate(read), counted[1] or _estimate(written))
        estimated = tokens != counted
        # LiteLLM's figure knows of cache discounts and price tiers, but it too may be zero for unknown.
        billed = None if model.price is not None or estimated else response._hidden_params.get("response_cost")
        usd = billed or _cost(self.price(model), *tokens)
        return Usage(calls=1, input_tokens=tokens[0], output_tokens=tokens[1], usd=usd, estimated=estimated)


def _turn(message: Message) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_call_id:
        turn["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        turn["content"] = message.content or None
        turn["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _as_json(call.arguments)}}
            for call in message.tool_calls
        ]
    return turn


def _as_json(arguments: str) -> str:
    """Some providers reject a history in which the model's own arguments were malformed."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"


def _tool_calls(response: Any, endpoint: Endpoint) -> Iterator[ToolCall]:
    for call in (response.choices and response.choices[0].message.tool_calls) or ():
        arguments = endpoint.without_key(call.function.arguments or "{}")
        yield ToolCall(id=call.id, name=call.function.name or "", arguments=arguments)


def _hosted_prefill(model: ModelConfig) -> str:
    # Anthropic takes no prefill that ends in white space, and none at all before a reply that starts by thinking.
    allowed = look_up(model.name).allows_prefill and model.reasoning_effort in (None, "none")
    return (model.prefill or "").rstrip() if allowed else ""


def _sampling(model: ModelConfig, max_tokens: int | None, seed: int | None) -> dict[str, Any]:
    listing = look_up(model.name)
    parameters: dict[str, Any] = {
        "max_tokens": max_tokens,
        "temperature": model.temperature,
        "reasoning_effort": model.reasoning_effort,
        "stop": list(model.stop) or None,
        "seed": seed % _SEEDS if seed is not None and "seed" in listing.parameters else None,
    }
    if model.reasoning_effort and model.api_base and "reasoning_effort" not in listing.parameters:
        # LiteLLM cannot know which models on the user's own server reason.
        parameters["allowed_openai_params"] = ["reasoning_effort"]
    return {name: value for name, value in parameters.items() if value is not None}


def _first_choice(response: Any) -> tuple[str, str, str | None]:
    """Its text, its reasoning, and why it ended."""
    if not response.choices:
        return "", "", None
    choice = response.choices[0]
    return choice.message.content or "", getattr(choice.message, "reasoning_content", None) or "", choice.finish_reason


def _cost(price: Price | None, input_tokens: int, output_tokens: int) -> float | None:
    return None if price is None else (input_tokens * price.input + output_tokens * price.output) / 1e6


def _estimate(text: str) -> int:
    return math.ceil(_bytes(text) / _BYTES_PER_TOKEN)


def _bytes(text: str) -> int:
    return len(well_formed(text).encode())
