"""The shares in which centres are blended, from their held-out errors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from ..._base.checks import Floats
from ..._input.response import quantiles
from ..model.centres import Centre, Estimate
from ..model.network import NetworkCentre
from .mixing import stands_out

# A prior for equal shares, which is worth about this many rows. From bench/constants.py.
_EVENNESS = 15.0


class Candidate(NamedTuple):
    """A centre, with its held-out estimates at the first rows, and the judge's errors of those."""

    centre: Centre
    held_out: Estimate
    errors: Floats

    def cancelled(self) -> Floats:
        """Per row, the part of a held-out network's squared error that their mean will not have."""
        if not isinstance(self.centre, NetworkCentre):
            return np.zeros(len(self.held_out.variance))
        return self.held_out.variance * self.centre.error**2 * (1 - 1 / len(self.centre.weights))


class Judge(NamedTuple):
    """The first rows, their errors' scales, and how many independent rows tuned the centres."""

    targets: Floats
    weight: Floats
    scale: Floats
    block: NDArray[np.int32]
    evidence: float

    def errors(self, values: Floats) -> Floats:
        """Less their median, since the law makes up for any even offset.

        Otherwise a centre would win on skewed errors just by aiming at their median.
        """
        ratios = (self.targets - values) / self.scale
        medians = [quantiles(column, self.weight, np.array([0.5]))[0] for column in ratios.T]
        return (ratios - medians) * self.scale

    def error(self, errors: Floats) -> float:
        return float(np.average(np.abs(errors).mean(axis=1), weights=self.weight))

    def optimism(self, candidates: Sequence[Candidate], shares: Floats) -> float:
        """Roughly the share by which tuning has flattered the blend's error."""
        tuned = self._tuned(candidates)
        return float((shares * (tuned / (1 + 2 * tuned))).sum())

    def shares(self, candidates: Sequence[Candidate]) -> Floats:
        """With sum 1, for the least absolute error."""
        errors = np.array([candidate.errors for candidate in candidates])
        cancelled = np.array([candidate.cancelled() for candidate in candidates])
        # As in Akaike's criterion, tuning flatters a squared error by about e to twice this.
        flattery = np.expm1(2 * np.minimum(self._tuned(candidates), 3)) / 2
        count = len(errors)
        kept = 1 - self._cancelled_share(cancelled, errors)
        shares, identity = np.full(count, 1 / count), np.eye(count)
        for _ in range(4):
            square = (np.einsum("m,mic->ic", shares, errors) ** 2).sum(axis=1)
            weight = self.weight / np.sqrt(square + 0.1 * np.sqrt(square).mean() ** 2 + 1e-30)
            gram = np.einsum("aic,bic->ab", errors * weight[:, None], errors) + 1e-20 * identity
            np.fill_diagonal(gram, gram.diagonal() * kept)
            gram = gram / gram.diagonal().min() + 0.8 * (flattery + flattery[:, None])
            gram += max(0, -1.01 * np.linalg.eigvalsh(gram)[0]) * identity
            gram += np.diag((1e-9 + _EVENNESS / self.evidence) * gram.diagonal())
            # On the simplex, the least of s'Gs is the direction that best solves Gs = 1, s >= 0.
            factor = np.linalg.cholesky(gram)
            shares = nnls(factor.T, np.linalg.solve(factor, np.ones(count)))[0]
            shares /= shares.sum()
        return shares

    def blended(self, candidates: Sequence[Candidate], shares: Floats) -> Floats:
        """The blend's errors."""
        return self.errors(np.einsum("m,mic->ic", shares, [c.held_out.values for c in candidates]))

    def promise(self, candidates: Sequence[Candidate], shares: Floats) -> float:
        """The error to expect of the blend on new rows."""
        errors = self.blended(candidates, shares)
        flattery = self.optimism(candidates, shares) - self.pessimism(candidates, shares, errors)
        return self.error(errors) * math.exp(flattery)

    def pessimism(self, candidates: Sequence[Candidate], shares: Floats, errors: Floats) -> float:
        """The log of the factor by which the blend's `errors` exceed the networks' mean's."""
        cancelled = np.einsum("m,mi->i", shares**2, [c.cancelled() for c in candidates])
        return float(-0.5 * np.log1p(-self._cancelled_share(cancelled[None], errors[None])[0]))

    def trust(
        self, candidates: Sequence[Candidate], shares: Floats, doubt: float, rows: float
    ) -> float:
        """How clearly the blend beats the first candidate, if it needs `doubt` times the usual."""
        optimism = self.optimism(candidates, shares) * self.evidence / rows
        alone, blended = (
            np.abs(errors).sum(axis=1)
            for errors in (candidates[0].errors, self.blended(candidates, shares))
        )
        gains = self.weight * (alone - blended * (1 + 0.5 * optimism))
        # Rows of a block share their luck, but a gain that all blocks share is no noise.
        even = self.weight * (gains.sum() / self.weight.sum())
        noise = math.sqrt(max((gains**2).sum(), (np.bincount(self.block, gains - even) ** 2).sum()))
        return stands_out(gains.sum(), doubt * noise)

    def _tuned(self, candidates: Sequence[Candidate]) -> Floats:
        return np.array([candidate.centre.freedom for candidate in candidates]) / self.evidence

    def _cancelled_share(self, cancelled: Floats, errors: Floats) -> Floats:
        """By mean lengths, which no outlier decides. The factor is that for normal errors."""
        sizes = np.einsum("i,mi->m", self.weight, np.sqrt((errors**2).sum(axis=2)))
        ratios = 0.9 * np.einsum("i,mi->m", self.weight, np.sqrt(cancelled)) / (sizes + 1e-300)
        return np.minimum(ratios**2, 0.25)
