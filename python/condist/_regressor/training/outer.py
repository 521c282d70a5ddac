"""Calibrates a fit on few rows or blocks, by repeating all its training on outer folds."""

import math
from dataclasses import replace

import numpy as np

from ..._base.checks import Floats, Indices
from ..model.law import SearchableLaw
from ..progress import silent
from .calibration import deviations, log_excess
from .centre import centre_errors
from .context import Context
from .law import Trained, train_stages
from .sample import Sample, shuffled

_FOLDS, _EFFORT = 3, 0.4
_MOST_ROWS, _LEAST_ROWS = 3000, 12
# With this many independent rows, luck and learning are equally likely causes of a gain.
_LUCKY_UNITS = 60


def train_law(sample: Sample, context: Context) -> Trained:
    """Calibrated on rows that no stage has seen: the reserve, or else each outer fold in turn."""
    trained = train_stages(sample, context)
    needs_folds = sample.is_small and not sample.reserved.any() and sample.size >= _LEAST_ROWS
    if not (needs_folds and context.recipe.calibration) or trained.trend.transform.period:
        return trained
    recipe, effort = replace(context.recipe, balance=False), context.effort * _EFFORT
    excess = _excess(sample, trained, replace(context, recipe=recipe, tick=silent, effort=effort))
    shape = trained.law.parameters.shape
    pooled = shape.pooled and replace(shape.pooled, stretch=shape.pooled.stretch + excess)
    shape = replace(shape, stretch=shape.stretch + excess, pooled=pooled)
    parameters = replace(trained.law.parameters, shape=shape)
    return replace(trained, law=replace(trained.law, parameters=parameters))


def _excess(sample: Sample, whole: Trained, context: Context) -> float:
    """The log of the factor by which the laws are too narrow."""
    rows, chosen = sample.rows, np.arange(min(sample.size, _MOST_ROWS))
    plan, found, weight, errors = sample.plan.select(chosen), [], [], []
    for fold in plan.folds(_FOLDS):
        # A row that stands for many coincidences never leaves whole.
        leaves = fold.queries & (plan.leaving == 1)
        if leaves.all() or not leaves.any():
            continue
        table = sample.table.select(rows.order[chosen[~leaves]].astype(np.intp))
        if not (part := shuffled(table, plan.select(~leaves), context)).can_hold_out:
            continue
        trained = train_stages(part, context)
        asked, laws = _judged(sample, chosen[leaves], part, trained, context)
        errors.append(_inner_error(part, trained))
        found.append(laws)
        weight.append(rows.weight[asked])
    if not sum(map(len, found)):
        return 0.0
    excess, error = log_excess(np.concatenate(found), np.concatenate(weight))
    # The whole fit's own errors are smaller than its parts' by what more rows teach, or by luck.
    gain = min(max(math.log(np.mean(errors) / _inner_error(sample, whole)), -0.5), 1.5)
    excess += gain * _LUCKY_UNITS / (_LUCKY_UNITS + whole.space.evidence)
    # Few folds are a noisy judge, and most fits are flattered by little.
    excess *= excess**2 / (excess**2 + (2.5 * error) ** 2 / (1 + 30 * whole.centre.optimism))
    # A width that is known only roughly must be a little greater.
    return max(excess + 1.5 * max(error**2, 1 / whole.space.evidence), -0.05)


def _judged(
    sample: Sample, asked: Indices, part: Sample, trained: Trained, context: Context
) -> tuple[Indices, Floats]:
    """Those of the sample's `asked` rows that can judge the part's law, and their deviations."""
    plan = replace(part.plan, correlation=trained.correlation)
    law = SearchableLaw(trained.law, part.rows, plan, context.threads)
    if (starts := law.parameters.fillers.completed(sample.rows.x[asked])[1]) is not None:
        # Laws with unknown cells are mixtures, whose width says little about their parts'.
        asked = asked[np.diff(starts) == 1]
    laws = law.laws(law.source(law.locate(sample.rows.x[asked], context.threads)), 2**28)
    return asked, deviations(laws, sample.rows.y[asked], context)


def _inner_error(sample: Sample, trained: Trained) -> float:
    spread, errors = (
        trained.trend.transform.spread,
        centre_errors(sample, trained.trend, trained.centre),
    )
    typical = np.average(np.minimum(errors, 3 * spread), weights=sample.centred().weight)
    return float(typical + 1e-9 * spread + 1e-300)
