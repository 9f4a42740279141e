"""Paired bootstrap intervals."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

FEWEST_PAIRS = 3
_RESAMPLES = 10_000
_TAIL = 0.025


def interval(differences: Sequence[float]) -> tuple[float, float] | None:
    """The 95% interval of the mean of paired differences, or None if they are too few.

    It is the percentile bootstrap's, stretched about the mean by sqrt(n / (n - 1)) * t / z. Left as it is, that
    interval would call a difference clear in one of four comparisons of three pairs that differ only by chance.
    """
    if (n := len(differences)) < FEWEST_PAIRS:
        return None
    sample = np.asarray(differences, dtype=float)
    means = np.random.default_rng(0).choice(sample, (_RESAMPLES, n)).mean(axis=1)
    stretch = np.sqrt(n / (n - 1)) * stats.t.ppf(1 - _TAIL, n - 1) / stats.norm.ppf(1 - _TAIL)
    low, high = sample.mean() + stretch * (np.quantile(means, [_TAIL, 1 - _TAIL]) - sample.mean())
    return float(low), float(high)
