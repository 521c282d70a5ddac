"""Shares the additive models' knots among the columns of a wide table."""

import numpy as np

from .._base.checks import Floats, Indices

_DETAILED_COLUMNS = 24
_SURE_COLUMNS = 60
# The additive solve is cubic in the columns.
_MAX_COLUMNS = 500
_ROWS = 5000
_BINS = 6
# Enough for a line.
_FEW_KNOTS = 3


def knots_per_column(x: Floats, y: Floats, is_category: np.ndarray, knots: int) -> Indices:
    """`knots` for the columns that say most about y alone, few for others, and 0 for the rest."""
    counts = np.full(x.shape[1], knots)
    if x.shape[1] <= _DETAILED_COLUMNS:
        return counts
    x, y = x[:_ROWS], y[:_ROWS]
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in y.T]) / len(y)
    # How high a response is, and how far out.
    traits = np.hstack([ranks, np.abs(ranks - ranks.mean(axis=0))])
    traits = (traits - traits.mean(axis=0)) / (traits.std(axis=0) + 1e-12)
    evidence = [_evidence(x[:, j], traits, is_category[j]) for j in range(x.shape[1])]
    order = np.argsort(-np.round(evidence, 9), kind="stable")
    counts[order[_DETAILED_COLUMNS:]] = _FEW_KNOTS
    # Beyond the first few dozen, a column must look better than noise to be worth its cost.
    kept = np.count_nonzero(np.array(evidence) > 0.5)
    counts[order[max(min(kept, len(x) // 5, _MAX_COLUMNS), _SURE_COLUMNS) :]] = 0
    return counts


def _evidence(column: Floats, traits: Floats, is_category: bool) -> float:
    """The standardised chi-square of the traits' means over the column's bins."""
    coarse = np.searchsorted(np.sort(column), column) * _BINS // len(column)
    bins = np.unique(column if is_category else coarse, return_inverse=True)[1]
    sizes = np.bincount(bins)
    if len(sizes) == 1:
        return -np.inf
    square = sum((np.bincount(bins, trait) ** 2 / sizes).sum() for trait in traits.T)
    freedom = (len(sizes) - 1) * traits.shape[1]
    return float((square - freedom) / np.sqrt(2 * freedom))
