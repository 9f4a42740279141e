"""What is sent to a hosted model, in LiteLLM's terms: the turns, where they are cached, and the settings."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from unrut.core.config import ModelConfig
from unrut.core.records import Message, ToolSpec
from unrut.models.providers import Listing, listing_of

Schema = Mapping[str, Any]

# Gemini takes no more than a signed 32-bit seed.
_SEEDS = 2**31
_MOST_CACHE_POINTS = 4


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    specs: Sequence[ToolSpec] = ()
    schema: Schema | None = None
    """The JSON that is asked for, so that a provider which can will hold the reply to it."""
    max_tokens: int | None = None
    seed: int | None = None
    is_streamed: bool = True
    needs_responses: bool = False
    """OpenAI's Responses API. LiteLLM knows when it is needed only at OpenAI's own address."""


GREETING = (Message(role="user", content="Reply with the word: ready"),)
"""No model refuses it. So if it fails, the fault is not in a prompt."""


def object_of(**fields: Schema | str) -> Schema:
    """A JSON Schema as strict as every provider wants it. A text names a type."""
    properties = {name: {"type": it} if isinstance(it, str) else it for name, it in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}


def arguments_for(model: ModelConfig, request: Request) -> dict[str, Any]:
    listing = listing_of(model)
    turns = [it for message in request.messages for it in _turns(message, model, listing)]
    if prefill := prefill_for(model):
        turns.append(({"role": "assistant", "content": prefill, "prefix": True}, False))
    arguments: dict[str, Any] = {
        "model": f"openai/responses/{listing.route.removeprefix('openai/')}"
        if request.needs_responses
        else listing.route,
        "messages": [turn for turn, _ in turns],
        "tools": [{"type": "function", "function": spec.model_dump()} for spec in request.specs] or None,
        "max_tokens": request.max_tokens,
        "temperature": model.temperature,
        "reasoning_effort": model.reasoning_effort,
        "stop": list(model.stop) or None,
        "seed": request.seed % _SEEDS if request.seed is not None and "seed" in listing.parameters else None,
        **_caching(listing, [index for index, (_, is_cached) in enumerate(turns) if is_cached]),
    }
    if request.schema and not prefill and listing.has_json_mode:
        arguments["response_format"] = {"type": "json_object"}
    elif request.schema and not prefill:
        form = {"name": "reply", "schema": request.schema, "strict": True}
        arguments["response_format"] = {"type": "json_schema", "json_schema": deepcopy(form)}  # LiteLLM edits it.
    if model.reasoning_effort and model.api_base and "reasoning_effort" not in listing.parameters:
        # LiteLLM cannot know which models on the user's own server reason.
        arguments["allowed_openai_params"] = ["reasoning_effort"]
    return {name: value for name, value in arguments.items() if value is not None}


def prefill_for(model: ModelConfig) -> str:
    # Anthropic takes no prefill that ends in white space, and none at all before a reply that starts by thinking.
    allowed = listing_of(model).entry.get("supports_assistant_prefill") and model.reasoning_effort in (None, "none")
    return (model.prefill or "").rstrip() if allowed else ""


def _caching(listing: Listing, indices: Sequence[int]) -> dict[str, Any]:
    """LiteLLM puts each provider's own mark on these turns."""
    if not listing.caches_on_request:
        return {}
    points = [{"location": "message", "index": index} for index in indices[-_MOST_CACHE_POINTS:]]
    # Left to itself, OpenAI writes every whole prompt to its cache at a surcharge, and never finds one there again.
    options = None if listing.is_claude else {"mode": "explicit"}
    return {"cache_control_injection_points": points or None, "prompt_cache_options": options}


def _turns(message: Message, model: ModelConfig, listing: Listing) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each with whether the cache is to end there. It can end only with a turn, so a message may become several."""
    text = message.content
    points = message.cache_points if listing.caches_on_request else ()
    cuts = [0, *(point for point in points if text[point:].strip())]
    for start, end in pairwise(cuts):
        yield {"role": message.role, "content": text[start:end]}, True
    turn: dict[str, Any] = {"role": message.role, "content": text[cuts[-1] :]}
    if message.tool_call_id:
        turn["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        turn["content"] = text or None
        turn["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _as_json(call.arguments)}}
            for call in message.tool_calls
        ]
    if message.thinking and message.thinking.model == model.name:  # A fallback could not read it.
        turn |= json.loads(message.thinking.fields)
    yield turn, len(points) >= len(cuts)


def _as_json(arguments: str) -> str:
    """Some providers reject a history in which the model's own arguments were malformed."""
    try:
        return arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
