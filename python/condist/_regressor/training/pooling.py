"""Fits the part of a scalar law that rests on all the rows: its errors, skew and tails."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.special import ndtr, ndtri

from ..._additive.model import AdditiveFit
from ..._base.checks import Floats
from ..._base.native import core
from ..model.pooled import Pooled, mass_numbers, standardised
from ..model.transform import response_centres
from .centre import Centring
from .sample import Sample
from .tails import fit_tail, quantile_band
from .trend import Space, Trend

_EDGE, _STEP = core.EDGE_SCORE, core.SCORE_STEP
_SKEW_DOUBT = 3.0


@dataclass(frozen=True)
class Pooling:
    """`skew` is the additive model of how the errors lean, if there is a pooled law."""

    pooled: Pooled | None
    skew: AdditiveFit


def fit_pooling(sample: Sample, trend: Trend, space: Space, centre: Centring) -> Pooling:
    response, transform = sample.response, trend.transform
    level = trend.additive.constant(np.zeros(1))
    if not (response.is_pooled and response.rest_axis and transform.spread and sample.can_hold_out):
        return Pooling(None, level)
    y, follows = sample.rows.y[sample.training, 0], response.follows_centre
    rest = mass_numbers(response.masses, y) == 0
    if not rest.any():
        return Pooling(None, level)
    centres = response_centres(centre.held_out, [transform])[rest, 0] * follows
    # A noisy stretch that lies within one fold would be measured by the quiet rows' scale.
    scales = centre.scale.fitted if sample.plan.has_blocks else centre.scale.held_out
    log_scale = scales[rest, 0] * follows
    y, weight = y[rest], sample.weight[rest]
    rows = float(weight.sum() ** 2 / (weight**2 * sample.plan.leaving[sample.training][rest]).sum())
    errors = standardised(transform.forward(y), centres, log_scale, follows)

    order = np.argsort(errors, kind="stable")
    ranked = errors[order], weight[order]
    body = _body(*ranked, rows, transform.least_width * (not follows) / transform.spread)
    far = ndtr(np.array([-1, 1]) * core.FAR_SCORE)
    low, high = quantile_band(*ranked, far, rows)[1] if rows * far[0] > 1 else (-np.inf, np.inf)

    # The more rows have shown no surprise, the less room is left for one.
    broad = max(math.exp(-math.sqrt(rows) / 3.5) / (rows + 10), 1e-22)
    scores = np.arange(_EDGE, max(-ndtri(broad * 1e-3), 4.5), _STEP)
    tails = []
    for side in (-1, 1):
        at = np.interp([side * _EDGE, side * (_EDGE - 1)], _body_scores(), body)
        edge, inner = (transform.backward(centres + np.exp(log_scale) * error) for error in at)
        unit = np.maximum(side * (edge - inner), 1e-9 * transform.spread)
        last = np.interp(side * (_EDGE - _STEP), _body_scores(), body)
        step = side * (edge - transform.backward(centres + np.exp(log_scale) * last)) / unit
        past = (side * (y - edge) / unit).clip(-1e9, 1e9)
        tails.append(fit_tail(past, weight, rows, scores, float(np.median(step))))

    support = np.empty(0) if response.support is None else response.support
    usual = float(low), float(high)
    pooled = Pooled(
        body,
        tails[0],
        tails[1],
        usual,
        follows,
        broad,
        response.rest_axis,
        response.masses,
        support,
    )
    if not follows:
        return Pooling(pooled, level)
    leaning = np.zeros((len(rest), 1))
    below = (np.cumsum(ranked[1]) - ranked[1] / 2) / weight.sum()
    leaning[np.flatnonzero(rest)[order], 0] = _skew_scores(ndtri(below).clip(-3, 3))
    skew = trend.fitter.tune(leaning, None, updates=4, errors=leaning[:, 0], doubt=_SKEW_DOUBT).fit
    return Pooling(pooled, skew)


def _body_scores() -> Floats:
    return np.arange(-_EDGE, _EDGE + _STEP / 2, _STEP)


def _body(errors: Floats, weight: Floats, rows: float, least_slope: float) -> Floats:
    """The smoothest rising curve that the observed quantiles allow.

    Its steps are smoothed in logarithms, so that the density has no spike where they are small.
    """
    scores = _body_scores()
    lower, observed, upper = quantile_band(errors, weight, ndtr(scores), rows)
    least = _STEP * max(0.003 * np.ptp(observed), least_slope, 1e-9)
    steps, middles = np.maximum(np.diff(observed), least), scores[1:] - _STEP / 2
    precision, blurred = np.exp(-(middles**2) / 2), gaussian_filter1d(steps, 1.0, mode="nearest")

    def curve(tried: Floats) -> Floats:
        climb = np.append(0, np.cumsum(tried))
        return climb + np.median(observed - climb)

    def polynomial(degree: int) -> Floats:
        basis, logs = np.polynomial.legendre.legvander(middles / _EDGE, degree), np.log(blurred)
        gram, working = np.einsum("i,ia,ib->ab", precision, basis, basis), logs
        for _ in range(4):
            fitted = np.linalg.solve(gram, np.einsum("i,ia->a", precision * working, basis))
            logs = (basis * fitted).sum(axis=1)
            working = logs + np.minimum(steps / np.exp(logs) - 1, 3)
        return np.exp(logs)

    degree = int(np.clip(math.log(rows / 10, 3.5), 0, 4))
    for tried in (polynomial(degree), polynomial(degree + 2), blurred):
        if ((lower <= (found := curve(tried))) & (found <= upper)).all():
            return found
    return curve(np.maximum(steps, 0.7 * median_filter(steps, 5, mode="nearest")))


def _skew_scores(z: Floats) -> Floats:
    """Values whose mean is the skew, when normal scores are bent as in the core."""
    root = np.sqrt(1 + z**2 / 16)
    score = (z**3 - 3 * z) / root + (z**3 - z) / (16 * root**3)
    return (score - score.mean()) / max(score.var(), 1.0)
