"""Scores as text, with the digits that it takes to tell them apart."""

from collections.abc import Iterable

_FEWEST_DIGITS, _MOST_DIGITS = 6, 11
"""Beyond the latter, programs that find one optimum differ by rounding alone."""


def score_text(score: float | None, digits: int = _FEWEST_DIGITS) -> str:
    return "none" if score is None else f"{score:.{digits}g}"


def digits_for(scores: Iterable[float | None]) -> int:
    """The fewest with which no two of these print alike."""
    distinct = {float(score_text(score, _MOST_DIGITS)) for score in scores if score is not None}
    choices = range(_FEWEST_DIGITS, _MOST_DIGITS + 1)
    return next(digits for digits in choices if len({score_text(it, digits) for it in distinct}) == len(distinct))
