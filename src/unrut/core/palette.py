"""The colours of categories."""

import colorsys
from collections.abc import Iterable
from itertools import cycle

# Okabe and Ito's set, then some of Paul Tol's: both are made for colour-blind readers, and show on light and dark.
_FIRST = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#d9cb2a"),
    *("#882255", "#44aa99", "#7b6fd0", "#999933", "#aa4499"),
)
_HUES = 12
_SHADES = ((0.72, 0.75), (0.36, 0.5), (0.55, 0.85))
"""Lightness and saturation."""


def _further() -> Iterable[str]:
    for turn, (lightness, saturation) in enumerate(_SHADES):
        for step in range(_HUES):  # Five hues on at each step, so that neighbours differ.
            parts = colorsys.hls_to_rgb((5 * step + turn / len(_SHADES)) / _HUES % 1, lightness, saturation)
            yield f"#{bytes(round(255 * part) for part in parts).hex()}"


PALETTE = (*_FIRST, *_further())


def colors_of(categories: Iterable[str]) -> dict[str, str]:
    """In order of first appearance. Past twelve they get hard to tell apart, so none stands without its name."""
    return dict(zip(dict.fromkeys(categories), cycle(PALETTE), strict=False))
