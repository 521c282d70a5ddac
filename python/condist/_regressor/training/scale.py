"""The scale of a centre's errors: an additive model, and what a network adds to it."""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import Floats
from .additive import CrossFit
from .mixing import stands_out
from .sample import Sample
from .trend import SCALE_DOUBT, Trend

# From bench/constants.py.
_NETWORK_DOUBT = 1.0


@dataclass(frozen=True)
class Scale:
    """On the log scale, at the training rows. `added` is `share` times the network's, held out."""

    additive: CrossFit
    added: Floats
    share: float

    @property
    def fitted(self) -> Floats:
        return self.additive.fit.fitted + self.added[:, None]

    @property
    def held_out(self) -> Floats:
        return self.additive.held_out + self.added[:, None]


def fit_scale(sample: Sample, trend: Trend, errors: Floats, offered: Floats) -> Scale:
    """Fits `scale_targets`. The network's `offered` scale counts as far as it clearly adds."""

    def tuned(targets: Floats) -> CrossFit:
        return trend.fitter.tune(targets, trend.scale.variances, updates=2, doubt=SCALE_DOUBT)

    alone, share = tuned(errors), 0.0
    if offered.any():
        smooth = trend.fitter.fit(offered[:, None], alone.fit.variances).held_out[:, 0]
        fresh, weight = offered - smooth, sample.tuning_weight
        scores = weight * fresh * (errors - alone.held_out)[:, 0]
        noise = np.sqrt((np.bincount(sample.plan.block[sample.training], scores) ** 2).sum())
        slope = scores.sum() / ((weight * fresh**2).sum() + 1e-300)
        share = round(
            float(np.clip(slope, 0, 1) * stands_out(scores.sum(), _NETWORK_DOUBT * noise)), 3
        )
    added = share * offered
    return Scale(tuned(errors - added[:, None]) if share else alone, added, share)
