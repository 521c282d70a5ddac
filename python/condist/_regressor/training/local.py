"""Trains the local centres: their metrics and ridges."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..model.centres import MAX_SHEARED, LocalCentre
from .context import Context, Recipe
from .coordinates import Coordinates
from .descent import batch_size, compact, descend, mean_logs, weighted_order
from .sample import Sample
from .trend import Space

# These come from bench/constants.py.
STEPS = 40
_MAX_CURVED = 8
_NEIGHBOURS_PER_ROOT_ROW = 2.0
# With the query, these fill whole vector registers.
_KRIGING_NEIGHBOURS = 47


def first_line(coordinates: Coordinates, sample: Sample, recipe: Recipe) -> LocalCentre:
    """An untrained local line, whose metric favours the columns that the trend found."""
    searched = slice(coordinates.searched)
    strength, has_slope = coordinates.strength[searched], coordinates.has_slope[searched]
    scales = (strength / (strength.mean() + 1e-300) + 0.1) ** 0.35
    order, linear = np.argsort(~has_slope, kind="stable"), int(has_slope.sum())
    root_rows = np.clip(math.sqrt(sample.size), 35, 100)
    neighbours = int(_NEIGHBOURS_PER_ROOT_ROW * root_rows * (1 + sample.plan.has_blocks))
    used, ridge = order + coordinates.count * recipe.column_warp, np.full(linear, 3.0)
    return LocalCentre(
        used, linear, 0, neighbours, recipe.trend, False, scales[order], 3.0, 0.02, ridge
    )


def _by_scale(line: LocalCentre) -> Indices:
    """The order of the line's coordinates by falling scale, with those that have slopes first."""
    return np.lexsort([-line.scales.round(9), np.arange(len(line.scales)) >= line.linear])


def quadratic_from(line: LocalCentre, count: int) -> LocalCentre:
    order, linear = _by_scale(line), line.linear
    curved = min(linear, _MAX_CURVED)
    ridge = np.append(line.ridge[order[:linear]], np.full(curved * (curved + 1) // 2, 4.0))
    used, neighbours = line.coordinates[order] % count, line.neighbours * 3 // 2
    scales = line.scales[order]
    return LocalCentre(
        used, linear, curved, neighbours, False, False, scales, line.decay, line.spike, ridge
    )


def kriging_from(line: LocalCentre, noise: float) -> LocalCentre:
    order, linear = _by_scale(line), line.linear
    scales = 0.7 * line.scales[order] / np.linalg.norm(line.scales)
    nugget, ridge = 0.3 * noise + 1e-7, np.full(linear, 100.0)
    return LocalCentre(
        line.coordinates[order],
        linear,
        0,
        _KRIGING_NEIGHBOURS,
        False,
        True,
        scales,
        0.1,
        nugget,
        ridge,
    )


def distance_only(centre: LocalCentre) -> LocalCentre:
    """For a centre with no share, which still tells how far a query is from the rows."""
    return replace(centre, linear=0, curved=0, neighbours=8, kriging=False, ridge=np.empty(0))


class _Parameters:
    """A centre as a vector: log scales, shears, log decay and spike, and log ridges."""

    def __init__(self, start: LocalCentre, group: Indices) -> None:
        self.start, self.group = start, compact(group[start.coordinates])
        full = (start.kriging or start.curved) and start.linear > 1
        self.sheared = min(start.linear, MAX_SHEARED) if full else 0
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

    def centre(self, vector: Floats) -> LocalCentre:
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
        return LocalCentre(*fixed, matrix, decay, spike, ridge)

    def chain(self, centre: LocalCentre, by: core.LocationGradient) -> Floats:
        """The gradient by the vector, from the core's by the centre."""
        matrix, count = centre.matrix, self.sheared
        by_shear: ArrayLike = 0.0
        if count:
            by_matrix = 2 * matrix @ by.form.reshape(matrix.shape)
            by_scale = (by_matrix * matrix).sum(axis=0)
            by_shear = ((by_matrix * matrix.diagonal())[:count, :count] * self.off_diagonal).ravel()
        else:
            by_scale = 2 * by.form * matrix**2
        by_ridge = by.ridge * centre.ridge
        by_slope, by_pair = by_ridge[: centre.linear], by_ridge[centre.linear :]
        by_half = np.add(*(np.bincount(side, by_pair, centre.curved) for side in self.pairs))
        by_kernel = by.decay * centre.decay, by.spike * centre.spike
        return self.fill(np.bincount(self.group, by_scale), by_shear, by_kernel, by_slope, by_half)


def train(start: LocalCentre, sample: Sample, space: Space, context: Context) -> LocalCentre:
    """Learn a centre's metric and ridges on the logarithm of its held-out absolute error."""
    p, n, threads = _Parameters(start, space.coordinates.group), sample.size, context.threads
    steps = context.scaled(STEPS)
    known, held_out, weight = space.known, space.held_out, sample.tuning_weight
    points = start.held_out_points(known, held_out, n)
    values = known.targets[:n] - start.base(held_out)[np.arange(n), held_out.version[:n]]
    batch = batch_size(n)
    order, importances = weighted_order(weight, steps * batch, context.rng)
    queries = known.points.of(order, start.coordinates)
    # Neighbours change slowly, and on a large table a new tree costs more than many steps.
    refresh = int(np.clip(len(points.weight) // 700, 3, 8))
    index, error = points.index(start.matrix, threads), float(np.abs(values[order]).mean()) + 1e-9

    def gradient(vector: Floats, step: int) -> Floats:
        nonlocal index, error
        centre = p.centre(vector)
        if step and step % refresh == 0:
            index = points.index(centre.matrix, threads)
        chosen = slice(step * batch, (step + 1) * batch)
        rows, importance = order[chosen], importances[chosen]
        by = centre.native.gradient(
            index,
            queries[chosen],
            held_out.native(rows),
            values[rows],
            importance,
            0.3 * error,
            threads,
        )
        total = importance.sum()
        error = max(error + (0.3 if step else 1.0) * (by.loss / total - error), 1e-9)
        return p.chain(centre, by) / (error * total)

    # The less noise the trend leaves, the more a gain on these rows can be believed.
    noise = np.average(np.abs(known.targets - known.trend)[:n].mean(axis=1), weights=sample.weight)
    caution = float(np.clip(4 * noise, 0.2, 1.5))
    rates = p.fill(0.25, 0.04, 0.25, 0.375, 0.25)
    # A prior, which fades as the rows outweigh it.
    pull = p.fill(2.0, 50.0 / caution, 0.5, 0.5, 1.0) * caution / space.evidence
    # Rows of other blocks are never a query's twins, however near.
    sharpest = (1.4, -12) if sample.plan.has_blocks and not start.kriging else (4.5, 5)
    limits = p.fill(-9, -3, (-9, -16), -12, -8), p.fill(6, 3, sharpest, 12, 8)
    return p.centre(descend(gradient, p.origin(), rates, pull, limits, steps, context.tick))
