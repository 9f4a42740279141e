"""Fits a curve's parameters by least squares, from many starts at once. It expects x and y of about the size of 1."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Model = Callable[[Array, Array], Array]

FOLDS = 5
_GUESSES = 1000
_STARTS = 32
_FINALISTS = 2
_SEARCH_POINTS = 60
_SEARCH_STEPS = 30
_FINAL_STEPS = 100


def held_out(model: Model, size: int, x: Array, y: Array) -> Array:
    """Predict each y from a fit that never saw it. `x` is sorted, so every fold spans the whole range."""
    predictions = np.empty_like(y)
    for fold in range(FOLDS):
        out = np.arange(len(x)) % FOLDS == fold
        predictions[out] = model(x[out], fit(model, size, x[~out], y[~out]))
    return predictions


def fit(model: Model, size: int, x: Array, y: Array) -> Array:
    """The best `size` parameter values that can be found. The same input always gives the same values."""
    if not size:
        return np.empty(0)
    few = np.linspace(0, len(x) - 1, min(len(x), _SEARCH_POINTS)).round().astype(int)
    with np.errstate(all="ignore"):
        guesses = _guesses(size, x)
        cost = _cost(model, guesses, x[few], y[few])
        # The closest guesses are often all alike, such as nearly flat, so half the starts are any that are defined.
        closest, defined = np.argsort(cost)[: _STARTS // 2], np.flatnonzero(np.isfinite(cost))[: _STARTS // 2]
        found = _descend(model, guesses[np.union1d(closest, defined)], x[few], y[few], _SEARCH_STEPS)
        finalists = found[np.argsort(_cost(model, found, x, y))[:_FINALISTS]]
        found = _descend(model, finalists, x, y, _FINAL_STEPS)
        best: Array = found[np.argmin(_cost(model, found, x, y))]
    return best


def _guesses(size: int, x: Array) -> Array:
    """A parameter may be a rate or a width, of any size and either sign, or else a place on the x axis."""
    random = np.random.default_rng(0)
    shape = (_GUESSES, size)
    sizes = 10 ** random.normal(0, 0.8, shape) * random.choice([-1, 1], shape, p=[0.3, 0.7])
    return np.where(random.random(shape) < 0.25, random.uniform(x.min(), x.max(), shape), sizes)


def _cost(model: Model, values: Array, x: Array, y: Array) -> Array:
    cost = np.square(model(x, values) - y).sum(-1)
    return np.where(np.isfinite(cost), cost, np.inf)


def _descend(model: Model, values: Array, x: Array, y: Array, steps: int) -> Array:
    """Levenberg-Marquardt on every row of `values` together, which costs little more than on one."""
    identity = np.eye(values.shape[1])
    damping = np.full(len(values), 1e-2)
    cost = _cost(model, values, x, y)
    for _ in range(steps):
        curves = model(x, values)
        nudges = 1e-7 * (np.abs(values) + 1e-3)[:, :, None]
        slopes = (model(x, values[:, None] + nudges * identity) - curves[:, None]) / nudges
        slopes = np.where(np.abs(slopes) < 1e50, slopes, 0)
        normal = slopes @ slopes.mT
        damped = normal + damping[:, None, None] * identity * (normal + 1e-6)
        trial = values + np.linalg.solve(damped, slopes @ (y - curves)[:, :, None])[:, :, 0]
        trial_cost = _cost(model, trial, x, y)
        better = trial_cost < cost
        if np.all((np.abs(trial_cost - cost) <= 1e-9 * cost) | (damping > 1e6)):
            break
        values, cost = np.where(better[:, None], trial, values), np.where(better, trial_cost, cost)
        damping = np.clip(np.where(better, damping / 5, damping * 4), 1e-12, 1e9)
    return values
