"""Trains one law under one plan. Each stage takes records and returns one."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Floats
from ..._base.native import core
from ..model.law import FittedLaw, Parameters, SearchableLaw
from . import shape
from .blanks import choose_fillers
from .calibration import calibrate, deviations, log_excess, stretched
from .centre import Centring, fit_centre
from .context import Context
from .extrapolation import fit_extrapolation
from .folds import cross_fit
from .sample import Sample, shuffled
from .trend import Space, Trend, choose_space, fit_trend
from .twins import weigh_twins

_OUTER_FOLDS = 3
_OUTER_ROWS = 6000
_LEAST_OUTER_ROWS = 12


@dataclass(frozen=True)
class Trained:
    """A law, with the stages that it rests on. `correlation` is as in `Plan`."""

    law: FittedLaw
    correlation: float
    trend: Trend
    space: Space
    centre: Centring


def train_law(sample: Sample, context: Context) -> Trained:
    """Calibrated on rows that no stage has seen: the reserve, or else each outer fold in turn."""
    trained = _train(sample, context)
    if sample.reserved.any() or sample.size < _LEAST_OUTER_ROWS or not context.recipe.calibration:
        return trained
    parameters = trained.law.parameters
    honest = stretched(parameters.shape, _outer_excess(sample, replace(context, tick=lambda: None)))
    return replace(trained, law=replace(trained.law, parameters=replace(parameters, shape=honest)))


def _train(sample: Sample, context: Context) -> Trained:
    trend = fit_trend(sample, context)
    space = choose_space(sample, trend, context)
    centre = fit_centre(sample, trend, space, context)
    law = shape.first_law(sample, trend, space, centre, context)
    if law.trainable:
        folds = cross_fit(sample, trend, space, centre, law, context)
        law = shape.train(law, sample, space, folds, context)
        law = shape.with_correlation(law, sample, trend, centre, folds, context)
        law = calibrate(law, sample, folds, centre.optimism, context)
        if sample.plan.kind in ("rows", "runs"):
            law = weigh_twins(law, sample, space, folds, context)
    parameters = Parameters(
        law.transforms,
        trend.feature_map(space.coordinates, centre.scale.fit),
        centre.blend,
        law.shape,
        choose_fillers(sample, trend, context),
        fit_extrapolation(sample, trend, centre),
    )
    return Trained(FittedLaw(parameters, centre.held_out), law.correlation, trend, space, centre)


def _outer_excess(sample: Sample, context: Context) -> Floats:
    """Repeats the whole training without each fold, and sees how much too narrow the laws are."""
    rows, table = sample.rows, sample.table
    chosen = np.arange(min(sample.size, _OUTER_ROWS))
    plan, found, weight = sample.plan.select(chosen), [], []
    for fold in replace(plan, buffer=0).folds(_OUTER_FOLDS):
        inner, outer = chosen[~fold.out], chosen[fold.queries]
        part = (
            shuffled(table.select(rows.order[inner]), plan.select(inner), context)
            if len(inner)
            else None
        )
        if not (part and part.can_hold_out):
            continue
        trained = _train(part, context)
        own = replace(part.plan, correlation=trained.correlation)
        searchable = SearchableLaw(trained.law, part.rows, own, context.threads)
        located = searchable.locate(rows.x[outer], context.threads)
        if located.starts is not None:
            # Laws with unknown cells are mixtures, whose width says little about their parts'.
            continue_with = np.flatnonzero(np.diff(located.starts) == 1)
            outer = outer[continue_with]
            located = searchable.locate(rows.x[outer], context.threads)
        axes = [transform.axis.native() for transform in trained.law.parameters.transforms]
        laws = core.Laws(searchable.source(located), axes, core.Kernel.epanechnikov, 2**28)
        found.append(deviations(laws, rows.y[outer], context))
        weight.append(rows.weight[outer])
    if not sum(map(len, found)):
        return np.zeros(len(table.axes))
    excess, error = log_excess(np.concatenate(found), np.concatenate(weight))
    lines = np.array([not axis.period for axis in table.axes])
    import os

    if os.environ.get("DBG"):
        print(
            "   outer",
            excess.round(2),
            [log_excess(a, b)[0].round(2) for a, b in zip(found, weight)],
        )
    return lines * np.maximum(excess, -0.05) / (1 + (error / 0.3) ** 2)
