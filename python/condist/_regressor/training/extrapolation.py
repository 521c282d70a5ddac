"""Finds which trends the outermost rows bear out, and how much a hole in the data hides."""

import math

import numpy as np

from ..._base.checks import Floats
from ..model.extrapolation import Extrapolation
from .centre import Centring
from .sample import Sample
from .trend import Trend

_ROWS = 20_000
# The rows between these levels of a column propose a slope, and those beyond them check it.
_INNER, _OUTER = 0.5, 0.8
# Even a slope that every row bears out is doubted by this share of itself. Among dependent rows
# slopes drift too; that share is from the public series of bench/dependent.py.
_LEAST_DOUBT, _LEAST_DOUBT_IN_BLOCKS = 0.05, 0.4


def fit_extrapolation(sample: Sample, trend: Trend, centre: Centring) -> Extrapolation:
    x, first = sample.rows.x, slice(min(sample.size, _ROWS))
    low, high = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
    slope, doubt = np.zeros((2, 2, x.shape[1]))
    errors = (trend.targets - trend.fit.fitted)[first, 0]
    weight, block = sample.weight[first], sample.plan.block[first]
    on_line = not trend.transform.period
    for profile, effect in zip(trend.additive.profiles, trend.fit.effects, strict=True):
        j = profile.knots.column
        if profile.kind != "number" or len(profile.knots.at) == 1:
            continue
        low[j], high[j] = np.nanmin(x[:, j]), np.nanmax(x[:, j])
        present = np.flatnonzero(~np.isnan(column := x[first, j]) & (weight > 0))
        if not (len(present) and on_line):
            continue
        present = present[np.argsort(column[present])]
        own = np.interp(column[present], profile.knots.at, effect[:-1, 0])
        place = (column[present] - low[j]) / (high[j] - low[j])
        # Among many columns, one that shows no effect most likely has none beyond its range.
        prior = (3 * np.ptp(own)) ** 2 + 1 / len(trend.additive.profiles) ** 2
        y = own + errors[present]
        for side, sign in enumerate((-1, 1)):
            rows = present[::sign]
            slope[side, j], doubt[side, j] = _onward_slope(
                sign * place[::sign], y[::sign], weight[rows], block[rows], prior
            )
    least = _LEAST_DOUBT_IN_BLOCKS if sample.plan.has_blocks else _LEAST_DOUBT
    doubt = np.hypot(doubt, least * slope)
    signal = float(centre.held_out[first, 0].std()) * on_line
    return Extrapolation(low, high, slope, doubt, signal, centre.far_share)


def _onward_slope(
    x: Floats, y: Floats, weight: Floats, block: np.ndarray, prior: float
) -> tuple[float, float]:
    """The slope with which y continues as x grows, and its standard error.

    The rows ascend in x. `prior` is the variance of slopes before these rows are seen.
    """
    middle, edge = (x[int(level * (len(x) - 1))] for level in (_INNER, _OUTER))
    # Where values are few or heaped, each band still spans two of them.
    edge = min(edge, x[max(x.searchsorted(x[-1]) - 1, 0)])
    middle = min(middle, x[max(x.searchsorted(edge) - 1, 0)])
    bands = (
        slice(x.searchsorted(middle), x.searchsorted(edge, "right")),
        slice(x.searchsorted(edge), None),
    )
    (inner, inner_noise), (outer, outer_noise) = (
        _slope(x[band], y[band], weight[band], block[band]) for band in bands
    )
    # Bands that agree to within their noise are averaged. Of others, the gentler counts.
    noise, bend = (
        min(inner_noise, outer_noise),
        max((inner - outer) ** 2 - inner_noise - outer_noise, 0),
    )
    found = (inner * outer_noise + outer * inner_noise) / (inner_noise + outer_noise)
    if bend:
        found = min(inner, outer, key=abs) if inner * outer > 0 else 0.0
    found *= max(1 - 4 * noise / (found**2 + 1e-300), 0) * (middle < edge)
    # A bend in a narrow inner band says little about a long tail.
    relevance = min((edge - middle) / (x[-1] - edge + 1e-300), 1.0)
    missed = max((found - outer) ** 2 - outer_noise, 0)
    variance = outer_noise + relevance**2 * bend + missed
    return found * prior / (prior + noise), math.sqrt(variance * prior / (prior + outer_noise))


def _slope(x: Floats, y: Floats, weight: Floats, block: np.ndarray) -> tuple[float, float]:
    """By least squares, with a variance that allows for errors shared within blocks."""
    total = weight.sum()
    x, y = (part - (weight * part).sum() / total for part in (x, y))
    # The ridge is a prior deviation of ten, in the transformed response's spread per range.
    spread = (weight * x**2).sum() + 0.01 * (weight * y**2).sum() / total + 1e-12
    slope = (weight * x * y).sum() / spread
    scores = weight * x * (y - x * slope)
    scatter = max((np.bincount(block, scores) ** 2).sum(), (scores**2).sum())
    return float(slope), float(scatter / spread**2 + 1e-18)
