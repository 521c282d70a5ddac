"""Relations between columns of numbers that hold in every row: sums, products and orders."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .._base.checks import Flags, Floats, Indices
from .values import Grid

_SCREENED_ROWS = 2000
# A relation that fewer rows put to the test may hold by chance.
_LEAST_EVIDENCE = 20
# Products are looked for among every three columns, if there are no more than these.
_MOST_FACTORS = 40


@dataclass(frozen=True)
class Formula:
    """A column that is a weighted sum of `terms`, or their product times `offset`."""

    terms: Indices
    weights: Floats
    offset: float
    is_product: bool = False

    def __call__(self, rows: Floats) -> Floats:
        if self.is_product:
            return self.offset * rows[:, self.terms].prod(axis=1)
        return self.offset + (rows[:, self.terms] * self.weights).sum(axis=1)


def find_formulas(rows: Floats, numbers: list[int], grids: list[Grid]) -> dict[int, Formula]:
    """No column with a formula is a term of another. A total follows from its parts."""
    screened = rows[:_SCREENED_ROWS]
    free = [j for j in numbers if np.isfinite(rows[:, j]).all() and np.ptp(screened[:, j])]
    free = [j for j in free if 1e-100 < np.abs(rows[:, j]).max() < 1e100]
    found: dict[int, Formula] = {}

    def holds(j: int, formula: Formula, rows: Floats) -> bool:
        slack = 0.501 * grids[j].spacing + 1e-7 * np.ptp(screened[:, j])
        # On a coarse grid, rounding must not be what makes it hold.
        if slack > 0.05 * screened[:, j].std():
            slack = 1e-7 * np.ptp(screened[:, j])
        return bool((np.abs(formula(rows) - rows[:, j]) <= slack).all())

    def adopt(j: int, formula: Formula | None) -> None:
        is_term = any(j in other.terms for other in found.values())
        if formula and not is_term and holds(j, formula, screened[:8]) and holds(j, formula, rows):
            found[j] = formula
            free.remove(j)

    if len(np.unique(screened[:, free], axis=0)) < len(free) + _LEAST_EVIDENCE:
        return found
    for totals_only in (True, False):
        for j in _nearly_linear(screened, free)[::-1]:
            formula = _linear(screened, j, [k for k in free if k != j])
            if formula and not (totals_only and (formula.weights < 0).any()):
                adopt(j, formula)
    for j in free[::-1] if len(free) <= _MOST_FACTORS else ():
        for pair in combinations([k for k in free if k != j], 2):
            if j in free:
                adopt(j, Formula(np.array(pair), np.ones(2), 1.0, is_product=True))
    return found


def _nearly_linear(rows: Floats, columns: list[int]) -> list[int]:
    if len(columns) < 2:
        return []
    correlation = np.corrcoef(rows[:, columns].T) + 1e-10 * np.eye(len(columns))
    unexplained = 1 / np.linalg.inv(correlation).diagonal()
    return [j for j, share in zip(columns, unexplained, strict=True) if share < 1e-3]


def _linear(rows: Floats, j: int, others: list[int]) -> Formula | None:
    """Least squares, with the weights as short as a person would have written them."""
    if not others:
        return None
    x, y = rows[:, others] - rows[:, others].mean(axis=0), rows[:, j] - rows[:, j].mean()
    size = x.std(axis=0)
    weights = np.linalg.lstsq(x / size, y, rcond=1e-9)[0] / size
    noise = (y - x @ weights).std()
    used = np.abs(weights) * size > noise + 1e-9 * y.std()
    if not used.any():
        return None
    terms = np.array(others)[used]
    weights = np.linalg.lstsq(x[:, used] / size[used], y, rcond=1e-9)[0] / size[used]
    short = np.array([float(f"{weight:.3g}") for weight in weights])
    if (y - x[:, used] @ short).std() <= 1.05 * noise + 1e-9 * y.std():
        weights = short
    left = rows[:, j] - (rows[:, terms] * weights).sum(axis=1)
    return Formula(terms, weights, float(left.min() + left.max()) / 2)


def find_orders(rows: Floats, numbers: list[int], kinds: list[str]) -> Indices:
    """Pairs (a, b) where a never exceeds b, though it often would between two different rows."""
    found, ordered = [], np.sort(rows[:, numbers], axis=0)
    for a, column in zip(numbers, ordered.T, strict=True):
        for b in numbers:
            if a == b or kinds[a] != kinds[b] or (rows[:64, a] > rows[:64, b]).any():
                continue
            both = ~np.isnan(rows[:, a] + rows[:, b])
            known = column[~np.isnan(column)]
            above = len(known) - np.searchsorted(known, rows[both, b], side="right")
            if above.sum() > _LEAST_EVIDENCE * len(known) and not (rows[:, a] > rows[:, b]).any():
                found.append((a, b))
    return np.array(found, np.intp).reshape(-1, 2)


def breaks_orders(rows: Floats, orders: Indices) -> Flags:
    broken = np.zeros(len(rows), bool)
    for a, b in orders:
        broken |= rows[:, a] > rows[:, b]
    return broken
