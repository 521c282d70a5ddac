"""A penalised additive model, whose penalties are set by empirical Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .._checks import Floats
from .._native import core
from .curves import Curve, curve
from .knobs import k
from .profile import Profile

#: A category with more levels is fitted by backfitting, outside the dense solve.
MAX_DENSE_LEVELS = 40
_SMOOTH_WAVES = 4


def _bases(profile: Profile) -> list[Floats]:
    """Groups of functions at the column's slots. Each group has its own prior variance."""
    count = len(profile.knots.at)
    groups = []
    if profile.kind == "category":
        groups.append(np.vstack([np.eye(count) - profile.mass[:-1], np.zeros(count)]))
    elif profile.kind == "angle":
        order = np.repeat(np.arange(1, 13), 2)
        waves = np.cos(profile.score[:, None] * order + np.pi / 2 * (np.arange(24) % 2))
        waves = np.vstack([waves - (profile.mass[:-1, None] * waves).sum(axis=0), np.zeros(24)]) / order
        groups += [waves[:, :2], waves[:, 2:]]
    elif count > 1:
        groups.append(profile.standardised(profile.score[:, None]))
        order = np.arange(1, count - 2)
        if len(order) > 1:
            position = np.clip(np.arange(count) - 1, 0, count - 3) / (count - 3)
            waves = profile.standardised(np.cos(np.pi * position[:, None] * order))
            waves = waves / np.maximum(order, k("flat", 1)) ** k("decay", 1.25)
            groups += [waves[:, :_SMOOTH_WAVES], waves[:, _SMOOTH_WAVES:]] if k("split", 1) else [waves]
    if profile.mass[-1] > 0:
        groups.append(np.append(np.zeros(count), 1.0)[:, None] - profile.mass[-1])
    return [group for group in groups if group.size]


@dataclass(frozen=True)
class Trend:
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


class Additive:
    def __init__(self, profiles: Sequence[Profile], x: Floats, threads: int) -> None:
        self.profiles, self.threads, self.x = profiles, threads, x
        self.is_large = [p.kind == "category" and len(p.knots.at) > MAX_DENSE_LEVELS for p in profiles]
        dense = [p for p, large in zip(profiles, self.is_large, strict=True) if not large]
        self.design = core.HatDesign([p.knots.native() for p in dense], x)
        self.levels = [
            (np.searchsorted(p.knots.at, x[:, p.knots.column]), p.knots.slots)
            for p, large in zip(profiles, self.is_large, strict=True)
            if large
        ]
        self.ends = np.cumsum([0] + [p.knots.slots for p in dense])
        groups = [(start, basis) for start, p in zip(self.ends, dense) for basis in _bases(p)]
        self.group = np.repeat(np.arange(len(groups)), [basis.shape[1] for _, basis in groups])
        self.groups = len(groups)
        transposed = np.zeros((len(self.group), self.ends[-1]))
        for index, (start, basis) in enumerate(groups):
            transposed[self.group == index, start : start + len(basis)] = basis.T
        # Sparse products never use threads, so their rounding is the same everywhere.
        self.to_terms = csr_array(transposed)
        self.to_slots = csr_array(transposed.T)

    def fit(
        self, targets: Floats, weight: Floats, variances: Floats | None = None, updates: int = 0
    ) -> Trend:
        """Fit with these prior variances, after improving them `updates` times."""
        design, total = self.design, weight.sum()
        if variances is None:
            variances = np.full(self.groups + len(self.levels), k("var0", 0.05))
        means = self.to_terms @ design.project(weight[:, None])[:, 0] / total
        gram = self.to_terms @ (self.to_terms @ design.gram(weight)).T - total * np.outer(means, means)
        sizes = [np.bincount(codes, weight, slots) for codes, slots in self.levels]
        level_effects = [np.zeros((slots, targets.shape[1])) for _, slots in self.levels]
        level_part = np.zeros_like(targets)
        rounds = max(updates + 1, 6 if self.levels else 1)
        for step in range(rounds):
            if step <= updates:
                live = variances[self.group] * total > 1e-3
                covariance = np.zeros_like(gram)
                block = np.ix_(live, live)
                covariance[block] = core.inverse(gram[block] + np.diag(1 / variances[self.group][live]))
            if step == 0 or self.levels:
                rest = targets - level_part
                centre = (weight[:, None] * rest).sum(axis=0) / total
                moments = self.to_terms @ design.project(weight[:, None] * (rest - centre))
            terms = np.einsum("ab,bc->ac", covariance, moments)
            intercept = centre - (means[:, None] * terms).sum(axis=0)
            slot_values = self.to_slots @ terms
            residual = rest - intercept - design.apply(slot_values)
            shrinks = [1 / (size + 1 / v) for size, v in zip(sizes, variances[self.groups :], strict=True)]
            for (codes, slots), effect, shrink in zip(self.levels, level_effects, shrinks, strict=True):
                old = effect[codes]
                for c, column in enumerate((residual + old).T):
                    effect[:, c] = np.bincount(codes, weight * column, slots) * shrink
                change = effect[codes] - old
                residual, level_part = residual - change, level_part + change
            if step < updates:
                used = np.where(live, 1 - covariance.diagonal() / variances[self.group], 0.0)
                freedom = np.append(
                    np.bincount(self.group, used, self.groups),
                    [(size * shrink).sum() for size, shrink in zip(sizes, shrinks, strict=True)],
                )
                squares = np.append(
                    np.bincount(self.group, (terms**2).sum(axis=1), self.groups),
                    [(effect**2).sum() for effect in level_effects],
                )
                rows = np.count_nonzero(weight)
                noise = (weight[:, None] * residual**2).sum() / max(rows - 1 - freedom.sum(), rows / 4)
                freedom = freedom * k("gamma", 1.0)
                variances = np.minimum(squares / (np.maximum(freedom, 1e-9) * (noise + 1e-12)), 1e8 / total) + 1e-15

        slot_covariance = self.to_slots @ (self.to_slots @ covariance).T
        towards_mean = np.einsum("ab,b->a", covariance, means)
        leverage = design.leverage(slot_covariance, self.threads)[:, 0]
        leverage += (means * towards_mean).sum() + 1 / total
        leverage -= 2 * design.apply((self.to_slots @ towards_mean)[:, None])[:, 0]
        kept = 1 - np.minimum(leverage * weight, 0.95)
        for (codes, _), shrink in zip(self.levels, shrinks, strict=True):
            kept *= 1 - np.minimum(weight * shrink[codes], 0.95)
        dense, large = iter(np.split(slot_values, self.ends[1:-1])), iter(level_effects)
        effects = [next(large if is_large else dense) for is_large in self.is_large]
        return Trend(intercept, effects, targets - residual, level_part, 1 - kept, variances)

    def curves(self, trend: Trend, first_output: int, *, large_only: bool = False) -> list[Curve]:
        parts = zip(self.profiles, trend.effects, self.is_large, strict=True)
        return [
            curve(profile.knots, first_output, effect)
            for profile, effect, large in parts
            if (large or not large_only) and effect.any()
        ]

    def strengths(self, trend: Trend) -> Floats:
        """Per profile, the variance of its effect over the rows."""
        pairs = zip(self.profiles, trend.effects, strict=True)
        return np.array([(profile.mass[:, None] * effect**2).sum() for profile, effect in pairs])
