"""The law around the centre: which rows lend their responses, and how those are moved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Indices
from .._native import core
from .._saving import saved
from .descent import descend
from .knobs import k
from .warp import Warp


@saved
@dataclass(frozen=True)
class Shape:
    """Attributes:

    coordinates: Those it uses, among the fit's coordinates followed by the places.
    transports: Per response: its shift, stretch and scaling. See `Transport` in the core.
    smoothness: Scales the kernels' widths.
    tail_rows: The weight of the broad component, in rows.
    """

    coordinates: Indices
    neighbours: int
    scales: Floats
    decay: float
    spike: float
    transports: Floats
    smoothness: float
    tail_rows: float

    def native(self, axes: Sequence[core.Axis]) -> core.LocalShape:
        rows = zip(self.transports.tolist(), axes, strict=True)
        transports = [core.Transport(*row, axis) for row, axis in rows]
        return core.LocalShape(core.Metric(self.scales, self.decay, self.spike), self.neighbours, transports)


@saved
@dataclass(frozen=True)
class Pool:
    """The rows that lend their responses. None of them has seen its own.

    Attributes:
        places: Per response: its centre on the warped scale, and the log of its scale.
    """

    points: Floats
    weight: Floats
    y: Floats
    places: Floats

    def values(self, warps: Sequence[Warp]) -> Floats:
        columns = []
        for j, warp in enumerate(warps):
            y = self.y[:, j]
            columns += [warp.forward(y), *self.places[:, 2 * j : 2 * j + 2].T, np.isin(y, warp.atoms)]
        return np.column_stack(columns)

    def model(self, shape: Shape, warps: Sequence[Warp], threads: int) -> core.ShapeModel:
        points = self.points[:, shape.coordinates]
        cloud = core.Cloud(points, self.weight, self.values(warps), shape.scales, threads)
        native = shape.native([warp.warped_axis.native() for warp in warps])
        return core.ShapeModel(cloud, native, [warp.native() for warp in warps], self.y)


@dataclass(frozen=True)
class Fold:
    """Held-out queries, and a pool whose centres have not seen them."""

    pool: Pool
    queries: Pool
    importance: Floats


def train(
    start: Shape,
    group: Indices,
    pulls: Floats,
    folds: Sequence[Fold],
    warps: Sequence[Warp],
    steps: int,
    batch: int,
    rng: np.random.Generator,
    threads: int,
    tick: Callable[[], object],
) -> Shape:
    """Learn the metric and the transports on the logarithm of the held-out CRPS."""
    group = np.unique(group[start.coordinates], return_inverse=True)[1]
    count, q = group.max() + 1, len(warps)
    axes = [warp.warped_axis.native() for warp in warps]
    embedded = q + sum(warp.axis.period > 0 for warp in warps)
    pools = [(f.pool.points[:, start.coordinates], f.pool.weight, f.pool.values(warps)) for f in folds]
    asked = [
        (f.queries.points[:, start.coordinates], f.queries.places, f.queries.values(warps)[:, ::4])
        for f in folds
    ]
    clouds: dict[int, core.Cloud] = {}
    refresh = int(np.clip(len(pools[0][1]) // (1500 * len(folds)), 1, 8))
    level = 0.0

    def unpack(vector: Floats) -> Shape:
        positive = np.exp(vector[: count + 2])
        decay, spike = positive[count:].tolist()
        transports = vector[count + 2 :].reshape(q, 3)
        return Shape(start.coordinates, start.neighbours, positive[group], decay, spike, transports, start.smoothness, start.tail_rows)

    def gradient(vector: Floats, step: int) -> Floats:
        nonlocal level
        shape, (visit, f) = unpack(vector), divmod(step, len(folds))
        if visit % refresh == 0:
            clouds[f] = core.Cloud(*pools[f], shape.scales, threads)
        rows = rng.permutation(len(folds[f].importance))[:batch]
        directions = np.ones((len(rows), 1)) if embedded == 1 else rng.normal(size=(len(rows), embedded))
        importance = folds[f].importance[rows]
        loss, form, decay, spike, transports = shape.native(axes).gradient(
            clouds[f], *(part[rows] for part in asked[f]), directions, importance, threads
        )
        level += (0.2 if step else 1.0) * (loss / importance.sum() - level)
        by_scale = np.bincount(group, 2 * form * shape.scales**2)
        by_kernel = decay * shape.decay, spike * shape.spike
        return np.concatenate([by_scale, by_kernel, transports]) / ((level + 1e-12) * importance.sum())

    def fill(scale: object, kernel: object, transport: object) -> Floats:
        return np.concatenate([np.full(count, scale), np.full(2, kernel), np.full((q, 3), transport).ravel()])

    log_scales = np.bincount(group, np.log(start.scales)) / np.bincount(group)
    origin = fill(log_scales, np.log([start.decay, start.spike]), start.transports)
    rate = k("hrate", 0.25)
    held_out = sum(len(fold.importance) for fold in folds)
    pull = fill(k("hpull", 1.0), k("hkpull", 0.2), k("tpull", (1.0, 10.0, 2.0))) / held_out
    limits = fill(-9, (-4, -12), (0, -1, 0)), fill(6, (4.5, 5), (1, 1, 1.5))
    rates = fill(rate, rate, k("trate", (0.08, 0.02, 0.08)))
    return unpack(descend(gradient, origin, rates, pull, limits, steps, tick))
