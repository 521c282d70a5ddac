"""Fits one tail of the standardised errors, as light or as heavy as they show it to be.

A tail is G = scale * (exp(shape * w) - 1) / shape. If w is the normal score past the edge, this
holds normal and lognormal tails exactly. If w is exponential, it is the generalised Pareto law.
"""

import math

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from ..._base.checks import Floats
from ..._base.native import core

_EDGE = core.EDGE_SCORE
_EDGE_SHARE = float(ndtr(-_EDGE))
_POINTS = 150
# In normal scores: how quickly a tail forgets the body's slope.
_JOIN = 0.3
# The shapes tried, for normal and for exponential w. A Pareto shape is about half as large.
_SHAPES = np.arange(-20, 37)[:, None] / 20 * np.array([1.0, 0.6]) + 1e-9
_SCALE_STEPS = np.linspace(-3, 3, 7)
# Priors: the deviations of the shape and of the log scale, and the extra odds of a normal tail.
_SHAPE_DEVIATION, _SCALE_DEVIATION, _NORMAL_ODDS = 0.45, 0.4, 8.0
#: Fitted quantiles stay within this many standard errors of the observed ones.
BAND = 2.5


def quantile_band(values: Floats, weight: Floats, levels: Floats, rows: float) -> Floats:
    """Lower limits, estimates and upper limits of quantiles, from ascending values."""
    below = (np.cumsum(weight) - weight / 2) / weight.sum()
    # As i / (n + 1), which is the chance that a new value is below the i-th.
    below = (below * rows + 0.5) / (rows + 1)
    angle, margin = np.arcsin(np.sqrt(levels)), BAND / (2 * math.sqrt(rows))
    lower, upper = (np.sin(np.clip(angle + side * margin, 0, np.pi / 2)) ** 2 for side in (-1, 1))
    return np.array(
        [
            np.interp(lower, below, values, left=-np.inf),
            np.interp(levels, below, values),
            np.interp(upper, below, values, right=np.inf),
        ]
    )


def fit_tail(past: Floats, weight: Floats, rows: float, scores: Floats, step: float) -> Floats:
    """The tail at `scores`, which start at the edge.

    `past` is each row's distance past the edge, negative for most. They are worth `rows` rows.
    `step` is the body's last, from which the tail's set out so that the density has no jump.
    """
    order = np.argsort(past, kind="stable")
    past, weight = past[order], weight[order] * (rows / weight.sum())
    beyond = past > 0
    # No data speak for a power law far beyond the last of them, and its mean might be infinite.
    last, seen = -ndtri(min(0.01 / rows, 1e-4)), -ndtri(min(1 / rows, 0.01))
    slopes = np.diff(_posterior_tail(past[beyond], weight[beyond], np.minimum(scores, last + 1)))
    slopes = np.where(scores[1:] > last, np.interp(last, scores[1:], slopes), slopes)
    # Nor do they show that a tail ends just past them.
    slopes = np.where(
        scores[1:] > seen, np.maximum(slopes, np.interp(seen, scores[1:], slopes) / 2), slopes
    )
    slopes *= np.clip(step / slopes[0], 0.3, 3) ** np.exp(-(scores[1:] - _EDGE) / _JOIN)
    lower, _, upper = quantile_band(past, weight, ndtr(scores[1:]), rows)
    return np.append(
        0.0, _rising(np.cumsum(slopes).clip(lower, upper), 0.5 * np.minimum(slopes, slopes[0]))
    )


def _rising(values: Floats, least_steps: Floats) -> Floats:
    """The least sequence at or above `values` that rises from 0 by at least these steps."""
    climb = np.cumsum(least_steps)
    return climb + np.maximum.accumulate(np.maximum(values - climb, 0))


def _posterior_tail(past: Floats, weight: Floats, scores: Floats) -> Floats:
    if len(past) > _POINTS:
        # The outermost values stay apart, since they say most about the shape.
        rank = np.arange(len(past), 0, -1)
        part = np.unique(
            -(np.log1p(rank / 30) * (_POINTS / np.log1p(len(past) / 30))).astype(np.intp),
            return_inverse=True,
        )[1]
        total = np.bincount(part, weight).astype(np.float64)
        past, weight = np.bincount(part, weight * past) / total, total
    hazard = math.exp(-(_EDGE**2) / 2) / math.sqrt(2 * math.pi) / _EDGE_SHARE

    def base(z: Floats) -> Floats:
        """Both kinds of w, of shape (2, len(z)). They rise equally fast at the edge."""
        return np.array([z - _EDGE, (math.log(_EDGE_SHARE) - log_ndtr(-z)) / hazard])

    # Axes: the shape, the kind of w, the scale, and the value.
    shape = (_SHAPES * [1, hazard])[:, :, None, None]
    expected, count = _SHAPES[:, :1, None, None] / 2, weight.sum()
    log_scale = expected + _SCALE_DEVIATION * _SCALE_STEPS[:, None] + 0 * shape
    if count:
        # Each shape's scales lie about the one that fits the median.
        median = past[np.searchsorted(np.cumsum(weight), count / 2)]
        halfway = base(-ndtri(np.array([_EDGE_SHARE / 2])))[:, None]
        fitting = np.log(median * shape / np.expm1(shape * halfway))
        precision = 1 / _SCALE_DEVIATION**2 + count / 2
        log_scale = expected + (fitting - expected) * (count / 2 / precision)
        log_scale = log_scale + _SCALE_STEPS[:, None] / math.sqrt(precision)

    grown = np.log(np.maximum(1 + shape * past * np.exp(-log_scale), 1e-300))
    w = grown / shape
    by_w = -((w[:, 0] + _EDGE) ** 2 - _EDGE**2) / 2, -hazard * w[:, 1]
    evidence = ((np.stack(by_w, axis=1) - grown - log_scale) * weight).sum(axis=-1)
    evidence -= (((log_scale - expected) / _SCALE_DEVIATION) ** 2 / 2)[..., 0]
    evidence -= (_SHAPES[:, :1, None] / _SHAPE_DEVIATION) ** 2 / 2 + [[0.0], [1.0]]
    evidence[np.abs(_SHAPES[:, 0]).argmin(), 0] += math.log(_NORMAL_ODDS)
    posterior = np.exp(evidence - evidence.max())[..., None]
    tails = np.expm1(shape * base(scores[1:])[:, None]) / shape
    logs = (posterior * (log_scale + np.log(tails))).sum(axis=(0, 1, 2)) / posterior.sum()
    return np.append(0.0, np.exp(logs))
