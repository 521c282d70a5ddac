"""Which of many earlier columns a link sees, so that its cost does not grow with the chain."""

from dataclasses import dataclass

import numpy as np

from ..._additive.screening import ranked
from ..._base.checks import Flags, Floats, Indices
from ..._holdout import Plan
from ..._holdout.plan import Fold

_SCREENED_ROWS = 4000
_BINS = 12
_FOLDS = 5


@dataclass(frozen=True)
class Digest:
    """A link's response as a linear function of all earlier numbers.

    It carries what many columns say together, such as the level of a whole day.

    Attributes:
        held_out: Its value at each training row, from a fit without that row.
    """

    columns: Indices
    centre: Floats
    reach: Floats
    slopes: Floats
    held_out: Floats

    def __call__(self, known: Floats) -> Floats:
        # Not a matrix product, whose rounding depends on the batch.
        return (_scaled(known[:, self.columns], self.centre, self.reach) * self.slopes).sum(axis=1)


def _scaled(values: Floats, centre: Floats, reach: Floats) -> Floats:
    """Blanks count as the centre, and wild values as twice the reach."""
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(np.nan_to_num((values - centre) / reach).clip(-2, 2))


def _centre_and_reach(values: Floats) -> tuple[Floats, Floats]:
    filled = np.where(np.isnan(values).all(axis=0), 0.0, values)
    low, centre, high = np.nanquantile(filled, [0.005, 0.5, 0.995], axis=0)
    return centre, np.where(high > low, high - low, 1.0)


def fit_digest(known: Floats, columns: Indices, y: Floats, weight: Floats, plan: Plan) -> Digest:
    """Ridge regression, with the penalty that predicts held-out rows best."""
    centre, reach = _centre_and_reach(known[:, columns])
    x = np.column_stack([_scaled(known[:, columns], centre, reach), np.ones(len(y))])
    target = _scaled(y[:, None], *_centre_and_reach(y[:, None]))[:, 0]
    weighted = x.T * (weight / weight.mean())
    gram, moments = weighted @ x, weighted @ target
    penalties = np.logspace(-6, 2, 9)

    def slopes(out: Flags) -> Floats:
        values, vectors = np.linalg.eigh(gram - weighted[:, out] @ x[out])
        rotated = vectors.T @ (moments - weighted[:, out] @ target[out])
        return vectors @ (rotated[:, None] / (np.abs(values)[:, None] + penalties))

    held_out = np.empty((len(y), len(penalties)))
    for fold in interleaved_folds(plan, _FOLDS):
        held_out[fold.queries] = x[fold.queries] @ slopes(fold.out)
    best = (weight @ (held_out - target[:, None]) ** 2).argmin()
    whole = slopes(np.zeros(len(y), bool))[:, best]
    return Digest(columns, centre, reach, whole[:-1], held_out[:, best] - whole[-1])


def interleaved_folds(plan: Plan, count: int) -> list[Fold]:
    """Blocks may be numbered in the order of y, so only those of a sequence stay together."""
    if plan.buffer:
        return plan.folds(count)
    fold = plan.block % count
    return [Fold(fold == k, fold == k) for k in np.unique(fold)]


def choose_parents(
    candidates: Floats, is_category: Flags, y: Floats, digest: Floats, count: int
) -> Indices:
    """The last column, and then each that explains most of what is left.

    They explain the response, and the digest's error and its size, by means over bins.
    """
    rows = slice(None, None, 1 + len(y) // _SCREENED_ROWS)
    level, predicted = ranked(np.column_stack([y[rows], digest[rows]])).T
    error = level - predicted * (level @ predicted) / (predicted @ predicted + 1e-300)
    left = ranked(np.column_stack([level, error, np.abs(error)])).T.copy()
    bins = [_bins(*pair) for pair in zip(candidates[rows].T, is_category, strict=True)]
    sizes = [np.bincount(number) for number in bins]

    def means(j: int) -> Floats:
        return np.array([np.bincount(bins[j], target) for target in left]) / sizes[j]

    def gain(j: int) -> float:
        by_chance = 1.5 * len(sizes[j]) * left_variance
        return float((means(j) ** 2 @ sizes[j]).sum() - by_chance)

    chosen = [len(bins) - 1]
    while len(chosen) < count:
        left -= means(chosen[-1])[:, bins[chosen[-1]]]
        left_variance = left.var(axis=1).sum()
        chosen.append(max((j for j in range(len(bins)) if j not in chosen), key=gain))
    return np.sort(chosen)


def _bins(column: Floats, is_category: bool) -> Indices:
    blank = np.isnan(column)
    if not (is_category or blank.all()):
        edges = np.unique(np.quantile(column[~blank], np.arange(1, _BINS) / _BINS))
        column = np.where(blank, -1.0, np.searchsorted(edges, column))
    return np.unique(column, return_inverse=True)[1]
