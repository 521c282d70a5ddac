"""Trains one law under one plan. Each stage takes records and returns one."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Floats
from ..._holdout import Plan
from ..model.centres import HeldOut
from ..model.law import FittedLaw, Parameters, SearchableLaw
from ..model.transform import response_centres
from . import shape
from .additive import CrossFitter
from .balance import balance
from .blanks import choose_fillers
from .calibration import calibrate, deviations, log_excess
from .centre import Centring, fit_centre
from .context import Context
from .extrapolation import fit_extrapolation
from .folds import Stages, cross_fit
from .odds import fit_odds
from .pooling import fit_pooling
from .sample import Sample, shuffled
from .trend import Space, Trend, choose_space, fit_trend, fit_trend_variance
from .twins import weigh_twins

_OUTER_FOLDS = 3
_OUTER_ROWS = 3000
_LEAST_OUTER_ROWS = 12
# With this many independent rows, luck and learning are equally likely causes of a gain.
_LUCKY_UNITS = 60


@dataclass(frozen=True)
class Trained:
    """A law, with the stages that it rests on. `correlation` is as in `Plan`."""

    law: FittedLaw
    correlation: float
    trend: Trend
    space: Space
    centre: Centring

    def held_out_under(self, sample: Sample, plan: Plan) -> HeldOut:
        """For the law's own plan, or another."""
        if plan.block is self.space.held_out.plan.block:
            return self.space.held_out
        unreserved = replace(sample, plan=plan, reserved=np.zeros(sample.size, bool))
        fitter = CrossFitter(self.trend.additive, unreserved, self.trend.rows)
        return fitter.fit(self.trend.targets, self.trend.fit.variances).for_centres(
            self.space.known, plan
        )


def train_law(sample: Sample, context: Context) -> Trained:
    """Calibrated on rows that no stage has seen: the reserve, or else each outer fold in turn."""
    trained = _train(sample, context)
    if (
        sample.reserved.any()
        or not sample.is_small
        or sample.size < _LEAST_OUTER_ROWS
        or not context.recipe.calibration
    ):
        return trained
    parameters = trained.law.parameters
    excess = _outer_excess(
        sample, trained, replace(context, tick=lambda: None, effort=context.effort / 2)
    )
    honest = replace(parameters.shape, stretch=parameters.shape.stretch + excess)
    if pooled := honest.pooled:
        honest = replace(honest, pooled=replace(pooled, stretch=pooled.stretch + float(excess[0])))
    return replace(trained, law=replace(trained.law, parameters=replace(parameters, shape=honest)))


def _train(sample: Sample, context: Context) -> Trained:
    centred = sample.centred()
    trend = fit_trend(centred, context)
    odds = fit_odds(sample, trend.additive)
    space = choose_space(centred, trend, odds, context)
    centre = fit_centre(centred, trend, space, context)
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
    fits = [centre.scale.fit], [pooling.skew], odds.fits, [variance]
    parameters = Parameters(
        law.transforms,
        trend.feature_map(space.coordinates, *fits),
        centre.blend,
        law.shape,
        choose_fillers(sample, trend, context),
        fit_extrapolation(centred, trend, centre),
    )
    return Trained(FittedLaw(parameters, centre.held_out), law.correlation, trend, space, centre)


def _outer_excess(sample: Sample, whole: Trained, context: Context) -> Floats:
    """Repeats the whole training without each fold, and sees how much too narrow the laws are."""
    rows, table = sample.rows, sample.table
    chosen = np.arange(min(sample.size, _OUTER_ROWS))
    plan, found, weight, errors = sample.plan.select(chosen), [], [], []
    for fold in replace(plan, buffer=0).folds(_OUTER_FOLDS):
        # A row that stands for many coincidences never leaves whole.
        leaves = fold.queries & (plan.leaving == 1)
        inner, outer = chosen[~leaves], chosen[leaves]
        part = (
            shuffled(table.select(rows.order[inner].astype(np.intp)), plan.select(inner), context)
            if len(inner)
            else None
        )
        if not (part and part.can_hold_out and len(outer)):
            continue
        trained = _train(part, context)
        errors.append(_inner_error(part, trained))
        own = replace(part.plan, correlation=trained.correlation)
        searchable = SearchableLaw(trained.law, part.rows, own, context.threads)
        located = searchable.locate(rows.x[outer], context.threads)
        if located.starts is not None:
            # Laws with unknown cells are mixtures, whose width says little about their parts'.
            outer = outer[np.diff(located.starts) == 1]
            located = searchable.locate(rows.x[outer], context.threads)
        laws = searchable.laws(searchable.source(located), 2**28)
        found.append(deviations(laws, rows.y[outer], context))
        weight.append(rows.weight[outer])
    if not sum(map(len, found)):
        return np.zeros(len(table.axes))
    excess, error = log_excess(np.concatenate(found), np.concatenate(weight))
    # The whole fit's own errors are smaller than its parts' by what more rows teach, or by luck.
    gain = np.log(np.mean(errors, axis=0) / _inner_error(sample, whole)).clip(-0.5, 1.5)
    excess += gain * _LUCKY_UNITS / (_LUCKY_UNITS + whole.space.evidence)
    # Few folds are a noisy judge, and most fits are flattered by little.
    excess *= excess**2 / (
        excess**2 + (2.5 * error) ** 2 / (1 + 30 * whole.centre.optimism) + 1e-12
    )
    # A width that is known only roughly must be a little greater.
    excess = np.maximum(excess + 1.5 * max(error**2, 1 / whole.space.evidence), -0.05)
    return excess * np.array([not axis.period for axis in table.axes])


def _inner_error(sample: Sample, trained: Trained) -> Floats:
    """Each response's typical held-out error, in its own units."""
    transforms, y = trained.trend.transforms, sample.rows.y[sample.training]
    centres = response_centres(trained.centre.held_out, transforms)
    misses = [
        np.minimum(np.abs(t.backward(centre) - given), 3 * t.spread) + 1e-9 * t.spread + 1e-300
        for t, centre, given in zip(transforms, centres.T, y.T, strict=True)
    ]
    return np.average(misses, axis=1, weights=sample.centred().weight)
