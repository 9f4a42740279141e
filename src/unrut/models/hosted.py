"""One request to a hosted model through LiteLLM, and what comes back as a `Reply`."""

import asyncio
import json
import math
import uuid
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from unrut.core.config import ModelConfig
from unrut.core.records import Reply, Thinking, ToolCall, Usage
from unrut.core.text import well_formed
from unrut.models.errors import Unavailable, diagnose
from unrut.models.prices import Tokens, bill, tokens_in
from unrut.models.providers import Endpoint, listing_of, load_litellm
from unrut.models.request import Request, arguments_for, prefill_for

# Reasoning as Anthropic, OpenAI and OpenRouter sign it. Gemini's signatures travel in the ids of its tool calls.
_SIGNED_REASONING = ("thinking_blocks", "reasoning_items", "reasoning_details")
_ORDER_OF_ITEMS = "openai_responses_replay"
_NO_FINISH = "ended before a finish_reason"
# Their models reason, but they reject a turn that holds the reasoning.
_TAKE_NO_REASONING = ("groq", "cerebras")


class NotStreamed(Unavailable):
    """A server of another protocol has ignored the request to stream, and LiteLLM has thrown its whole reply away."""


@dataclass(frozen=True)
class _Received:
    response: Any
    """LiteLLM's `ModelResponse`."""
    counts: Sequence[Any]
    """The usage that the provider itself sent. LiteLLM fills in what is missing without saying so."""


async def ask_hosted(model: ModelConfig, request: Request, defaults: dict[str, Any]) -> Reply:
    """`defaults` are further arguments for LiteLLM, which the model's own `params` override."""
    endpoint, litellm = Endpoint.of(model), load_litellm()
    # Equal prompts need replies of their own, even if the host program has turned LiteLLM's cache on.
    fixed: dict[str, Any] = {"num_retries": 0, "caching": False, "stream": request.is_streamed}
    if request.is_streamed:
        fixed["timeout"], defaults = model.silence, {"stream_options": {"include_usage": True}, **defaults}
    try:
        response = await litellm.acompletion(**defaults | arguments_for(model, request) | endpoint.arguments | fixed)
    except Exception as error:  # noqa: BLE001 - LiteLLM's errors have no common base
        raise diagnose(error, endpoint) from None
    whole = await _sent_whole(response, endpoint) if request.is_streamed else response
    received = _Received(whole, [getattr(whole, "usage", None)]) if whole else await _receive(response, endpoint)
    return _reply(model, request, received, endpoint)


async def _sent_whole(stream: Any, endpoint: Endpoint) -> Any:
    """The reply of an OpenAI-style server that has ignored the request to stream, which LiteLLM would throw away."""
    source, litellm = stream.completion_stream, load_litellm()
    http = getattr(source, "response", None) or getattr(source, "http_response", None)
    if not (http and "application/json" in _content_type(stream)):
        return None
    try:
        if not (body := await http.aread()).lstrip().startswith(b"{"):
            return None
        return litellm.utils.convert_to_model_response_object(json.loads(body), litellm.ModelResponse())
    except Exception as error:  # noqa: BLE001 - LiteLLM's errors have no common base
        raise diagnose(error, endpoint, has_begun=True) from None


async def _receive(stream: Any, endpoint: Endpoint) -> _Received:
    failure, events = None, getattr(stream.completion_stream, "streaming_response", None)
    # What LiteLLM does after the last chunk only serves callbacks, and takes as long as all that came before.
    if is_unobserved := not _has_callbacks():
        stream._async_build_complete_streaming_response = partial(asyncio.sleep, 0)
    try:
        async with aclosing(stream):
            async for _ in stream:  # It keeps the chunks, with the provider's counts still in them.
                if stream.sent_stream_usage and is_unobserved:
                    break
    except Exception as error:  # noqa: BLE001 - LiteLLM's errors have no common base
        failure = error
    chunks = stream.chunks
    counts = [usage for chunk in chunks if (usage := getattr(chunk, "usage", None))]
    has_begun = any(_has_content(choice.delta) for chunk in chunks for choice in chunk.choices)
    is_whole = stream.received_finish_reason or stream.intermittent_finish_reason
    if not (is_whole or has_begun or counts) and "application/json" in _content_type(stream):
        raise NotStreamed(f"{endpoint.label} does not stream, so it is not asked to again.", may_be_billed=True)
    is_empty = counts and len(counts) == len(chunks) and not has_begun and _NO_FINISH in str(failure)
    if failure and not is_empty:
        raise diagnose(failure, endpoint, has_begun=has_begun) from None
    if not (is_whole or is_empty):
        raise Unavailable(f"{endpoint.label} broke off its reply.", may_be_billed=True)
    return _Received(await asyncio.to_thread(_assembled, stream, events), counts)


def _has_callbacks() -> bool:
    """Of a program that runs unrut in its own process, and logs its calls through LiteLLM."""
    litellm = load_litellm()
    return bool(litellm.callbacks or litellm.success_callback or litellm._async_success_callback)


def _assembled(stream: Any, events: Any) -> Any:
    """`events` are those of OpenAI's Responses API, whose refusals LiteLLM passes on as if they were answers."""
    _mend_tool_calls(stream.chunks)
    response = load_litellm().stream_chunk_builder(stream.chunks, logging_obj=stream.logging_obj)
    for message in (choice.message for choice in response.choices):
        message.reasoning_details = _reasoning_details(stream.chunks)
        if completed := getattr(events, "completed_response", None):
            items = completed.response.model_dump(warnings=False)["output"]
            message.refusal = "".join(part.get("refusal") or "" for it in items for part in it.get("content") or ())
    return response


def _content_type(stream: Any) -> str:
    return str(stream._hidden_params.get("additional_headers", {}).get("llm_provider-content-type"))


def _has_content(delta: Any) -> bool:
    return any(
        getattr(delta, name, None) for name in ("content", "reasoning_content", "tool_calls", *_SIGNED_REASONING)
    )


def _mend_tool_calls(chunks: Sequence[Any]) -> None:
    """LiteLLM fails on a piece that holds half a character, and drops a call that has no id, as Ollama's may."""
    pieces = [call for chunk in chunks for choice in chunk.choices for call in choice.delta.tool_calls or ()]
    named = {call.index for call in pieces if call.id}
    for call in pieces:
        if call.index not in named:
            call.id = f"call_{uuid.uuid4().hex}"
        function = getattr(call, "function", None)
        for part, field in ((call, "id"), (function, "name"), (function, "arguments")):
            if (value := getattr(part, field, None)) is not None:
                setattr(part, field, well_formed(str(value)))


def _reasoning_details(chunks: Sequence[Any]) -> list[dict[str, Any]]:
    """OpenRouter's blocks of reasoning, which LiteLLM leaves in the pieces that they came in."""
    blocks: list[dict[str, Any]] = []
    deltas = (choice.delta for chunk in chunks for choice in chunk.choices)
    for piece in (piece for delta in deltas for piece in getattr(delta, "reasoning_details", None) or ()):
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
        last = blocks[-1] if blocks else {}
        if field and all(last.get(key) == piece.get(key) for key in ("type", "index")) and not last.get("signature"):
            text = (last.get(field) or "") + (piece.get(field) or "")
            last |= {key: value for key, value in piece.items() if value} | {field: text}
        else:
            blocks.append(dict(piece))
    return blocks


def _reply(model: ModelConfig, request: Request, received: _Received, endpoint: Endpoint) -> Reply:
    choice = received.response.choices[0] if received.response.choices else None
    message, finish_reason = (choice.message, choice.finish_reason) if choice else (None, None)
    text, reasoning, refusal = (_text(message, it, endpoint) for it in ("content", "reasoning_content", "refusal"))
    calls = tuple(
        ToolCall(
            id=_text(call, "id", endpoint),
            name=_text(getattr(call, "function", None), "name", endpoint),
            arguments=_text(getattr(call, "function", None), "arguments", endpoint) or "{}",
        )
        for call in getattr(message, "tool_calls", None) or ()
    )
    prefill = prefill_for(model)
    read = "".join(it.content for it in request.messages) + prefill
    usage = _usage(model, received, read=read, written=reasoning + text + "".join(it.arguments for it in calls))
    if refusal or finish_reason == "content_filter":
        # It is paid for, so it is a reply and no error, but what got past a filter is only a part.
        why = f"{model.name} refused" + (f": {refusal}" if refusal else ", or its provider's filter did.")
        return Reply(model=model.name, text="", reasoning=reasoning, refusal=why, usage=usage)
    # Some providers repeat the prefill, and others only continue it.
    if text and not text.startswith(prefill):
        text = prefill + text
    return Reply(
        model=model.name,
        text=text,
        reasoning=reasoning,
        thinking=_thinking(model, message, usage, endpoint) if request.specs else None,
        tool_calls=calls,
        truncated=finish_reason == "length",
        usage=usage,
    )


def _thinking(model: ModelConfig, message: Any, usage: Usage, endpoint: Endpoint) -> Thinking | None:
    own = getattr(message, "provider_specific_fields", None) or {}
    fields = {name: value for name in _SIGNED_REASONING if (value := getattr(message, name, None) or own.get(name))}
    if replay := own.get(_ORDER_OF_ITEMS):
        fields["provider_specific_fields"] = {_ORDER_OF_ITEMS: replay}
    reasoning = _text(message, "reasoning_content", endpoint)
    if reasoning and not fields and listing_of(model).provider not in _TAKE_NO_REASONING:
        fields = {"reasoning_content": reasoning}
    written = endpoint.without_key(json.dumps(fields, default=dict))
    return Thinking(model=model.name, fields=written, tokens=usage.output_tokens) if fields else None


def _text(part: object, field: str, endpoint: Endpoint) -> str:
    """A field of the reply as the journal can hold it, whatever the provider has put there."""
    value = getattr(part, field, None)
    return "" if value is None else endpoint.without_key(well_formed(str(value)))


def _usage(model: ModelConfig, received: _Received, *, read: str, written: str) -> Usage:
    def counted(field: str) -> int:
        return max((getattr(counts, field, 0) or 0 for counts in received.counts), default=0)

    given = counted("prompt_tokens"), counted("completion_tokens")
    taken = tokens_in(read, given[0]), tokens_in(written, given[1])
    details = getattr(getattr(received.response, "usage", None), "prompt_tokens_details", None)
    cached = min(max(getattr(details, "cached_tokens", 0) or 0, 0), taken[0])
    stored = min(max(getattr(details, "cache_creation_tokens", 0) or 0, 0), taken[0] - cached)
    # LiteLLM's figure knows of price tiers, and of what the provider says that it charged. It may be zero for unknown.
    billed = received.response._hidden_params.get("response_cost") if taken == given else None
    if not (billed and 0 < billed < math.inf):
        is_free = any(getattr(it, "cost", None) == 0 and not getattr(it, "is_byok", False) for it in received.counts)
        billed = 0 if is_free and listing_of(model).reports_its_cost else None
    usage = bill(model, Tokens(*taken, cached, stored), billed)
    return usage.but(estimated=usage.estimated or taken != given)
