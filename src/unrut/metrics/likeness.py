"""How alike attempts are, from all that is known of them: their artifacts, their behaviour and the referee's word."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from unrut.core.rulings import Rulings
from unrut.metrics.embedding import Embedding, Floats

# Clearly the same, and yet short of the twins that no reading ever parts.
RULED_SAME = 0.99


def of_artifacts(rows: Sequence[Embedding], columns: Sequence[Embedding]) -> Floats:
    if not rows or not columns:
        return np.zeros((len(rows), len(columns)), dtype=np.float32)
    similarity: Floats = np.stack([it.vector for it in rows]) @ np.stack([it.vector for it in columns]).T
    return similarity


def with_behavior(similarity: Floats, behaviors: Sequence[tuple[float, ...] | None], *, alone: bool) -> None:
    """Bring in 1 - sum |a_i - b_i| / sum (|a_i| + |b_i|), for the pairs that have vectors of one length.

    `behaviors` has an entry for each column, and the rows are the first columns. Unless behaviour decides `alone`, it
    multiplies: two algorithms that pass the same tests are still two algorithms.
    """
    from scipy.spatial.distance import cdist

    by_length = defaultdict(list)
    for index, behavior in enumerate(behaviors):
        if behavior:
            by_length[len(behavior)].append(index)
    for columns in by_length.values():
        rows = [index for index in columns if index < len(similarity)]
        vectors = np.array([behaviors[index] for index in columns])
        vectors /= np.abs(vectors).max() or 1  # The ratio is the same, and the sums cannot overflow.
        sizes = np.abs(vectors).sum(axis=1)
        total = sizes[: len(rows), None] + sizes
        alike = 1 - cdist(vectors[: len(rows)], vectors, "cityblock") / np.where(total, total, 1)
        block = np.ix_(rows, columns)
        similarity[block] = alike if alone else similarity[block] * alike


def with_rulings(similarity: Floats, attempts: Sequence[str], rulings: Rulings) -> None:
    """Put the referee's word in place of the measured value. The rows are the first of `attempts`."""
    groups = np.array([rulings.group(attempt) for attempt in attempts])
    rows, present = groups[: len(similarity)], set(groups)
    for pair in rulings.apart():
        if present.issuperset(pair):
            for first, second in (pair, pair[::-1]):
                similarity[np.ix_(rows == first, groups == second)] = 0
    np.maximum(similarity, RULED_SAME, out=similarity, where=rows[:, None] == groups)
