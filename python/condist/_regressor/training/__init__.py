"""Fits a `DistributionRegressor`: a near law, a far law, or both and a gate between them.

Constants without a stated source were chosen on the tables of bench/accuracy.py: on validation rows
of the main set, and on the public set.
"""

from dataclasses import replace

import numpy as np

from ..._holdout import Plan
from ..._input.table import Table
from ..fit import RegressorFit
from . import local, shape
from .clusters import find_clusters, fit_gate
from .context import Context
from .law import train_law
from .sample import shuffled

#: The most steps that a fit reports.
TICKS = 2 * (3 * local.STEPS + shape.STEPS)


def train(table: Table, plan: Plan, context: Context) -> RegressorFit:
    sample = shuffled(table, plan, context)
    blocks = sample.plan if plan.has_blocks else None
    near = far = gate = None
    if plan.among_rows:
        by_row = sample.under(sample.plan.row_by_row())
        trained = train_law(by_row, context)
        near = trained.law
        if blocks is None and table.groups is None and sample.can_hold_out:
            blocks = find_clusters(by_row, trained, context)
        if blocks:
            gate = fit_gate(by_row, trained, blocks, context)
    if blocks:
        trained = train_law(sample.under(blocks), context)
        far = trained.law
        plan = replace(blocks, correlation=trained.correlation).select(
            np.argsort(sample.rows.order)
        )
    return RegressorFit(table.layout, plan, sample.rows, near, far, gate)
