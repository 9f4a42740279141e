"""The data, and the round units in which a formula sees it."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Axis:
    """A column, and its scale. Unscaled, exp(b * x) overflows on years, and no start suits every table."""

    name: str
    values: NDArray[np.float64]
    origin: float
    unit: float

    @classmethod
    def of(cls, name: str, values: NDArray[np.float64]) -> Self:
        low, high = float(values.min()), float(values.max())
        origin = 0.0
        # Zero stays where it is, as power laws need, unless the values lie far from it.
        if min(abs(low), abs(high)) > high - low:
            step = 10.0 ** math.floor(math.log10((high - low) / 10))
            origin = (math.floor(low / step) - 1) * step
        return cls(name, values, origin, unit=10.0 ** round(math.log10(max(abs(low - origin), abs(high - origin)))))

    @property
    def scaled(self) -> NDArray[np.float64]:
        return (self.values - self.origin) / self.unit

    @property
    def definition(self) -> str:
        """Such as `(Year - 1780) / 100`."""
        shifted = (
            f"({self.name} {'-' if self.origin > 0 else '+'} {abs(self.origin):.12g})" if self.origin else self.name
        )
        return shifted if self.unit == 1 else f"{shifted} / {self.unit:,.12g}"


def read_points(folder: Path) -> tuple[Axis, Axis]:
    """The x and y of the folder's data.csv, which has a header and two columns, in the order of x."""
    with (folder / "data.csv").open(encoding="utf-8", newline="") as file:
        (x_name, y_name), *rows = csv.reader(file)
    x, y = np.array(sorted((float(x), float(y)) for x, y in rows)).T
    return Axis.of(x_name, x), Axis.of(y_name, y)
