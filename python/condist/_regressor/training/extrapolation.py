"""Finds which trends the outermost rows bear out, and how much a hole in the data hides."""

import numpy as np

from ..._base.checks import Floats
from ..model.extrapolation import Extrapolation
from ..model.transform import response_centres
from .centre import Centring
from .sample import Sample
from .trend import Trend

_ROWS = 20_000
# The rows between these levels of a column propose a slope, and those beyond them check it.
_INNER, _OUTER = 0.5, 0.8
# Even a slope that every row bears out is doubted by this share of itself.
_LEAST_DOUBT = 0.05


def fit_extrapolation(sample: Sample, trend: Trend, centre: Centring) -> Extrapolation:
    x, first = sample.rows.x, slice(min(sample.size, _ROWS))
    low, high = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
    slope, doubt = np.zeros((2, 2, x.shape[1], len(trend.transforms)))
    # An angle has two targets and no trend to continue.
    widths = np.array([2 if transform.period else 1 for transform in trend.transforms])
    lines, outputs = widths == 1, (np.cumsum(widths) - 1)[widths == 1]
    errors = (trend.targets - trend.fit.fitted)[first, outputs]
    weight, block = sample.weight[first], sample.plan.block[first]
    for profile, effect in zip(trend.additive.profiles, trend.fit.effects, strict=True):
        j = profile.knots.column
        if profile.kind != "number" or len(profile.knots.at) == 1:
            continue
        low[j], high[j] = np.nanmin(x[:, j]), np.nanmax(x[:, j])
        present = np.flatnonzero(~np.isnan(column := x[first, j]) & (weight > 0))
        if not len(present) or not lines.any():
            continue
        own = [np.interp(column[present], profile.knots.at, effect[:-1, c]) for c in outputs]
        partial, place = (
            np.transpose(own) + errors[present],
            (column[present] - low[j]) / (high[j] - low[j]),
        )
        # Among many columns, one that shows no effect most likely has none beyond its range.
        prior = (3 * np.ptp(own, axis=1)) ** 2 + 1 / len(trend.additive.profiles) ** 2
        for side, outwards in enumerate((-place, place)):
            slope[side, j, lines], doubt[side, j, lines] = _onward_slope(
                outwards, partial, weight[present], block[present], prior
            )
    signal = response_centres(centre.held_out[first], trend.transforms).std(axis=0) * lines
    return Extrapolation(low, high, slope, doubt, signal, centre.far_share)


def _onward_slope(
    x: Floats, y: Floats, weight: Floats, block: np.ndarray, prior: Floats
) -> tuple[Floats, Floats]:
    """The slope with which y continues as x grows, and its standard error.

    `prior` is the variance of slopes before these rows are seen.
    """
    values = np.unique(x)
    middle, edge = np.quantile(x, [_INNER, _OUTER], method="lower")
    # Where values are few or heaped, each band still spans two of them.
    edge = min(edge, values[max(len(values) - 2, 0)])
    middle = min(middle, values[max(np.searchsorted(values, edge) - 1, 0)])
    (inner, inner_error), (outer, outer_error) = (
        _slope(x[band], y[band], weight[band], block[band])
        for band in ((x >= middle) & (x <= edge), x >= edge)
    )
    error = np.minimum(inner_error, outer_error)
    # Bands that agree to within their noise share the better one's slope; others, the gentler.
    excess = np.maximum((inner - outer) ** 2 - inner_error**2 - outer_error**2, 0)
    pooled = (inner * outer_error**2 + outer * inner_error**2) / (inner_error**2 + outer_error**2)
    gentler = np.where(inner * outer > 0, np.sign(outer) * np.minimum(abs(inner), abs(outer)), 0.0)
    found = np.where(excess > 0, gentler, pooled) * (middle < edge)
    found *= np.maximum(1 - 4 * error**2 / (found**2 + 1e-300), 0)
    # A bend in a narrow inner band says little about a long tail.
    relevance = min((edge - middle) / (values[-1] - edge + 1e-300), 1.0)
    missed = np.maximum((found - outer) ** 2 - outer_error**2, 0)
    variance = outer_error**2 + relevance**2 * excess + missed + (_LEAST_DOUBT * found) ** 2
    return found * prior / (prior + error**2), np.sqrt(variance * prior / (prior + outer_error**2))


def _slope(x: Floats, y: Floats, weight: Floats, block: np.ndarray) -> tuple[Floats, Floats]:
    """By least squares, with a standard error that allows for errors shared within blocks."""
    x, y = (part - np.average(part, axis=0, weights=weight) for part in (x, y))
    # The ridge is a prior deviation of ten, in the transformed response's spread per range.
    spread = (weight * x**2).sum() + 0.01 * np.average(y**2, axis=0, weights=weight) + 1e-12
    slope = ((weight * x)[:, None] * y).sum(axis=0) / spread
    scores = (weight * x)[:, None] * (y - x[:, None] * slope)
    shared = np.array([(np.bincount(block, score) ** 2).sum() for score in scores.T])
    return slope, np.sqrt(np.maximum(shared, (scores**2).sum(axis=0))) / spread + 1e-9
