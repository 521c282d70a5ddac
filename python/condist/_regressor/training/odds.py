"""Additive logistic models of whether a response is in each mass."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ..._additive.model import Additive, AdditiveFit
from ..._base.checks import Floats
from ..model.pooled import mass_numbers
from .additive import CrossFitter
from .sample import Sample

_STEPS, _LONGEST_STEP = 7, 6.0
# With fewer rows in or out of a mass, no column's effect could be told from chance.
_LEAST_EVENTS = 8
_DOUBT = 1.3


@dataclass(frozen=True)
class Odds:
    """Per mass, its log odds among the rows in no earlier mass. `held_out` has a column each."""

    fits: tuple[AdditiveFit, ...]
    held_out: Floats

    @property
    def fitted(self) -> Floats:
        return np.column_stack([self.held_out[:, :0], *(fit.fitted for fit in self.fits)])


def fit_odds(sample: Sample, additive: Additive) -> Odds:
    masses = sample.response.masses
    number = mass_numbers(masses, sample.rows.y[sample.training, 0])
    fits, held_out = [], np.empty((sample.size, len(masses)))
    for k in range(len(masses)):
        weight = sample.weight * ((number == 0) | (number > k))
        fit, held_out[:, k] = _logistic(sample, additive, (number == k + 1) * 1.0, weight)
        fits.append(fit)
    return Odds(tuple(fits), held_out)


def _logistic(
    sample: Sample, additive: Additive, event: Floats, weight: Floats
) -> tuple[AdditiveFit, Floats]:
    """Newton's method, each step of which is a weighted additive fit."""
    events, total = (weight * event).sum(), weight.sum()
    fit = additive.constant(logit(np.clip([events / max(total, 1e-300)], 1e-9, 1 - 1e-9)))
    held_out = fit.fitted[:, 0]
    if min(events, total - events) < _LEAST_EVENTS or not sample.can_hold_out:
        return fit, held_out
    variances = None
    for step in range(_STEPS):
        share = expit(fit.fitted[:, 0]).clip(1e-4, 1 - 1e-4)
        # A full step from a small chance to an event would overshoot far.
        curvature = np.maximum(share * (1 - share), np.abs(event - share) / _LONGEST_STEP)
        working = fit.fitted + ((event - share) / curvature)[:, None]
        if step < _STEPS - 1:
            rows = additive.weighted(weight * curvature)
            fit = additive.fit(
                working, rows, variances, 1, inflation=_DOUBT, noise=1.0, leverage=False
            )
            variances = fit.variances
        else:
            fitter = CrossFitter(additive, sample, additive.weighted(weight * curvature))
            last = fitter.tune(working, variances, 2, doubt=_DOUBT, noise=1.0)
            fit, held_out = last.fit, last.held_out[:, 0].clip(-30, 30)
    # Whatever the steps leave undone, the chances add up to the events.
    shift = 0.0
    for _ in range(4):
        share = expit(fit.fitted[:, 0] + shift)
        slope = (weight * share * (1 - share)).sum() + 1e-9
        shift += np.clip((events - (weight * share).sum()) / slope, -1, 1)
    return replace(
        fit, intercept=fit.intercept + shift, fitted=fit.fitted + shift
    ), held_out + shift
