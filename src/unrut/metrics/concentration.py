"""How evenly n items fall into categories of sizes n_i, with shares p_i = n_i / n."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def concentration(counts: Iterable[int]) -> float | None:
    """The chance that two different items share a category: sum of n_i (n_i - 1), over n (n - 1).

    It is 1 for total collapse and 0 when all differ, at any n. Fewer than two items make no pair, and no value.
    """
    sizes = list(counts)
    n = sum(sizes)
    return sum(size * (size - 1) for size in sizes) / (n * (n - 1)) if n > 1 else None


def herfindahl(counts: Iterable[int]) -> float:
    """The Herfindahl index: sum of p_i squared. It runs from 1 / n to 1, and is 0 with no items."""
    return math.fsum(share * share for share in _shares(counts))


def top_share(counts: Iterable[int]) -> float:
    """The share of the largest category: max of p_i. It is 0 with no items."""
    return max(_shares(counts), default=0.0)


def effective_approaches(counts: Iterable[int]) -> float:
    """How many equal categories would be as concentrated: 1 over the sum of p_i squared; 0 with no items."""
    sizes = list(counts)
    return sum(sizes) ** 2 / sum(size * size for size in sizes) if any(sizes) else 0.0


def vendi(similarity: ArrayLike) -> float:
    """The Vendi score: exp(-sum of l_i log l_i), for the eigenvalues l_i of an n by n similarity matrix over n.

    It counts distinct items without needing categories: 1 if all are alike, n if none are, and 0 with no items.
    """
    import numpy as np

    matrix = np.asarray(similarity, dtype=float)
    if not matrix.size:
        return 0.0
    eigenvalues = np.linalg.eigvalsh(matrix / len(matrix))
    positive = eigenvalues[eigenvalues > 0]
    # The score's range is exact, and rounding errors should not show outside it.
    return float(np.exp(-positive @ np.log(positive)).clip(1, len(matrix)).round(4))


def _shares(counts: Iterable[int]) -> list[float]:
    sizes = [size for size in counts if size]
    n = sum(sizes)
    return [size / n for size in sizes]
