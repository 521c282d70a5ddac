"""Fits a `DistributionRegressor`. Each stage takes records and returns one.

Constants without a stated source were chosen on the tables of bench/accuracy.py: on validation rows
of the main set, and on the public set.
"""

import numpy as np

from ..._holdout import Plan
from ..._input.table import Table
from ..fit import Parameters, RegressorFit, StoredRows
from . import local, shape
from .blanks import choose_fillers
from .calibration import calibrate
from .centre import fit_centre
from .context import Context
from .folds import cross_fit
from .sample import shuffled
from .trend import choose_space, fit_trend

#: The most steps that a fit reports.
TICKS = 3 * local.STEPS + shape.STEPS


def train(table: Table, plan: Plan, context: Context) -> RegressorFit:
    sample = shuffled(table, plan, context)
    trend = fit_trend(sample, context)
    space = choose_space(sample, trend, context)
    centre = fit_centre(sample, trend, space, context)
    law = shape.first_law(sample, trend, space, centre, context)
    if law.trainable:
        folds = cross_fit(sample, trend, space, centre, law, context)
        law = shape.train(law, space, folds, context)
        law = calibrate(law, folds, centre.optimism, context)

    features = trend.feature_map(space.coordinates, centre.scale)
    fillers = choose_fillers(sample, trend, context)
    parameters = Parameters(law.transforms, features, centre.blend, law.shape, fillers)
    order = sample.order.astype(np.int32)
    rows = StoredRows(sample.x, sample.y, sample.weight, order, centre.held_out)
    return RegressorFit(table.layout, rows, parameters)
