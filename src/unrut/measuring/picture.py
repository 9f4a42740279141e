"""Draws each group's items as a map, beside their similarities."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unrut.core.errors import ConfigError
from unrut.measuring.measurement import GroupMeasurement, Measurement
from unrut.measuring.view import one_line, title, verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GROUPS_DRAWN = 6
_CATEGORIES_NAMED = 12
_ITEMS_NAMED = 24


def draw(measurement: Measurement, png: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    filled = [group for group in measurement.groups if group.n]
    drawn = filled[:_GROUPS_DRAWN]
    # Names come from the user, so a dollar sign must not start mathtext.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(14, 4.6 * len(drawn)), layout="constrained")
        if len(filled) > len(drawn):
            figure.suptitle(f"The first {len(drawn)} of {len(filled):,} groups")
        for group, (left, middle, right) in zip(drawn, figure.subplots(len(drawn), 3, squeeze=False), strict=True):
            order = [row for rows in group.members.values() for row in rows]
            similarity = np.array(group.similarity)[np.ix_(order, order)]
            _draw_map(middle, left, group, similarity)
            _draw_grid(right, group, similarity, [group.items[row] for row in order])
        try:
            png.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(png, format="png", dpi=110)
        except OSError as error:
            raise ConfigError(f"{png}: cannot be written: {error.strerror}.") from None


def _draw_map(axes: Axes, legend: Axes, group: GroupMeasurement, similarity: NDArray[np.float64]) -> None:
    from matplotlib.lines import Line2D

    places = _places(similarity)
    colors = np.repeat(list(group.colors.values()), list(group.counts.values()))
    for color in dict.fromkeys(colors):
        # Copies fall on one spot, which grows with their number.
        spots, copies = np.unique(places[colors == color].round(2), axis=0, return_counts=True)
        sizes = np.minimum(copies * (110 if group.n <= 100 else 25), 2000)
        axes.scatter(spots[:, 0], spots[:, 1], sizes, color, alpha=0.8, edgecolors="white")
    # One scale for every map, so that a collapsed group looks as small as it is.
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), xticks=[], yticks=[], aspect="equal", title="Closer is more alike")

    named = list(group.counts.items())[:_CATEGORIES_NAMED]
    handles = [Line2D([], [], color=group.colors[name], marker="o", linestyle="") for name, _ in named]
    labels = [f"{size:,} in {one_line(name, 42)}" for name, size in named]
    legend.legend(handles, labels, loc="upper left", frameon=False)
    figures = "" if group.concentration is None else f"concentration {group.concentration:.2f}, "
    approaches = f"{group.effective_approaches:.1f} approaches"
    legend.set_title(f"{title(group)}: {verdict(group)}\n{figures}{approaches}", loc="left")
    legend.set_axis_off()


def _places(similarity: NDArray[np.float64]) -> NDArray[np.float64]:
    """Classical scaling: the two directions in which the items differ most."""
    centred = similarity - similarity.mean(axis=0) - similarity.mean(axis=1, keepdims=True) + similarity.mean()
    values, vectors = np.linalg.eigh(centred)
    places = (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]
    return np.pad(places, ((0, 0), (0, 2 - places.shape[1]))).clip(-1.15, 1.15)


def _draw_grid(axes: Axes, group: GroupMeasurement, similarity: NDArray[np.float64], names: list[str]) -> None:
    from matplotlib.patches import Rectangle

    image = axes.imshow(similarity, cmap="Greys", vmin=0, vmax=1.15)
    axes.figure.colorbar(image, shrink=0.8, boundaries=np.linspace(0, 1, 51), ticks=[0, group.cut, 1], format="%.2f")
    corner = -0.5
    for name, size in group.counts.items():
        outline = Rectangle((corner, corner), size, size, fill=False, edgecolor=group.colors[name], clip_on=False)
        axes.add_patch(outline).set(linewidth=3 if group.n <= 100 else 1, zorder=3)
        corner += size
    shown = [one_line(name, 24) for name in names] if len(names) <= _ITEMS_NAMED else []
    axes.set_yticks(range(len(shown)), shown, fontsize=8)
    axes.set(xticks=[], title="Similarity, by category")
