"""What a model's tokens cost, and how many of them a call takes."""

import json
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from unrut.core.config import ModelConfig, Price
from unrut.core.records import Usage
from unrut.core.text import well_formed
from unrut.models.providers import listing_of
from unrut.models.request import Request

BYTES_PER_TOKEN = 4
"""A guess, for where nothing has been counted."""
UNKNOWN_PRICE = Price(input=30, output=180)
"""For a model that says what a call costs only afterwards. Few in LiteLLM's table are dearer."""

# The rates that a plain text call can be billed at. Some rise with the length of the prompt, and writing to a prompt
# cache has a surcharge.
_INPUT_RATE = re.compile(r"(input_cost_per_token|cache_creation_input_token_cost)(_above_(?P<above>\d+)k_tokens)?")
_OUTPUT_RATE = re.compile(r"output_cost_per_(reasoning_)?token(_above_(?P<above>\d+)k_tokens)?")
_USUAL_CACHE_SURCHARGE = 1.25
_MOST_OUTPUT_OVER_INPUT = 10
# What a chat template may add: marks around each message, and a system prompt of its own.
_TOKENS_PER_MESSAGE = 16
_TOKENS_PER_CALL = 256
_TOKENS_FOR_TOOLS = 1_024
# Far beyond any model's context.
_MOST_TOKENS = 10**9


class Tokens(NamedTuple):
    input: int
    output: int
    cached: int
    """Of the input, those read from the provider's cache."""
    stored: int
    """Of the input, those written to it."""


@dataclass
class Tariff:
    """What one model's replies have cost, where that is more than its listed price or there is none."""

    _shown: Price | None = None

    def price(self, listed: Price | None) -> Price:
        """The most that its tokens are expected to cost."""
        known = [it for it in (listed, self._shown) if it] or [UNKNOWN_PRICE]
        return Price(input=max(it.input for it in known), output=max(it.output for it in known))

    def learn(self, listed: Price | None, usage: Usage) -> None:
        expected = cost(self.price(listed), usage.input_tokens, usage.output_tokens) if listed or self._shown else -1
        if usage.estimated or usage.usd is None or usage.usd <= (expected or 0) * (1 + 1e-6):
            return
        # One bill does not tell the two rates apart. These are the highest that could have led to it.
        read, written = usage.input_tokens - usage.cached_tokens, usage.output_tokens
        reading = 1e6 * usage.usd / max(1, read + written)
        writing = 1e6 * usage.usd / max(1, read / _MOST_OUTPUT_OVER_INPUT + written)
        self._shown = self.price(Price(input=reading, output=writing))


def price_of(model: ModelConfig, input_tokens: float = math.inf) -> Price | None:
    """The most that the tokens of such a call cost, by the user's price or else by LiteLLM's table, or None."""
    if model.local is not None:
        return model.price or Price(input=0, output=0)
    if model.price is not None:
        return Price(input=model.price.input * _cache_rates(model)[1], output=model.price.output)
    entry, service = listing_of(model).entry, f"_{model.params.get('service_tier')}"
    rates = [item for tier in (entry, *entry.get("tiered_pricing", ())) for item in tier.items()]

    def highest(pattern: re.Pattern[str]) -> float | None:
        matches = ((pattern.fullmatch(key.removesuffix(service)), rate) for key, rate in rates if rate is not None)
        return max((rate for it, rate in matches if it and 1000 * int(it["above"] or 0) <= input_tokens), default=None)

    reading, writing = highest(_INPUT_RATE), highest(_OUTPUT_RATE)
    # Such as Claude's `speed: fast`.
    extras = (entry.get("provider_specific_entry") or {}).items()
    scale = 1e6 * math.prod(factor for choice, factor in extras if choice in model.params.values())
    return None if reading is None or writing is None else Price(input=reading * scale, output=writing * scale)


def has_a_price(model: ModelConfig) -> bool:
    """Whether a cap in dollars can be kept."""
    return price_of(model) is not None or listing_of(model).reports_its_cost


def cost(price: Price | None, input_tokens: float, output_tokens: float) -> float | None:
    """In dollars, or None if the price is not known."""
    return None if price is None else (input_tokens * price.input + output_tokens * price.output) / 1e6


def bill(model: ModelConfig, tokens: Tokens, billed: float | None) -> Usage:
    """Of one call to a hosted model. `billed` is LiteLLM's figure in dollars, which the user's own price overrides."""
    reading, writing = _cache_rates(model)
    spared = tokens.cached * (1 - reading) + tokens.stored * (1 - writing)
    if model.price:
        usd, rate = cost(model.price, tokens.input - spared, tokens.output), model.price.input / 1e6
    else:
        price = price_of(model, tokens.input) or (UNKNOWN_PRICE if listing_of(model).reports_its_cost else None)
        usd = cost(price, tokens.input, tokens.output) if billed is None else billed
        rate = listing_of(model).entry.get("input_cost_per_token", 0) if billed else 0
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        usd=usd,
        estimated=billed is None and price_of(model) is None and usd is not None,
        cached_tokens=tokens.cached,
        saved_usd=spared * rate,
    )


def input_bound(model: ModelConfig, request: Request) -> int:
    """The most input tokens that a call can be billed for. No token is shorter than a byte."""
    messages = request.messages
    texts = [*(message.content for message in messages), model.prefill or ""]
    texts += [call.model_dump_json() for message in messages for call in message.tool_calls]
    texts += [spec.model_dump_json() for spec in request.specs] + [json.dumps(request.schema)] * bool(request.schema)
    thinking = sum(message.thinking.tokens for message in messages if message.thinking)
    overhead = _TOKENS_PER_CALL + _TOKENS_FOR_TOOLS * bool(request.specs or request.schema)
    return overhead + thinking + sum(_bytes(text) + _TOKENS_PER_MESSAGE for text in texts)


def tokens_in(text: str, counted: int) -> int:
    """The provider's count, or a guess if it cannot be true. LiteLLM reports a missing count as zero."""
    return counted if 0 < counted <= _MOST_TOKENS else math.ceil(_bytes(text) / BYTES_PER_TOKEN)


def _cache_rates(model: ModelConfig) -> tuple[float, float]:
    """What a token costs that is read from the cache, and one that is written to it, if a plain one costs 1."""
    listing = listing_of(model)
    if not (plain := listing.entry.get("input_cost_per_token")):
        return 1, _USUAL_CACHE_SURCHARGE if listing.caches_on_request else 1
    read, written = (listing.entry.get(f"cache_{it}_input_token_cost") or plain for it in ("read", "creation"))
    return read / plain, max(1, written / plain)


def _bytes(text: str) -> int:
    return len(well_formed(text).encode())
