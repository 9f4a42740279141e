"""Keeps the keys and values of recent prompts, so that a shared beginning is read only once."""

from unrut.models.local_network import Past


class Prefixes:
    """At most `capacity` bytes of prompts. The one that has gone unused for longest is dropped first."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._kept: list[Past] = []

    def longest(self, tokens: list[int]) -> Past:
        """As much of the beginning of `tokens` as has been read before."""
        length, index = max(((_shared(past.tokens, tokens), i) for i, past in enumerate(self._kept)), default=(0, 0))
        if not length:
            return Past()
        self._kept.append(self._kept.pop(index))
        return self._kept[-1].head(length)

    def keep(self, past: Past) -> None:
        if past.nbytes > self._capacity:
            return
        self._kept = [kept for kept in self._kept if kept.tokens != past.tokens[: len(kept.tokens)]]
        self._kept.append(past.head(len(past.tokens)))
        excess = sum(kept.nbytes for kept in self._kept) - self._capacity
        while excess > 0:
            excess -= self._kept.pop(0).nbytes


def _shared(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
