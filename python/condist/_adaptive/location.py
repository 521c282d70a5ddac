"""Where the response is centred: local polynomials under learned metrics, and their blend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from .._checks import Floats, Indices
from .._native import core
from .._saving import saved
from .descent import descend
from .knobs import k


@saved
@dataclass(frozen=True)
class Member:
    """One local polynomial of the blend.

    Attributes:
        coordinates: Those it uses: first the `curved` ones, then the rest of the `linear` ones.
        matrix: Its metric's matrix, or just the diagonal.
        on_trend: Whether it fits what the additive trend leaves, or the response itself.
    """

    coordinates: Indices
    linear: int
    curved: int
    neighbours: int
    on_trend: bool
    matrix: Floats
    decay: float
    spike: float
    ridge: Floats
    kriging: bool

    @cached_property
    def native(self) -> core.LocalRegression:
        metric = core.Metric(self.matrix, self.decay, self.spike)
        return core.LocalRegression(metric, self.neighbours, self.linear, self.curved, self.ridge, self.kriging)


class Sites:
    """Rows merged where their coordinates are equal, so that a window is not spent on ties."""

    def __init__(self, points: Floats, site: Indices, weight: Floats, values: Floats) -> None:
        total = np.bincount(site, weight, len(points))
        present = total > 0
        self.of_row = np.where(present, np.cumsum(present) - 1, -1)[site]
        self.points, self.weight = points[present], total[present]
        sums = [np.bincount(site, weight * column, len(points))[present] for column in values.T]
        self.values = np.column_stack(sums) / self.weight[:, None]

    def cloud(self, member: Member, threads: int) -> core.Cloud:
        points = self.points[:, member.coordinates]
        return core.Cloud(points, self.weight, self.values, member.matrix, threads)


@dataclass(frozen=True)
class Examples:
    """Rows to predict from the others: each leaves `weight` of its site behind."""

    points: Floats
    site: Indices
    weight: Floats
    values: Floats
    importance: Floats


class _Parameters:
    """A member as a vector: log scales, shears, log decay and spike, and log ridges."""

    def __init__(self, shape: Member, group: Indices, sheared: int) -> None:
        self.shape, self.sheared = shape, sheared
        self.group = np.unique(group[shape.coordinates], return_inverse=True)[1]
        self.pairs = np.triu_indices(shape.curved)
        sizes = [self.group.max() + 1, sheared**2, 2, shape.linear, shape.curved]
        ends = np.cumsum([0, *sizes])
        self.scale, self.shear, self.kernel, self.slopes, self.curves = map(slice, ends, ends[1:])
        self.size = int(ends[-1])
        self.off_diagonal = 1 - np.eye(sheared)

    def fill(self, scale: object, shear: object, kernel: object, slopes: object, curves: object) -> Floats:
        vector = np.empty(self.size)
        vector[self.scale], vector[self.shear], vector[self.kernel] = scale, shear, kernel
        vector[self.slopes], vector[self.curves] = slopes, curves
        return vector

    def member(self, vector: Floats) -> Member:
        positive = np.exp(vector)
        matrix = positive[self.scale][self.group]
        if count := self.sheared:
            mixing = np.eye(len(matrix))
            mixing[:count, :count] += vector[self.shear].reshape(count, count)
            matrix = mixing * matrix
        halves = positive[self.curves]
        ridge = np.concatenate([positive[self.slopes], halves[self.pairs[0]] * halves[self.pairs[1]]])
        decay, spike = positive[self.kernel].tolist()
        s = self.shape
        return Member(s.coordinates, s.linear, s.curved, s.neighbours, s.on_trend, matrix, decay, spike, ridge, s.kriging)

    def chain(self, member: Member, form: Floats, decay: float, spike: float, ridge: Floats) -> Floats:
        """The gradient by the vector, from the core's by the member."""
        matrix, count, shear = member.matrix, self.sheared, 0.0
        if count:
            by_matrix = 2 * matrix @ form.reshape(matrix.shape)
            by_scale = (by_matrix * matrix).sum(axis=0)
            shear = ((by_matrix * matrix.diagonal())[:count, :count] * self.off_diagonal).ravel()
        else:
            by_scale = 2 * form * matrix**2
        by_ridge = ridge * member.ridge
        by_pair = by_ridge[member.linear :]
        by_half = sum(np.bincount(side, by_pair, member.curved) for side in self.pairs)
        kernel = decay * member.decay, spike * member.spike
        return self.fill(np.bincount(self.group, by_scale), shear, kernel, by_ridge[: member.linear], by_half)


def train(
    start: Member,
    sheared: int,
    group: Indices,
    sites: Sites,
    examples: Examples,
    steps: int,
    batch: int,
    rng: np.random.Generator,
    threads: int,
    tick: Callable[[], object],
) -> Member:
    """Learn a member's metric and ridges on the logarithm of its leave-one-out absolute error."""
    p = _Parameters(start, group, sheared)
    scales = start.matrix if start.matrix.ndim == 1 else start.matrix.diagonal()
    log_scales = np.bincount(p.group, np.log(scales)) / np.bincount(p.group)
    halves = np.log(start.ridge[start.linear :][p.pairs[0] == p.pairs[1]]) / 2
    kernel = np.log([start.decay, start.spike])
    origin = p.fill(log_scales, 0.0, kernel, np.log(start.ridge[: start.linear]), halves)
    points, n = examples.points[:, start.coordinates], len(examples.points)
    order = np.concatenate([rng.permutation(n) for _ in range(steps * batch // n + 1)])
    # Neighbours change slowly, and on a large table a new tree costs more than many steps.
    refresh = int(np.clip(len(sites.weight) // 1500, 1, 8))
    cloud, error = sites.cloud(start, threads), float(np.abs(examples.values).mean()) + 1e-9

    def gradient(vector: Floats, step: int) -> Floats:
        nonlocal cloud, error
        member = p.member(vector)
        if step and step % refresh == 0:
            cloud = sites.cloud(member, threads)
        rows = order[step * batch : (step + 1) * batch]
        importance = examples.importance[rows]
        loss, *parts = member.native.gradient(
            cloud, points[rows], examples.site[rows], examples.weight[rows], examples.values[rows],
            importance, k("soft", 0.3) * error, threads,
        )
        error += 0.3 * (loss / importance.sum() - error) if step else loss / importance.sum() - error
        error = max(error, 1e-9)
        return p.chain(member, *parts) / (error * importance.sum())

    rate = k("rate", 0.25)
    rates = p.fill(rate, k("srate", 0.04), rate * k("krate", 1.0), rate * k("rrate", 1.5), rate)
    pull = p.fill(k("pull", 2.0), k("spull", 50.0), k("kpull", 0.5), k("rpull", 0.5), k("rpull", 0.5) * 2) / n
    limits = p.fill(-9, -3, (-9, -16), -12, -8), p.fill(6, 3, (4.5, 5), 12, 8)
    return p.member(descend(gradient, origin, rates, pull, limits, steps, tick))


def blend(errors: Floats, importance: Floats) -> Floats:
    """Shares with sum 1 that minimise the absolute error, from errors of (members, rows, outputs)."""
    count = len(errors)
    shares = np.full(count, 1 / count)
    for _ in range(6):
        square = (np.einsum("m,mic->ic", shares, errors) ** 2).sum(axis=1)
        weight = importance / np.sqrt(square + 0.1 * np.sqrt(square).mean() ** 2 + 1e-30)
        gram = np.einsum("aic,bic->ab", errors * weight[:, None], errors)
        gram = gram / (gram.diagonal().min() + 1e-300) + (1e-9 + k("bridge", 1.0) / len(square)) * np.eye(count)
        # On the simplex, the least of s'Gs is the direction that solves Gs = 1 with s >= 0.
        factor = np.linalg.cholesky(gram + 1e-12 * np.diag(gram.diagonal()))
        shares = nnls(factor.T, np.linalg.solve(factor, np.ones(count)))[0]
        shares /= shares.sum()
    return shares
