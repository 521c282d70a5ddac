"""The units that a scalar response is fitted in: steps of its grid, or gaps from an offset."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.checks import Floats
from .response import Axis, observations, spread

# Data rounded to decimals is discrete only if its spread is no more than this many steps.
_COARSE_STEPS = 10
_MOST_STEPS = 10_000
_LEAST_VALUES, _LEAST_ROWS = 6, 10
# In steps. It lets a grid have passed through single precision.
_TOLERANCE = 2e-3
# An offset of this many ranges would cost the fit a third of its digits.
_LARGE_OFFSET = 1e5


@dataclass(frozen=True)
class Units:
    """A response is `origin + step * k`.

    Attributes:
        grid: If k is whole, the response itself from k = `first` on, exactly as it was written.
    """

    origin: float
    step: float
    first: int
    grid: Floats

    def inner(self, y: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            k = (y - self.origin) / self.step
            whole = np.round(k)
            return np.where(np.abs(k - whole) < _TOLERANCE, whole, k) if len(self.grid) else k

    def outer(self, k: Floats) -> Floats:
        y = self.origin + self.step * k
        if not len(self.grid):
            return y
        place = np.clip(k - self.first, 0, len(self.grid) - 1).astype(np.intp)
        return np.where(k == place + self.first, self.grid[place], y)

    def inner_axis(self, axis: Axis) -> Axis:
        low, high = self.inner(np.array([axis.low, axis.high])).tolist()
        return Axis(0.0, low, high, low, high)

    def outer_axis(self, axis: Axis) -> Axis:
        ends = np.array([axis.low, axis.high, axis.inner_low, axis.inner_high])
        return Axis(0.0, *self.outer(ends).tolist())


def find_units(y: Floats, weight: Floats) -> Units | None:
    values = np.unique(y)
    if len(values) == 1:
        return None
    middle, extent = float(values[len(values) // 2]), float(values[-1] - values[0])
    is_offset = abs(middle) > _LARGE_OFFSET * extent
    step, seen = _grid_step(values, extent), observations(weight).sum()
    if len(values) == 2 and seen >= _LEAST_ROWS:
        return None if values.tolist() == [0, 1] else Units(float(values[0]), extent, 0, values)
    decimals = -math.log10(step) if step else 0.0
    is_rounding = decimals > 0.5 and abs(decimals - round(decimals)) < 1e-3
    if (
        not step
        or len(values) < _LEAST_VALUES
        or seen < 1.5 * len(values)
        or (is_rounding and spread(y, weight) > _COARSE_STEPS * step)
    ):
        return Units(middle, 1.0, 0, np.empty(0)) if is_offset else None
    # Steps are counted from about zero, so that an amount that is never negative shows it.
    first = (
        round((values[0] - middle) / step)
        if is_offset
        else math.floor(values[0] / step + _TOLERANCE)
    )
    units = Units(float(values[0] - first * step), step, first, np.empty(0))
    if (units.origin, step) == (0, 1):
        return None
    grid = values[0] + step * np.arange(round(extent / step) + 1)
    grid[np.round((values - values[0]) / step).astype(np.intp)] = values
    return replace(units, grid=grid)


def _grid_step(values: Floats, extent: float) -> float:
    """The least gap, if every gap is a multiple of it, and otherwise 0."""
    gaps = np.diff(values)
    # Values that differ only by rounding are one point of the grid.
    least = gaps[gaps > 1e-9 * extent].min()
    if extent > _MOST_STEPS * least:
        return 0.0
    step = extent / np.round(gaps / least).sum()
    k = (values - values[0]) / step
    return float(step) if np.abs(k - np.round(k)).max() < _TOLERANCE / 2 else 0.0
