"""What a provider counts, caches and charges."""

import hashlib
import itertools
import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

CHARACTERS_PER_TOKEN = 4


def tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens. The cache's prices are multiples of the input's."""

    input: float = 0
    output: float = 0
    cache_read: float = 0.1
    cache_write: float = 1.25


@dataclass(frozen=True)
class Charge:
    prices: Prices
    input: int
    """All of the prompt, cached or not."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    """With the reasoning."""
    reasoning: int = 0

    @property
    def uncached(self) -> int:
        return self.input - self.cache_read - self.cache_write

    @property
    def input_usd(self) -> float:
        cached = self.cache_read * self.prices.cache_read + self.cache_write * self.prices.cache_write
        return (self.uncached + cached) * self.prices.input / 1e6

    @property
    def usd(self) -> float:
        return self.input_usd + self.output * self.prices.output / 1e6


@dataclass
class Account:
    charges: list[Charge] = field(default_factory=list)
    """One for each reply that was made, in full, even if it was cut off or never arrived."""
    rejections: list[str] = field(default_factory=list)
    """What was said of each request that broke a rule. The script sees none of these."""
    lost_reasoning: list[tuple[int, str]] = field(default_factory=list)
    """A request's index and a tool call in it that came back without its reasoning, where no error says so."""

    @property
    def usd(self) -> float:
        return sum(charge.usd for charge in self.charges)

    @property
    def input_usd(self) -> float:
        return sum(charge.input_usd for charge in self.charges)


@dataclass(frozen=True)
class Block:
    content: Any
    tokens: int
    breakpoint: bool = False


def block(role: str, content: Any, breakpoint: bool = False) -> Block:
    """A text is counted by its length, and all else by that of its JSON."""
    return Block([role, content], tokens(content if isinstance(content, str) else json.dumps(content)), breakpoint)


def in_steps(blocks: Sequence[Block], step: int) -> list[Block]:
    """For a cache that needs no marks, and keeps every prefix that is a multiple of `step` tokens."""
    text = "".join(it if isinstance(it := each.content[1], str) else json.dumps(it) for each in blocks)
    size = step * CHARACTERS_PER_TOKEN
    whole = [Block(text[start : start + size], step, breakpoint=True) for start in range(0, len(text) - size, size)]
    return [*whole, Block(None, sum(each.tokens for each in blocks) - step * len(whole))]


@dataclass
class Cache:
    """Prefixes are written only at breakpoints, and looked for at a breakpoint and the `lookback` blocks up to it."""

    least: int
    lookback: int = 10**9
    lifetime: float = 300
    _kept: dict[str, tuple[float, float]] = field(default_factory=dict)

    def use(self, blocks: Sequence[Block], delay: float) -> tuple[int, int]:
        """The tokens read and written. What is written can be read only once the reply has begun, after `delay`."""
        marks = [place for place, each in enumerate(blocks) if each.breakpoint]
        if not marks:
            return 0, 0
        now = time.monotonic()
        keys = list(itertools.accumulate(blocks, lambda key, each: digest([key, each.content]), initial=""))[1:]
        sizes = list(itertools.accumulate(each.tokens for each in blocks))

        def is_found(place: int) -> bool:
            since, until = self._kept.get(keys[place], (0, 0))
            return since <= now < until and any(0 <= mark - place < self.lookback for mark in marks)

        found = next(filter(is_found, reversed(range(len(blocks)))), None)
        read = 0 if found is None else sizes[found]
        written = [mark for mark in marks if sizes[mark] >= self.least]
        for place in written if found is None else [found, *written]:
            since, until = self._kept.get(keys[place], (0, 0))
            self._kept[keys[place]] = (since if now < until else now + delay, now + delay + self.lifetime)
        return read, max([read, *(sizes[mark] for mark in written)]) - read
