"""Where each coordinate of the response lives, and what its training values say about it."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from .._base import checks as check
from .._base.checks import Floats
from .._base.native import core
from .names import Names, by_position

#: Bandwidths are shares of a spread, and their inverses must not overflow.
LEAST_SPREAD = 1e-290


@dataclass(frozen=True)
class Axis:
    """One coordinate's support. Kernels reflect at the inner limits; see `Axis` in the core."""

    period: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    inner_low: float = -math.inf
    inner_high: float = math.inf
    whole: bool = False

    @property
    def span(self) -> float:
        return self.period or self.inner_high - self.inner_low

    def native(self) -> core.Axis:
        return core.Axis(*astuple(self))


def declared_axes(y: Floats, y_period: Any, y_bounds: Any, names: Names = None) -> tuple[Axis, ...]:
    """The axes that the user declared, checked against the training responses."""
    q = y.shape[1]
    if isinstance(y_period, Mapping):
        y_period = by_position(y_period, names, q, "y_period", "y")
    if isinstance(y_bounds, Mapping):
        given = by_position(y_bounds, names, q, "y_bounds", "y")
        if not all(pair is None or np.iterable(pair) for pair in given):
            raise ValueError(f"y_bounds must map columns to (low, high) pairs, not be {y_bounds!r}")
        y_bounds = given
    axes = []
    periods = check.periods(y_period, "y_period", q).tolist()
    for column, period, (low, high) in zip(y.T, periods, _bounds(y_bounds, q), strict=True):
        if period and (low, high) != (-math.inf, math.inf):
            raise ValueError("y_bounds and y_period must not both apply to one column of y")
        if outside := np.count_nonzero((column < low) | (column > high)):
            raise ValueError(f"y has {outside} values outside y_bounds ({low}, {high})")
        axes.append(Axis(period, low, high, low, high))
    return tuple(axes)


def _bounds(y_bounds: Any, q: int) -> list[tuple[float, float]]:
    if y_bounds is None:
        return [(-math.inf, math.inf)] * q
    wanted = f"y_bounds must be a (low, high) pair, or one pair or None per column of y ({q})"
    if isinstance(y_bounds, str) or not np.iterable(y_bounds):
        raise TypeError(f"{wanted}, not {y_bounds!r}")
    given = list(y_bounds)
    pairs = given if any(np.iterable(item) for item in given) else [given] * q
    if all(item is None for item in given) and len(given) == q:
        pairs = given
    if len(pairs) != q or any(p is not None and np.array(p, object).shape != (2,) for p in pairs):
        raise ValueError(f"{wanted}, not {y_bounds!r}")
    bounds = []
    for pair in pairs:
        first, second = (None, None) if pair is None else pair
        low = -math.inf if first is None else check.real(first, "each end of y_bounds")
        high = math.inf if second is None else check.real(second, "each end of y_bounds")
        if not low < high:
            raise ValueError(f"y_bounds must have low below high, not ({low}, {high})")
        bounds.append((low, high))
    return bounds


def wrap(values: Floats, period: float) -> Floats:
    """Values of a periodic coordinate in [0, period); others as they are."""
    if not period:
        return values
    wrapped = values % period
    return np.where(wrapped >= period, 0.0, wrapped)


def gap(values: Floats, origin: Floats | float, period: float) -> Floats:
    """`values - origin`; on a circle, along the shorter arc."""
    difference = values - origin
    return difference - period * np.round(difference / period) if period else difference


def spread(values: Floats, weight: Floats, period: float = 0.0) -> float:
    """A standard deviation that outliers do not inflate, and that is 0 only for a constant."""
    extent = float(np.ptp(values))
    if extent == 0:
        return 0.0
    if period:
        direction = np.angle((weight * np.exp(2j * np.pi / period * values)).sum())
        values = gap(values, direction * period / (2 * np.pi), period)
    unit = (values - values.min()) / extent
    deviation = math.sqrt(
        np.average((unit - np.average(unit, weights=weight)) ** 2, weights=weight)
    )
    low, high = quantiles(values, weight, np.array([0.1, 0.9]))
    # The middle 80% of a normal law spans 2.56 deviations.
    return max(min(deviation * extent, (high - low) / 2.56 or math.inf) or extent, LEAST_SPREAD)


def are_counts(weight: Floats) -> bool:
    """Whether weights count repeated rows. If not, they are relative."""
    return bool(weight.max() < 2**53 and (weight == np.floor(weight)).all())


def observations(weight: Floats) -> Floats:
    """How often each row was seen. Repeating the whole table shows nothing new."""
    return weight / weight.min() if are_counts(weight) else np.ones(len(weight))


def are_whole(y: Floats) -> bool:
    return bool((y == np.floor(y)).all() and np.abs(y).max() < 2**50)


def quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    """Weighted quantiles, each one of the values."""
    if weight.min() == weight.max():
        ordered, cumulative = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        ordered, cumulative = values[order], np.cumsum(weight[order])
    return ordered[np.searchsorted(cumulative, levels * (1 - 1e-12) * cumulative[-1])]


@dataclass(frozen=True)
class Ties:
    """How a response repeats itself.

    Attributes:
        resolution: The step to which it seems rounded, or 0.
        atoms: Values that repeat far more than rounding explains, ascending.
    """

    resolution: float
    atoms: Floats


def find_ties(values: Floats, weight: Floats | None = None) -> Ties:
    """Takes the distinct rows' values, so that repeating the table makes no atom.

    With their weights it also finds atoms whose rows are all equal, as they are when x is discrete.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return Ties(0.0, distinct)
    gaps = np.diff(distinct)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    repeated = counts > 1
    on_grid = repeated.mean() > 0.4
    resolution = float(np.median(nearest[repeated])) if on_grid else 0.0

    if weight is not None and weight.max() > 1 and are_counts(weight):
        extra = np.maximum(weight // np.quantile(weight, 0.8, method="lower") - 1, 0)
        counts = counts + np.bincount(np.searchsorted(distinct, values), extra)

    # An atom holds 1% of the rows, and stands well clear of Poisson noise on the values around it.
    atoms = []
    for k in np.flatnonzero(counts >= max(5, 0.01 * len(values))):
        around = np.concatenate([counts[max(k - 3, 0) : k], counts[k + 1 : k + 4]])
        usual = np.sort(around)[-2 if len(around) > 3 else -1]
        if counts[k] >= 3 * usual + 2 * math.sqrt(usual):
            atoms.append(distinct[k])
    return Ties(resolution, np.array(atoms))
