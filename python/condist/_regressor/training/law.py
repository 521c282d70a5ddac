"""Trains one law under one plan. Each stage takes records and returns one."""

from dataclasses import dataclass, replace

import numpy as np

from ..._holdout import Plan
from ..model.centres import HeldOut
from ..model.law import FittedLaw, Parameters
from . import shape
from .additive import CrossFitter
from .balance import balance
from .blanks import choose_fillers
from .calibration import calibrate
from .centre import Centring, fit_centre
from .context import Context
from .extrapolation import fit_extrapolation
from .folds import Stages, cross_fit
from .network import train_network
from .odds import fit_odds
from .pooling import fit_pooling
from .sample import Sample
from .trend import Space, Trend, choose_space, fit_trend, fit_trend_variance
from .twins import weigh_twins


@dataclass(frozen=True)
class Trained:
    """A law, with the stages that it rests on. `correlation` is as in `Plan`."""

    law: FittedLaw
    correlation: float
    trend: Trend
    space: Space
    centre: Centring

    def held_out_under(self, sample: Sample, plan: Plan) -> HeldOut:
        """For the law's own plan, or another. The networks keep their own folds."""
        own = self.space.held_out
        if plan.block is own.plan.block:
            return own
        unreserved = replace(sample, plan=plan, reserved=np.zeros(sample.size, bool))
        fitter = CrossFitter(self.trend.additive, unreserved, self.trend.rows)
        trend = fitter.fit(self.trend.targets, self.trend.fit.variances)
        return replace(trend.for_centres(self.space.known, plan), network=own.network)


def train_stages(sample: Sample, context: Context) -> Trained:
    centred = sample.centred()
    trend = fit_trend(centred, context)
    odds = fit_odds(sample, trend.additive)
    space = choose_space(centred, trend, odds, context)
    taught = train_network(centred, trend.transform, space, context)
    if taught:
        space = replace(space, held_out=replace(space.held_out, network=taught.held_out))
    centre = fit_centre(centred, trend, space, taught and taught.centre, context)
    pooling = fit_pooling(sample, trend, space, centre)
    stages = Stages(trend, odds, space, centre, pooling)
    law = shape.first_law(sample, stages, context)
    if law.trainable:
        folds = cross_fit(sample, stages, law, context)
        law = shape.train(law, sample, space, folds, context)
        law = shape.with_correlation(law, sample, trend, centre, folds, context)
        law = calibrate(law, sample, folds, centre, trend.sufficiency, context)
        law = balance(law, stages.held_out_rows(sample, law), folds, context)
        if sample.plan.kind in ("rows", "runs"):
            law = weigh_twins(law, sample, space, folds, context)
    variance = fit_trend_variance(centred, trend, space, centre.blend)
    fits = [centre.scale.additive.fit], [pooling.skew], odds.fits, [variance]
    parameters = Parameters(
        (law.transform,),
        trend.feature_map(space.coordinates, *fits),
        centre.blend,
        law.shape,
        choose_fillers(sample, trend, context),
        fit_extrapolation(centred, trend, centre),
    )
    fitted = FittedLaw(parameters, centre.held_out, centre.scale.added)
    return Trained(fitted, law.correlation, trend, space, centre)
