"""Trains and calibrates the law around the centre, on rows that no centre has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from .._base.checks import Floats, Indices
from .._base.native import core
from .descent import Run, compact, descend, mean_logs
from .location import batch_size
from .pool import Pool, Shape
from .warp import Warp

STEPS = 80
# For a standard normal Z: the mean of min(|Z|, cap), and its elasticity to Z's scale.
_CAP, _CAPPED_MEAN, _ELASTICITY = 1.25, 0.6967, 0.621


@dataclass(frozen=True)
class Fold:
    """Held-out queries, and a pool whose centres have not seen them."""

    pool: Pool
    queries: Pool


def first_shape(coordinates: Indices, scales: Floats, outputs: int, q: int, rows: int) -> Shape:
    """An untrained shape, from the location's scales."""
    scales = np.concatenate(
        [2 * scales / np.linalg.norm(scales), np.full(outputs, 0.7), np.ones(q)]
    )
    neighbours = int(np.clip(5 * rows**0.55, 160, 500))
    return Shape(
        coordinates, neighbours, scales, 2.0, 0.02, np.tile([0.8, 0.0, 0.5], (q, 1)), 6.0, 1.5
    )


def train(
    start: Shape,
    group: Indices,
    least_shift: ArrayLike,
    folds: Sequence[Fold],
    warps: Sequence[Warp],
    run: Run,
    *,
    learn_metric: bool,
) -> Shape:
    """Learn the metric and the transports on the logarithm of the held-out CRPS."""
    derived = len(start.scales) - len(start.coordinates)
    group = compact(np.append(group[start.coordinates], group.max() + 1 + np.arange(derived)))
    count, q = group.max() + 1, len(warps)
    axes = [warp.warped_axis.native() for warp in warps]
    pools = [(f.pool.points, f.pool.weight, f.pool.values(warps)) for f in folds]
    asked = [(f.queries.points, f.queries.places, f.queries.values(warps)[:, ::4]) for f in folds]
    clouds: dict[int, core.NeighbourIndex] = {}
    rows_in_pool = len(folds[0].pool.weight)
    refresh = int(np.clip(rows_in_pool // (700 * len(folds)), 1, 8))
    batch, level = batch_size(rows_in_pool), 0.0

    def unpack(vector: Floats) -> Shape:
        positive = np.exp(vector[: count + 2])
        decay, spike = positive[count:].tolist()
        transports = vector[count + 2 :].reshape(q, 3)
        return replace(
            start, scales=positive[group], decay=decay, spike=spike, transports=transports
        )

    def gradient(vector: Floats, step: int) -> Floats:
        nonlocal level
        shape, (visit, f) = unpack(vector), divmod(step, len(folds))
        if visit % refresh == 0:
            clouds[f] = core.NeighbourIndex(*pools[f], shape.scales, run.threads)
        rows = run.rng.permutation(len(folds[f].queries.weight))[:batch]
        size = len(rows), derived - q
        directions = np.ones(size) if size[1] == 1 else run.rng.normal(size=size)
        points, places, truth = (part[rows] for part in asked[f])
        importance = folds[f].queries.weight[rows]
        loss, form, decay, spike, transports = shape.native(axes).gradient(
            clouds[f], points, places, truth, directions, importance, run.threads
        )
        total = importance.sum()
        level += (0.2 if step else 1.0) * (loss / total - level)
        by_scale = np.bincount(group, 2 * form * shape.scales**2)
        by_kernel = decay * shape.decay, spike * shape.spike
        return np.concatenate([by_scale, by_kernel, transports]) / (max(level, 1e-9) * total)

    def fill(scale: ArrayLike, kernel: ArrayLike, transport: ArrayLike) -> Floats:
        parts = np.full(count, scale), np.full(2, kernel), np.full((q, 3), transport).ravel()
        return np.concatenate(parts, dtype=np.float64)

    origin = fill(
        mean_logs(group, start.scales), np.log([start.decay, start.spike]), start.transports
    )
    pull = fill(2.0, 0.2, (1.0, 10.0, 4.0)) / sum(len(fold.queries.weight) for fold in folds)
    least = np.column_stack([least_shift, np.full(q, -1.0), np.zeros(q)])
    limits = fill(-9, (-4, -12), least), fill(6, (4.5, 5), (1, 1, 1.5))
    rates = fill(0.25 * learn_metric, 0.25, (0.1, 0.02, 0.08))
    return unpack(descend(gradient, origin, rates, pull, limits, STEPS, run.tick))


def calibrate(
    shape: Shape, folds: Sequence[Fold], warps: Sequence[Warp], optimism: float, run: Run
) -> Shape:
    """Choose the smoothness by likelihood, then the stretch that makes intervals cover."""
    axes = [warp.axis.native() for warp in warps]
    models = [fold.pool.model(shape, warps, run.threads) for fold in folds]

    def held_out(smoothness: float, most: int, cache_bytes: int) -> list[tuple[core.Laws, Pool]]:
        found = []
        for model, fold in zip(models, folds, strict=True):
            rows = fold.queries.select(slice(most // len(folds)))
            doubts = np.zeros((len(rows.y), 2))
            source = model.laws(rows.points, rows.places, doubts, None, smoothness, shape.tail_rows)
            found.append((core.Laws(source, axes, core.Kernel.epanechnikov, cache_bytes), rows))
        return found

    def likelihood(smoothness: float) -> float:
        total = weight = 0.0
        for laws, rows in held_out(smoothness, 400, 0):
            reading = core.JointQuantity.log_likelihood
            found = laws.read_joint(np.arange(len(rows.y)), reading, rows.y, run.threads)[:, 0]
            total += (np.where(np.isfinite(found), found, 0.0) * rows.weight).sum()
            weight += rows.weight.sum()
        # Kernels add independent noise, so a vector's dependence is worth a little likelihood.
        return round(total / weight - 0.06 * (len(warps) > 1) * np.log(smoothness), 6)

    smoothness, best = shape.smoothness, likelihood(shape.smoothness)
    for factor in (0.6, 1.5):
        for _ in range(3):
            if (found := likelihood(smoothness * factor)) < best + 0.003:
                break
            smoothness, best = smoothness * factor, found
        if smoothness != shape.smoothness:
            break

    transports = shape.transports.copy()
    batches = held_out(smoothness, 4000, 2**28)
    for j in range(len(warps)):
        deviations = (
            [] if warps[j].axis.period else [_deviations(*pair, j, run) for pair in batches]
        )
        weight = np.concatenate([rows.weight for _, rows in batches])
        excess = 0.0
        if deviations:
            ratio = np.average(np.concatenate(deviations), weights=weight) / _CAPPED_MEAN
            excess = (
                np.clip(np.log(ratio + 1e-9) / _ELASTICITY, -0.3, 0.3)
                * len(weight)
                / (len(weight) + 60)
            )
        # Responses that are not shifted may have several modes, which a stretch would displace.
        transports[j, 1] += (excess + optimism) * transports[j, 0]
    return replace(shape, smoothness=smoothness, transports=transports)


def _deviations(laws: core.Laws, rows: Pool, j: int, run: Run) -> Floats:
    """How far out in its law each response lies, in capped normal deviations."""
    chosen, y = np.arange(len(rows.y)), rows.y[:, j : j + 1]
    cdf, pmf = (
        laws.read(chosen, j, r, y, run.threads)[:, 0]
        for r in (core.Quantity.cdf, core.Quantity.pmf)
    )
    uniform = cdf - pmf * run.rng.random(len(cdf))
    return np.minimum(np.abs(ndtri(uniform.clip(1e-9, 1 - 1e-9))), _CAP)
