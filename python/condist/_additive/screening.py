"""Shares the additive models' knots among the columns of a wide table."""

import numpy as np

from .._base.checks import Flags, Floats, Indices

# The strongest columns share so many knots for fine detail. The next get smooth curves, and the
# rest lines. From bench/constants.py.
_DETAILED_KNOTS, _CURVED_COLUMNS = 340, 24
_SURE_COLUMNS = 60
# The additive solve is cubic in the columns.
_MAX_COLUMNS = 500
_ROWS = 5000
_BINS = 6
_CURVE_KNOTS, _LINE_KNOTS = 8, 2


def knots_per_column(x: Floats, y: Floats, is_category: Flags, rows: int = 0) -> Indices:
    """Many for the columns that say most about y, few for others, and 0 for the rest.

    `rows` is how many will be fitted, if that is more than these.
    """
    counts = np.full(x.shape[1], int(np.clip(1.5 * max(rows, len(x)) ** 0.4, 4, 48)))
    # A line costs the solve about as much as two knots.
    detailed = np.clip((_DETAILED_KNOTS - 2 * x.shape[1]) // counts[0], 3, _CURVED_COLUMNS)
    if x.shape[1] <= detailed:
        return counts
    x, y = x[:_ROWS], y[:_ROWS]
    is_fine = ~is_category & ((np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0) >= _CURVE_KNOTS)
    ranks = ranked(y)
    # How high a response is, and how far out.
    traits = _standardised(np.hstack([ranks, np.abs(ranks)]))
    evidence = np.array([_evidence(x[:, j], traits, is_category[j]) for j in range(x.shape[1])])
    order = most_telling(x, np.maximum(evidence, 0) + 1e-3 * np.exp(np.minimum(evidence, 0)))
    counts[order[is_fine[order]][detailed:]] = min(_CURVE_KNOTS, counts[0])
    counts[order[_CURVED_COLUMNS:]] = _LINE_KNOTS
    # Beyond the first few dozen, a column must look better than noise to be worth its cost.
    kept = np.count_nonzero(evidence > 0.5)
    counts[order[max(min(kept, len(x) // 5, _MAX_COLUMNS), _SURE_COLUMNS) :]] = 0
    return counts


def most_telling(x: Floats, merit: Floats) -> Indices:
    """The columns by falling merit, each less the share of it that an earlier one repeats."""
    ranks, order = ranked(x[:500]), []
    fresh, waiting = np.ones(len(merit)), np.ones(len(merit), bool)
    for _ in range(min(_SURE_COLUMNS, len(merit))):
        order.append(int(np.argmax(np.where(waiting, (merit * fresh).round(9), -1.0))))
        waiting[order[-1]] = False
        correlation = np.einsum("ij,i->j", ranks, ranks[:, order[-1]]) / len(ranks)
        fresh = np.minimum(fresh, np.maximum(1 - correlation**2, 0.0))
    rest = np.argsort(-(merit * fresh).round(9), kind="stable")
    return np.append(order, rest[waiting[rest]])


def ranked(table: Floats) -> Floats:
    """Each column's ranks, with mean 0 and deviation 1."""
    return _standardised(np.column_stack([np.searchsorted(np.sort(c), c) for c in table.T]) * 1.0)


def _standardised(table: Floats) -> Floats:
    return (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-12)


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
