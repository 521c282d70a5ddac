"""How much the rows that a window takes from one block repeat each other."""

from dataclasses import replace

import numpy as np

from .._additive.screening import ranked
from .._base.checks import Floats, Indices
from .._base.native import core
from .._holdout import Plan
from .._input.response import gap
from .cross_validation import evenly
from .fit import WindowFit

# These bound the cost at some tens of milliseconds. So many rows give a correlation to about 0.03.
_ASKED = 2000
_DONORS = 10_000
_WINDOWS = 200
# Many blocks with few rows from each say more than a few whole ones.
_PER_BLOCK = 32


def with_correlation(fit: WindowFit, threads: int) -> WindowFit:
    """The fit, with the correlation measured in its plan."""
    if not fit.plan.has_blocks or len(asked := _block_mates(fit.plan)) < 2:
        return fit
    # Local constants have no negative weights, whose products would cancel.
    mates = replace(fit.select(asked), windows=replace(fit.windows, degree=0, min_rows=0.0))
    windows = mates.weights(mates.x[evenly(len(asked), _WINDOWS)], threads)
    measured = mates.plan.with_correlation(windows, held_out_errors(fit, asked, threads))
    return replace(fit, plan=replace(fit.plan, correlation=measured.correlation))


def _block_mates(plan: Plan) -> Indices:
    """A sample of rows that tends to keep those of a block together."""
    rng, sizes = np.random.default_rng(0), np.bincount(plan.block)
    taken = np.minimum(sizes, max(_PER_BLOCK, _ASKED // len(sizes))) * (sizes > 1)
    taken *= rng.random(len(sizes)) * taken.sum() < _ASKED
    return np.flatnonzero(rng.random(len(plan.block)) * sizes[plan.block] < taken[plan.block])


def held_out_errors(fit: WindowFit, asked: Indices, threads: int) -> Floats:
    """The ranks of these rows' errors when their blocks are held out."""
    # The first and the last block leave every query some rows, however small they are.
    ends = [fit.plan.block.argmin(), fit.plan.block.argmax()]
    donors = np.unique(np.concatenate([asked, evenly(len(fit.x), _DONORS), ends]))
    discrete = replace(fit.windows, bandwidth_y=np.empty(0), tail=0.0)
    part = replace(fit.select(donors), windows=discrete)
    laws = part.laws(fit.x[asked], 0, threads, np.searchsorted(donors, asked))
    errors, half = [], np.array([[0.5]])
    for j, axis in enumerate(fit.axes):
        centre = core.Quantity.mean if axis.period else core.Quantity.icdf
        found = laws.read(np.arange(len(asked)), j, centre, half, threads)[:, 0]
        errors.append(gap(fit.y[asked, j], found, axis.period))
    return ranked(np.column_stack(errors))
