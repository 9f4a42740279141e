"""What LiteLLM knows of a hosted model without asking anyone."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from unrut.core.config import Price
from unrut.core.errors import ConfigError
from unrut.models.library import load_litellm

# The rates that a plain text call can be billed at. Some rise with the length of the prompt, and some providers write
# to their prompt cache unasked, at a surcharge.
_INPUT_RATE = re.compile(r"(input_cost_per_token|cache_creation_input_token_cost)(_above_\d+k_tokens)?")
_OUTPUT_RATE = re.compile(r"output_cost_per_(reasoning_)?token(_above_\d+k_tokens)?")


@dataclass(frozen=True)
class Listing:
    route: str
    """The name to give to LiteLLM."""
    provider: str
    api_base: str | None
    parameters: frozenset[str]
    highest_price: Price | None
    max_output: int | None
    allows_prefill: bool
    calls_tools: bool


@functools.cache
def look_up(name: str) -> Listing:
    litellm = load_litellm()
    # On the route for Ollama's completions LiteLLM flattens the chat, and never reports that a reply was cut off.
    route = re.sub(r"^ollama/", "ollama_chat/", name)
    try:
        model, provider, _, api_base = litellm.get_llm_provider(route)
    except litellm.BadRequestError:
        raise ConfigError(
            f'The model name "{name}" does not say who serves it. Put the provider in front, as in "openai/gpt-5-mini" '
            f'or "ollama_chat/llama3.2". For an OpenAI-style server, write "openai/{name}" and set api_base. '
            f'To run a Hugging Face model here, write "local/{name}".'
        ) from None
    entry = _entry(litellm.model_cost, provider, model)
    return Listing(
        route=route,
        provider=provider,
        api_base=api_base,
        parameters=frozenset(litellm.get_supported_openai_params(model, provider) or ()),
        highest_price=_highest_price(entry),
        max_output=entry.get("max_output_tokens"),
        allows_prefill=bool(entry.get("supports_assistant_prefill")),
        calls_tools=bool(entry.get("supports_function_calling")),
    )


def _entry(table: Mapping[str, Mapping[str, Any]], provider: str, model: str) -> Mapping[str, Any]:
    # Not `get_model_info`: for some providers it goes to the network, and it reports a missing price as zero.
    if entry := table.get(f"{provider}/{model}"):
        return entry
    entry = table.get(model, {})
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}


def _highest_price(entry: Mapping[str, Any]) -> Price | None:
    rates = [item for tier in (entry, *entry.get("tiered_pricing", ())) for item in tier.items()]
    reading = [rate for key, rate in rates if _INPUT_RATE.fullmatch(key) and rate is not None]
    writing = [rate for key, rate in rates if _OUTPUT_RATE.fullmatch(key) and rate is not None]
    return Price(input=max(reading) * 1e6, output=max(writing) * 1e6) if reading and writing else None
