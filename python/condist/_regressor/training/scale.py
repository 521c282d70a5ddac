"""The scale of a centre's errors: an additive model, and what the centres add to it."""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import Floats
from .additive import CrossFit
from .mixing import stands_out
from .sample import Sample
from .trend import SCALE_DOUBT, Trend

# From bench/constants.py.
_OFFER_DOUBT = 1.0


@dataclass(frozen=True)
class Scale:
    """On the log scale, at the training rows. `added` is the offers times their `slopes`."""

    additive: CrossFit
    added: Floats
    slopes: tuple[float, ...]

    @property
    def fitted(self) -> Floats:
        return self.additive.fit.fitted + self.added[:, None]

    @property
    def held_out(self) -> Floats:
        return self.additive.held_out + self.added[:, None]


def fit_scale(sample: Sample, trend: Trend, errors: Floats, offers: Floats) -> Scale:
    """Fits `scale_targets`. Each column of held-out `offers` counts as far as it clearly adds."""

    def tuned(targets: Floats) -> CrossFit:
        return trend.fitter.tune(targets, trend.scale.variances, updates=2, doubt=SCALE_DOUBT)

    alone, slopes = tuned(errors), np.zeros(offers.shape[1])
    if offers.any():
        left, weight = (errors - alone.held_out)[:, 0], sample.tuning_weight
        smooth = trend.fitter.fit(offers, alone.fit.variances).held_out
        for k, fresh in enumerate((offers - smooth).T):
            scores = weight * fresh * left
            noise = np.sqrt((np.bincount(sample.plan.block[sample.training], scores) ** 2).sum())
            slope = scores.sum() / ((weight * fresh**2).sum() + 1e-300)
            trust = stands_out(scores.sum(), _OFFER_DOUBT * noise)
            slopes[k] = round(float(np.clip(slope, 0, 1) * trust), 3)
            left = left - slopes[k] * fresh
    added = (offers * slopes).sum(axis=1)
    additive = tuned(errors - added[:, None]) if slopes.any() else alone
    return Scale(additive, added, tuple(slopes.tolist()))
