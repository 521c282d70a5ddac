"""A penalised additive model, whose penalties are set by empirical Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_diag, csr_array

from .._base.checks import Floats, Indices
from .._base.native import core
from .bases import bases
from .curves import Curve, curve
from .profiles import Profile

# The dense solve is cubic in the levels. A category with more than the first number, or that would
# take their total past the second, is fitted by backfitting instead.
_DENSE_LEVELS, _ALL_DENSE_LEVELS = 40, 300
_BACKFITS = 6
# A term is left out once its prior variance times the rows is less. From bench/constants.py.
_LEAST_PRIOR = 0.05
_MOST_LEVERAGE = 0.95
# Further blocks are added to these, which keeps their scores' variance and bounds the cost.
_SCORED_BLOCKS = 32


@dataclass(frozen=True)
class AdditiveFit:
    """A fitted additive model.

    Attributes:
        effects: Per profile, its values at each slot for each output.
        fitted: At each row, including the intercept.
        level_part: The part of `fitted` that comes from categories with many levels.
        leverage: The weight of each row in its own fit.
        variances: The prior variances over the noise's: per group, then per large category.
    """

    intercept: Floats
    effects: list[Floats]
    fitted: Floats
    level_part: Floats
    leverage: Floats
    variances: Floats

    def left_out(self, targets: Floats) -> Floats:
        return targets - (targets - self.fitted) / (1 - self.leverage[:, None])


@dataclass(frozen=True)
class Weighted:
    """A weight for each row, with the terms' weighted sums and products."""

    weight: Floats
    sums: Floats
    products: Floats


class _Levels:
    """The effects of one large category: shrunken means of what the other terms leave."""

    def __init__(self, codes: Indices, slots: int, weight: Floats, outputs: int) -> None:
        self.codes, self.weight = codes, weight
        self.size = np.bincount(codes, weight, slots)
        self.effect = np.zeros((slots, outputs))

    def update(self, residual: Floats, variance: float) -> Floats:
        """Refit the effects, and return the change in each row's fit."""
        self.shrink = 1 / (self.size + 1 / variance)
        old = self.effect[self.codes]
        for c, column in enumerate((residual + old).T):
            sums = np.bincount(self.codes, self.weight * column, len(self.size))
            self.effect[:, c] = sums * self.shrink
        return self.effect[self.codes] - old


def _large(profiles: Sequence[Profile]) -> list[bool]:
    levels = np.array([len(p.knots.at) * (p.kind == "category") for p in profiles], np.intp)
    order = np.argsort(levels, kind="stable")
    total = np.cumsum(levels[order])[np.argsort(order)]
    return ((levels > _DENSE_LEVELS) | (total > _ALL_DENSE_LEVELS)).tolist()


class Additive:
    """Products here are sparse or in the core, whose rounding does not depend on BLAS threads."""

    def __init__(self, profiles: Sequence[Profile], x: Floats, threads: int) -> None:
        self.profiles, self.threads = profiles, threads
        self.size, self.columns = x.shape
        self.is_large = _large(profiles)
        dense = [p for p, large in zip(profiles, self.is_large, strict=True) if not large]
        self.codes = [
            (np.searchsorted(p.knots.at, x[:, p.knots.column]), p.knots.slots)
            for p, large in zip(profiles, self.is_large, strict=True)
            if large
        ]
        per_column = [bases(profile) for profile in dense]
        groups = [basis for column in per_column for basis in column]
        self._doubts = np.array([basis.doubt for basis in groups] + [1.0] * len(self.codes))
        self.groups = len(groups)
        self.group = np.repeat(np.arange(self.groups), [basis.values.shape[1] for basis in groups])
        terms = [
            np.hstack([np.empty((profile.knots.slots, 0)), *(basis.values for basis in column)])
            for profile, column in zip(dense, per_column, strict=True)
        ]
        native = [core.ColumnTerms(p.knots.native(), t) for p, t in zip(dense, terms, strict=True)]
        self.design = core.AdditiveDesign(native, x)
        self._to_slots = csr_array(block_diag([np.empty((0, 0)), *terms]))
        ends = np.cumsum([0] + [len(values) for values in terms]).tolist()
        self._slots = list(map(slice, ends[:-1], ends[1:]))

    def weighted(self, weight: Floats) -> Weighted:
        sums = self.design.project(weight[:, None], self.threads)[:, 0]
        return Weighted(weight, sums, self.design.gram(weight, self.threads))

    def without(self, rows: Weighted, leaving: Floats) -> Weighted:
        """Costs only as much as the rows that lose weight."""
        weight = np.maximum(rows.weight - leaving, 0.0)
        if weight.sum() < 0.5 * rows.weight.sum():
            return self.weighted(weight)
        gone = self.weighted(leaving)
        return Weighted(weight, rows.sums - gone.sums, rows.products - gone.products)

    def fit(
        self,
        targets: Floats,
        rows: Weighted,
        variances: Floats | None = None,
        updates: int = 0,
        *,
        inflation: Floats | float = 1.0,
        noise: float | None = None,
        leverage: bool = True,
    ) -> AdditiveFit:
        """Fit with these prior variances, after improving them `updates` times by MacKay's rule.

        `inflation` is from the method of that name, and `noise` is a row's variance if it is
        known. Without `leverage`, the fit's is left at 0.
        """
        weight, total = rows.weight, rows.weight.sum()
        if variances is None:
            variances = np.full(self.groups + len(self.codes), 0.05)
        means = rows.sums / total
        levels = [_Levels(codes, slots, weight, targets.shape[1]) for codes, slots in self.codes]
        level_part = np.zeros_like(targets)
        for step in range(max(updates + 1, _BACKFITS if levels else 1)):
            if step <= updates:
                priors = variances[self.group]
                priors = np.where(priors * total > _LEAST_PRIOR, priors, 0.0)
                posterior = core.Posterior(rows.products, means, total, priors)
            if step == 0 or levels:
                rest = targets - level_part
                centre = (weight[:, None] * rest).sum(axis=0) / total
                moments = self.design.project(weight[:, None] * (rest - centre), self.threads)
            terms = posterior.solve(moments)
            intercept = centre - (means[:, None] * terms).sum(axis=0)
            residual = rest - intercept - self.design.apply(terms, self.threads)
            for level, variance in zip(levels, variances[self.groups :], strict=True):
                change = level.update(residual, variance)
                residual, level_part = residual - change, level_part + change
            if step < updates:
                used = posterior.freedom(self.threads)
                freedom = self._per_group(used, [(v.size * v.shrink).sum() for v in levels])
                squares = self._per_group(
                    (terms**2).sum(axis=1), [(v.effect**2).sum() for v in levels]
                )
                found = noise or (weight[:, None] * residual**2).sum() / max(
                    total - 1 - freedom.sum(), total / 4
                )
                # With many groups per row, some would fit the noise, so each must show more.
                crowding = 3 * max(self.groups / total - 0.15, 0)
                doubt = self._doubts * (1 + min(crowding, 1.5 * np.log(self.groups + 1)))
                variances = squares / (
                    np.maximum(freedom, 1e-9) * (found + 1e-12) * doubt * inflation
                )
                variances = variances.clip(1e-15, 1e8 / total)

        kept = np.ones(len(weight))
        if leverage:
            covariance = posterior.covariance(self.threads)
            kept -= np.minimum(weight * self._variance(covariance, means, total), _MOST_LEVERAGE)
            for level in levels:
                kept *= 1 - np.minimum(weight * level.shrink[level.codes], _MOST_LEVERAGE)
        slot_values = self._to_slots @ terms
        dense, large = (slot_values[slots] for slots in self._slots), (v.effect for v in levels)
        effects = [next(large if is_large else dense) for is_large in self.is_large]
        return AdditiveFit(intercept, effects, targets - residual, level_part, 1 - kept, variances)

    def constant(self, intercept: Floats) -> AdditiveFit:
        effects = [np.zeros((profile.knots.slots, len(intercept))) for profile in self.profiles]
        fitted = np.tile(intercept, (self.size, 1))
        return AdditiveFit(intercept, effects, fitted, 0 * fitted, np.zeros(self.size), np.empty(0))

    def inflation(self, errors: Floats, rows: Weighted, block: Indices) -> Floats:
        """Per group of terms, how many times noisier its evidence is than independent rows'.

        A term that varies from block to block, such as a season's, has only as much evidence as
        there are blocks. One that varies within them, such as an hour's, loses little.
        """
        weight, total = rows.weight, rows.weight.sum()
        means, block = rows.sums / total, block % _SCORED_BLOCKS

        def by_block(values: Floats) -> Floats:
            spread = np.zeros((len(weight), _SCORED_BLOCKS))
            spread[np.arange(len(weight)), block] = values
            return self.design.project(spread, self.threads) - np.outer(means, spread.sum(axis=0))

        squares = np.maximum(rows.products.diagonal() - total * means**2, 1e-30)
        sizes = np.bincount(block, weight, _SCORED_BLOCKS)
        between = by_block(weight) ** 2 / np.maximum(sizes, 1e-300)
        within = np.maximum(squares - between.sum(axis=1), 0)
        # What the blocks agree on, each in proportion to how much it knows of a term, is signal.
        knowledge = (between + np.outer(within, sizes / total)) / squares[:, None]
        sums = by_block(weight * errors)
        scatter = ((sums - knowledge * sums.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
        expected = squares * (weight * errors**2).sum() / total
        ones = [1.0] * len(self.codes)
        return np.maximum(
            self._per_group(scatter, ones) / (self._per_group(expected, ones) + 1e-30), 1
        )

    def _per_group(self, per_term: Floats, per_category: list[float]) -> Floats:
        return np.append(np.bincount(self.group, per_term, self.groups), per_category)

    def _variance(self, covariance: Floats, means: Floats, total: float) -> Floats:
        """The posterior variance of the dense terms and the intercept at each row."""
        with_mean = np.einsum("ab,b->a", covariance, means)
        own = self.design.leverage(covariance, self.threads)
        shared = self.design.apply(with_mean[:, None], self.threads)
        return (own - 2 * shared)[:, 0] + (means * with_mean).sum() + 1 / total

    def curves(
        self, fit: AdditiveFit, first_output: int, *, large_only: bool = False
    ) -> list[Curve]:
        parts = zip(self.profiles, fit.effects, self.is_large, strict=True)
        return [
            curve(profile.knots, first_output, effect)
            for profile, effect, large in parts
            if (large or not large_only) and effect.any()
        ]

    def strengths(self, fit: AdditiveFit) -> Floats:
        """Per profile, the variance of its effect over the rows."""
        pairs = zip(self.profiles, fit.effects, strict=True)
        return np.array([(profile.mass[:, None] * effect**2).sum() for profile, effect in pairs])
