"""Trains the local fits that find the centre, and blends them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from .._base.checks import Floats, Indices
from .coordinates import Coordinates
from .descent import Run, compact, descend, mean_logs
from .members import Member, WeightedSites

STEPS = 70
_MAX_CURVED = 8
_MAX_SHEARED = 12


def first_member(coordinates: Coordinates, rows: int, *, stretched: bool, on_trend: bool) -> Member:
    """An untrained local line, whose metric favours the columns that the trend found."""
    count = coordinates.count
    strength = coordinates.strength[:count]
    scales = (strength / (strength.mean() + 1e-300) + 0.1) ** 0.35
    order = np.argsort(~coordinates.has_slope[:count], kind="stable")
    linear = int(coordinates.has_slope[:count].sum())
    neighbours = int(np.clip(2 * math.sqrt(rows), 70, 200))
    used, ridge = order + count * stretched, np.full(linear, 3.0)
    return Member(used, linear, 0, neighbours, on_trend, False, scales[order], 3.0, 0.02, ridge)


def _by_scale(line: Member) -> Indices:
    """The order of the line's coordinates by falling scale, with those that have slopes first."""
    return np.lexsort([-line.scales.round(9), np.arange(len(line.scales)) >= line.linear])


def quadratic_from(line: Member, count: int) -> Member:
    order, linear = _by_scale(line), line.linear
    curved = min(linear, _MAX_CURVED)
    ridge = np.append(line.ridge[order[:linear]], np.full(curved * (curved + 1) // 2, 4.0))
    used, neighbours = line.coordinates[order] % count, line.neighbours * 3 // 2
    scales = line.scales[order]
    return Member(
        used, linear, curved, neighbours, False, False, scales, line.decay, line.spike, ridge
    )


def kriging_from(line: Member, noise: float) -> Member:
    order, linear = _by_scale(line), line.linear
    scales = 0.7 * line.scales[order] / np.linalg.norm(line.scales)
    nugget, ridge = 0.3 * noise + 1e-7, np.full(linear, 100.0)
    # With the row left out and the query, these fill whole vector registers.
    return Member(line.coordinates[order], linear, 0, 47, False, True, scales, 0.1, nugget, ridge)


@dataclass(frozen=True)
class Examples:
    """Rows to predict from the others. Each takes `own` of its weight out of its site.

    `caution` scales the prior that holds a member near its start.
    """

    own: Floats
    values: Floats
    importance: Floats
    caution: float


class _Parameters:
    """A member as a vector: log scales, shears, log decay and spike, and log ridges."""

    def __init__(self, start: Member, group: Indices) -> None:
        self.start, self.group = start, compact(group[start.coordinates])
        full = (start.kriging or start.curved) and start.linear > 1
        self.sheared = min(start.linear, _MAX_SHEARED) if full else 0
        self.pairs = np.triu_indices(start.curved)
        ends = np.cumsum([0, self.group.max() + 1, self.sheared**2, 2, start.linear, start.curved])
        self.parts = list(map(slice, ends[:-1], ends[1:]))
        self.size = int(ends[-1])
        self.off_diagonal = 1 - np.eye(self.sheared)

    def fill(self, *parts: ArrayLike) -> Floats:
        vector = np.empty(self.size)
        for where, part in zip(self.parts, parts, strict=True):
            vector[where] = part
        return vector

    def origin(self) -> Floats:
        start = self.start
        slopes, curves = np.split(np.log(start.ridge), [start.linear])
        halves = curves[self.pairs[0] == self.pairs[1]] / 2
        kernel = np.log([start.decay, start.spike])
        return self.fill(mean_logs(self.group, start.scales), 0.0, kernel, slopes, halves)

    def member(self, vector: Floats) -> Member:
        positive = np.exp(vector)
        scales, _, kernel, slopes, halves = (positive[where] for where in self.parts)
        matrix = scales[self.group]
        if count := self.sheared:
            mixing = np.eye(len(matrix))
            mixing[:count, :count] += vector[self.parts[1]].reshape(count, count)
            matrix = mixing * matrix
        ridge = np.concatenate([slopes, halves[self.pairs[0]] * halves[self.pairs[1]]])
        s, (decay, spike) = self.start, kernel.tolist()
        fixed = s.coordinates, s.linear, s.curved, s.neighbours, s.on_trend, s.kriging
        return Member(*fixed, matrix, decay, spike, ridge)

    def chain(
        self, member: Member, form: Floats, decay: float, spike: float, ridge: Floats
    ) -> Floats:
        """The gradient by the vector, from the core's by the member."""
        matrix, count = member.matrix, self.sheared
        by_shear: ArrayLike = 0.0
        if count:
            by_matrix = 2 * matrix @ form.reshape(matrix.shape)
            by_scale = (by_matrix * matrix).sum(axis=0)
            by_shear = ((by_matrix * matrix.diagonal())[:count, :count] * self.off_diagonal).ravel()
        else:
            by_scale = 2 * form * matrix**2
        by_ridge = ridge * member.ridge
        by_slope, by_pair = by_ridge[: member.linear], by_ridge[member.linear :]
        by_half = np.add(*(np.bincount(side, by_pair, member.curved) for side in self.pairs))
        by_kernel = decay * member.decay, spike * member.spike
        return self.fill(np.bincount(self.group, by_scale), by_shear, by_kernel, by_slope, by_half)


def batch_size(rows: int) -> int:
    return int(np.clip(2 * math.sqrt(rows), 32, 256))


def train(
    start: Member, group: Indices, sites: WeightedSites, examples: Examples, steps: int, run: Run
) -> Member:
    """Learn a member's metric and ridges on the logarithm of its leave-one-out absolute error."""
    p, n = _Parameters(start, group), len(examples.own)
    batch = batch_size(n)
    order = np.concatenate([run.rng.permutation(n) for _ in range(steps * batch // n + 1)])
    # Neighbours change slowly, and on a large table a new tree costs more than many steps.
    refresh = int(np.clip(len(sites.weight) // 700, 1, 8))
    cloud, error = sites.cloud(start, run.threads), float(np.abs(examples.values).mean()) + 1e-9

    def gradient(vector: Floats, step: int) -> Floats:
        nonlocal cloud, error
        member = p.member(vector)
        if step and step % refresh == 0:
            cloud = sites.cloud(member, run.threads)
        rows = order[step * batch : (step + 1) * batch]
        site, importance = sites.of_row[rows], examples.importance[rows]
        own = site, examples.own[rows], examples.values[rows]
        loss, form, decay, spike, ridge = member.native.gradient(
            cloud, sites.points[site], *own, importance, 0.3 * error, run.threads
        )
        total = importance.sum()
        error = max(error + (0.3 if step else 1.0) * (loss / total - error), 1e-9)
        return p.chain(member, form, decay, spike, ridge) / (error * total)

    rates = p.fill(0.25, 0.04, 0.25, 0.375, 0.25)
    # A prior, which fades as the rows outweigh it.
    pull = p.fill(2.0, 50.0 / examples.caution, 0.5, 0.5, 1.0) * examples.caution / n
    limits = p.fill(-9, -3, (-9, -16), -12, -8), p.fill(6, 3, (4.5, 5), 12, 8)
    return p.member(descend(gradient, p.origin(), rates, pull, limits, steps, run.tick))


def optimism(member: Member, rows: int) -> float:
    """Roughly the share by which training has flattered the member's leave-one-out error."""
    shears = min(member.linear, _MAX_SHEARED) ** 2 if member.matrix.ndim == 2 else 0
    free = len(member.coordinates) + 0.5 * (member.linear + member.curved) + 0.1 * shears
    return free / (rows + 2 * free)


def blend(errors: Floats, importance: Floats, optimisms: Floats) -> Floats:
    """Shares with sum 1 that minimise the absolute error, from errors of (fits, rows, outputs)."""
    count, rows = errors.shape[:2]
    shares, identity = np.full(count, 1 / count), np.eye(count)
    for _ in range(4):
        square = (np.einsum("m,mic->ic", shares, errors) ** 2).sum(axis=1)
        weight = importance / np.sqrt(square + 0.1 * np.sqrt(square).mean() ** 2 + 1e-30)
        gram = np.einsum("aic,bic->ab", errors * weight[:, None], errors) + 1e-20 * identity
        gram = gram / gram.diagonal().min() + 0.8 * (optimisms + optimisms[:, None])
        gram += max(0, -1.01 * np.linalg.eigvalsh(gram)[0]) * identity
        gram += np.diag(5 / rows + 1e-9 * gram.diagonal())
        # On the simplex, the least of s'Gs is the direction that best solves Gs = 1 with s >= 0.
        factor = np.linalg.cholesky(gram)
        shares = nnls(factor.T, np.linalg.solve(factor, np.ones(count)))[0]
        shares /= shares.sum()
    return shares
