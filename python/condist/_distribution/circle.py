"""Levels and intervals of scalar laws. A circle is cut opposite the mean, to give it an order."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Flags, Floats
from .._input.response import wrap


class ScalarLaws(Protocol):
    @property
    def period(self) -> float | None: ...

    def mean(self) -> Floats: ...

    def cdf(self, y: ArrayLike) -> Floats: ...

    def icdf(self, p: ArrayLike) -> Floats: ...


def _cut(law: ScalarLaws, period: float) -> Floats:
    return wrap(law.mean() + period / 2, period)


def level_of(law: ScalarLaws, y: Floats) -> Floats:
    """The probability of at most `y`, counted from the cut."""
    if not (period := law.period):
        return law.cdf(y)
    y, cut = wrap(y, period), _cut(law, period)
    return np.clip(law.cdf(y) - law.cdf(cut) + (y <= cut), 0, 1)


def value_at(law: ScalarLaws, levels: Floats) -> Floats:
    """The inverse of `level_of`. The levels broadcast as those of `icdf` do."""
    if period := law.period:
        levels = law.cdf(_cut(law, period)) + np.maximum(levels, 1e-9)
        levels = np.minimum(levels - (levels > 1 + 1e-12), 1.0)
    return law.icdf(levels)


def within(y: Floats, low: Floats, high: Floats, period: float | None) -> Flags:
    """Whether `y` is in the closed interval; on a circle, low > high crosses the seam."""
    y = wrap(y, period or 0.0)
    return np.where(
        low <= high, (low <= y) & (y <= high), bool(period) & ((low <= y) | (y <= high))
    )
