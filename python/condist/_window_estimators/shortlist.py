"""Which of a wide table's columns are worth a trial: those that best explain the errors so far."""

import numpy as np
from scipy.sparse import csr_array

from .._additive.screening import ranked
from .._base.checks import Flags, Floats, Indices

# Few bins show a weak trend, and many a fast oscillation.
_COARSE_BINS, _FINE_BINS = 5, 64


class Shortlist:
    """Chi-square tests of every column at once, at the cost of a few passes over the table."""

    def __init__(self, x: Floats, weight: Floats, is_category: Flags) -> None:
        self._x, self._weight = x, weight / weight.max()
        self._coarse = _Bins(x, is_category, _COARSE_BINS, self._weight)
        self._fine = _Bins(x, is_category, _FINE_BINS, self._weight)

    def merit(self, errors: Floats, used: list[int]) -> Floats:
        """Each column's strongest evidence of an effect, alone or with a column in use."""
        level = self._centred(errors)
        traits = self._centred(np.hstack([level, np.abs(level)]))
        found = [self._coarse.evidence(traits), self._fine.evidence(traits)]
        for j in used:
            place = ranked(self._x[:, [j]])
            for contrast in place, self._centred(np.abs(place)):
                found.append(self._coarse.evidence(self._centred(traits * contrast)))
        return np.max(found, axis=0)

    def _centred(self, traits: Floats) -> Floats:
        traits = traits - np.average(traits, axis=0, weights=self._weight)
        return traits / (np.sqrt(np.average(traits**2, axis=0, weights=self._weight)) + 1e-9)


class _Bins:
    """Every column's levels, or its runs of equally many values, as rows of one sparse matrix."""

    def __init__(self, x: Floats, is_category: Flags, count: int, weight: Floats) -> None:
        rows, sizes = [], []
        for column, category in zip(x.T, is_category, strict=True):
            order = np.argsort(column, kind="stable").astype(np.int32)
            values = column[order]
            bins = values if category else np.searchsorted(values, values) * count // len(x)
            rows.append(order)
            sizes.append(np.unique(bins, return_counts=True)[1])
        members, starts = np.concatenate(rows), np.append(0, np.cumsum(np.concatenate(sizes)))
        weights = weight[members]
        self._sums = csr_array((weights, members, starts), shape=(len(starts) - 1, len(x)))
        self._variance = np.add.reduceat(weights**2, starts[:-1]) + 1e-300
        self._counts: Indices = np.array([len(own) for own in sizes])

    def evidence(self, traits: Floats) -> Floats:
        """Per column, the normal score of the chi-square of the traits' means over its bins."""
        squares = ((self._sums @ traits) ** 2).sum(axis=1) / self._variance
        square = np.add.reduceat(squares, np.cumsum(self._counts) - self._counts)
        freedom = np.maximum(self._counts - 1, 1) * traits.shape[1]
        # Wilson and Hilferty's cube root makes columns of few and of many bins comparable.
        return (np.cbrt(square / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
