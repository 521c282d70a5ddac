"""Confidence limits for a law's quantiles."""

from typing import Protocol

import numpy as np

from .._base.checks import Floats
from .circle import ScalarLaws, level_of, value_at

#: The root mean squared error over the standard error. Windows are chosen to predict well, which
#: leaves a bias nearly as large as the noise. From `bench/bands.py --sweep`.
BIAS_ALLOWANCE = 1.25


class EstimatedLaws(ScalarLaws, Protocol):
    @property
    def effective_size(self) -> Floats: ...


def quantile_band(
    law: EstimatedLaws,
    sloped: EstimatedLaws | None,
    bounds: tuple[Floats, Floats],
    levels: Floats,
    confidence: float,
    tail_rows: float,
) -> tuple[Floats, Floats]:
    """The limits for `Distribution.confidence_band`, with the levels last.

    If `law` rests on local constants, `sloped` is the same laws from local lines.
    `bounds` has each law's least and greatest allowed value, and `tail_rows` is as in `Fit`.
    """
    if sloped is None:
        low, high = _limits(law, bounds, levels, confidence, BIAS_ALLOWANCE, tail_rows)
    else:
        # Where a window's rows lie to one side, as at a boundary, a local constant is biased by the
        # whole slope, which no factor covers. Taking in a local line's band allows for it instead.
        low, high = _limits(law, bounds, levels, confidence, 1.0)
        lower, upper = _limits(sloped, bounds, levels, confidence, 1.0)
        if law.period:
            low = np.where(level_of(law, lower) < level_of(law, low), lower, low)
            high = np.where(level_of(law, upper) > level_of(law, high), upper, high)
        else:
            low, high = np.minimum(low, lower), np.maximum(high, upper)
    return np.moveaxis(low, 0, -1), np.moveaxis(high, 0, -1)


def _limits(
    law: EstimatedLaws,
    bounds: tuple[Floats, Floats],
    levels: Floats,
    confidence: float,
    allowance: float,
    tail_rows: float = 0.0,
) -> tuple[Floats, Floats]:
    """The estimated CDF at a true quantile is nearly a binomial share; this inverts its limits."""
    from scipy.special import betaincinv, ndtri

    size, risk = law.effective_size, (1 - confidence) / 2
    level = levels.reshape(-1, *[1] * size.ndim)
    inner = np.clip(level, 1e-12, 1 - 1e-12)
    if tail_rows:
        # A fitted tail is as uncertain as its centre, scale and shape, however few rows are in it.
        z = ndtri(inner)
        variance = np.pi / 2 * (1 + z**2 / 2) / size + (1 + z**4 / 2) / tail_rows
        size = np.maximum(size, 2 * np.pi * np.exp(z**2) * inner * (1 - inner) / variance)
    # A beta law has the share's mean, variance and skew, and stays within [0, 1].
    rows = size / allowance**2
    lower = np.minimum(betaincinv(inner * rows, (1 - inner) * rows, risk), level)
    upper = np.maximum(betaincinv(inner * rows, (1 - inner) * rows, 1 - risk), level)
    low, high = value_at(law, lower), value_at(law, upper)
    if not law.period:
        # A discrete law ends at its last row, though the quantile may well lie beyond every row.
        first, last = law.icdf(0.0), law.icdf(1.0)
        low = np.where((low == first) & ((1 - level) ** size > risk), bounds[0], low)
        high = np.where((high == last) & (level**size > risk), bounds[1], high)
    return low, high
