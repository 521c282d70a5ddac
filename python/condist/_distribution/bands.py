"""Confidence limits for a law's quantiles."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._base.checks import Floats
from .._base.native import core
from .._input.response import Axis
from .._window_estimators.fit import WindowFit
from .batch import Batch
from .circle import level_of, value_at

if TYPE_CHECKING:
    from . import Distribution

#: The root mean squared error over the standard error. Windows are chosen to predict well, which
#: leaves a bias nearly as large as the noise. From `bench/bands.py --sweep`.
BIAS_ALLOWANCE = 1.25


def quantile_band(
    law: "Distribution", axis: Axis, levels: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """The limits for `Distribution.confidence_band`, with the levels last."""
    if (sloped := _with_slopes(law)) is None:
        low, high = _limits(law, axis, levels, confidence, BIAS_ALLOWANCE)
    else:
        # Where a window's rows lie to one side, as at a boundary, a local constant is biased by the
        # whole slope, which no factor covers. Taking in a local line's band allows for it instead.
        low, high = _limits(law, axis, levels, confidence, 1.0)
        lower, upper = _limits(sloped, axis, levels, confidence, 1.0)
        if axis.period:
            low = np.where(level_of(law, lower) < level_of(law, low), lower, low)
            high = np.where(level_of(law, upper) > level_of(law, high), upper, high)
        else:
            low, high = np.minimum(low, lower), np.maximum(high, upper)
    return np.moveaxis(low, 0, -1), np.moveaxis(high, 0, -1)


def _with_slopes(law: "Distribution") -> "Distribution | None":
    """The same laws from windows of degree 1, if these have degree 0."""
    batch, fit = law._batch, law._batch.fit
    if not isinstance(fit, WindowFit) or fit.windows.degree > 0:
        return None
    if not 0 < len(fit.windows.columns(fit.layout)[0]) < core.MAX_TERMS:
        return None
    linear = replace(fit, windows=replace(fit.windows, degree=1))
    x = batch.x[law._queries.reshape(-1)]
    queries = np.arange(len(x)).reshape(law.shape)
    return type(law)(Batch(linear, x, batch.n_jobs), queries, law._coordinate)


def _limits(
    law: "Distribution", axis: Axis, levels: Floats, confidence: float, allowance: float
) -> tuple[Floats, Floats]:
    """The estimated CDF at a true quantile is nearly a binomial share; this inverts its limits."""
    from scipy.special import betaincinv

    level = levels.reshape(-1, *[1] * len(law.shape))
    size, risk = law.effective_size, (1 - confidence) / 2
    # A beta law has the share's mean, variance and skew, and stays within [0, 1].
    rows, inner = size / allowance**2, np.clip(level, 1e-12, 1 - 1e-12)
    lower = np.minimum(betaincinv(inner * rows, (1 - inner) * rows, risk), level)
    upper = np.maximum(betaincinv(inner * rows, (1 - inner) * rows, 1 - risk), level)
    low, high = value_at(law, lower), value_at(law, upper)
    if not axis.period:
        # A discrete law ends at its last row, though the quantile may well lie beyond every row.
        first, last = law.interval(1)
        low = np.where((low == first) & ((1 - level) ** size > risk), axis.low, low)
        high = np.where((high == last) & (level**size > risk), axis.high, high)
    return low, high
