"""Fits a `DistributionRegressor`: a near law, a far law, or both and a gate between them.

Constants without a stated source were chosen on the tuning tables of bench/accuracy.py.
"""

from dataclasses import replace

import numpy as np

from ..._holdout import Plan
from ..._input.table import Table
from ..._input.units import find_units
from ..fit import RegressorFit
from . import local, shape
from .clusters import Clusters, find_clusters
from .context import Context
from .gate import fit_gate
from .outer import train_law
from .sample import shuffled

#: The most steps that a fit reports.
TICKS = 2 * (3 * local.STEPS + shape.STEPS)
# On shuffled panels, a far law beside a near one was no better with more.
_FAR_EFFORT = 0.3
_NO_GAIN = (
    "Close rows resemble each other, but a law learned without them was no better on new ones."
)


def train(table: Table, plan: Plan, context: Context) -> RegressorFit:
    """For a table with one response."""
    (axis,) = table.axes
    units = None if axis.period else find_units(table.y[:, 0], table.weight)
    if units:
        table = replace(table, y=units.inner(table.y), axes=(units.inner_axis(axis),))
    return replace(_train_laws(table, plan, context), units=units)


def _train_laws(table: Table, plan: Plan, context: Context) -> RegressorFit:
    sample = shuffled(table, plan, context)
    rows, stored_order = sample.rows, np.argsort(sample.rows.order)
    if not plan.among_rows:
        far = train_law(sample, context)
        return RegressorFit(
            table.layout, replace(plan, correlation=far.correlation), rows, None, far.law, None
        )

    by_row = sample.under(sample.plan.row_by_row())
    near = train_law(by_row, context)
    clusters = Clusters(sample.plan) if plan.has_blocks else None
    if not clusters and table.groups is None and sample.can_hold_out:
        clusters = find_clusters(by_row, near, context)
    if clusters:
        blocks = clusters.plan
        # Beside a near law, the far one answers few queries, and fine detail is lost on those.
        plain = replace(context.recipe, quadratic=False, kriging=False, linear=True)
        far = train_law(sample.under(blocks), replace(context, recipe=plain, effort=_FAR_EFFORT))
        if gate := clusters.gate or fit_gate(by_row, near, far, blocks, context):
            blocks = replace(blocks, correlation=far.correlation).select(stored_order)
            return RegressorFit(table.layout, blocks, rows, near.law, far.law, gate)
        plan = replace(plan.row_by_row(), reason=_NO_GAIN)
    return RegressorFit(table.layout, plan, rows, near.law, None, None)
