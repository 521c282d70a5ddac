"""Trains the law around the centre, on rows that no centre has seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._additive.screening import ranked
from ..._base.checks import Floats
from ..._base.native import core
from ..model.centres import LocalCentre
from ..model.shape import Shape
from .centre import Centring, centre_errors
from .context import Context
from .descent import batch_size, compact, descend, mean_logs, weighted_order
from .folds import Fold, Law, Stages
from .sample import Sample
from .trend import Space, Trend

#: From bench/constants.py.
STEPS = 120
# Smaller batches are merged, since a step's own cost would outweigh its rows'.
_LEAST_BATCH = 64
_WINDOWS = 200


def first_law(sample: Sample, stages: Stages, context: Context) -> Law:
    """An untrained shape, whose metric starts from the local centres'."""
    trend, space, centre = stages.trend, stages.space, stages.centre
    transform, count = trend.transform, space.coordinates.count
    scales = np.full(space.coordinates.searched, 1e-3)
    for part, share in zip(centre.blend.centres, centre.blend.shares, strict=True):
        if isinstance(part, LocalCentre):
            unit = part.scales / np.linalg.norm(part.scales)
            scales[part.coordinates % count] += (share + 1e-6) * unit
    derived = [0.7] * trend.targets.shape[1] + [1.0] + [0.7] * bool(stages.odds.fits)
    trainable = sample.can_hold_out and transform.spread > 0
    shape = Shape(
        coordinates=np.arange(len(scales)) + count * context.recipe.column_warp,
        neighbours=int(np.clip(5 * sample.size**0.55 * (1 + sample.plan.has_blocks), 160, 500)),
        scales=np.append(2 * scales / np.linalg.norm(scales), derived),
        decay=2.0,
        spike=0.02,
        shift=np.full(1, 0.8 * trainable),
        stretch=np.zeros(1),
        scaling=np.full(1, 0.5 * trainable),
        smoothness=6.0,
        tail_rows=1.5,
        twin_rows=np.inf,
        pooled=stages.pooling.pooled,
    )

    # Where the centre is far finer than the response's grid, its errors are the whole law.
    errors = centre_errors(sample, trend, centre)
    error = np.average(errors, weights=space.known.weight[sample.training])
    if trainable and not transform.axis.whole and error < transform.least_width / 4:
        return Law(shape, replace(transform, least_width=1e-7 * transform.spread), 1.0, True)
    return Law(shape, transform, 0.0, trainable)


def train(law: Law, sample: Sample, space: Space, folds: Sequence[Fold], context: Context) -> Law:
    """Learn the metric and the adjustments on the logarithm of the held-out CRPS."""
    start, group, rng = law.shape, space.coordinates.group, context.rng
    derived = len(start.scales) - len(start.coordinates)
    group = compact(np.append(group[start.coordinates], group.max() + 1 + np.arange(derived)))
    count = group.max() + 1
    donors: dict[int, core.Donors] = {}
    lenders = len(folds[0].donors.weight)
    refresh = int(np.clip(lenders // (700 * len(folds)), 2, 8))
    unmerged = batch_size(lenders // 4)
    batch, level = max(unmerged, _LEAST_BATCH), 0.0
    steps = context.scaled(STEPS * unmerged // batch)
    weights = [sample.tuning_weight[fold.queries.row] for fold in folds]
    orders = [weighted_order(w, batch * (steps // len(folds) + 1), rng) for w in weights]

    def pack(scales: ArrayLike, decay: float, spike: float, *adjustments: float) -> Floats:
        """The trained vector's layout. The adjustments are the shift, stretch and scaling."""
        vector = np.empty(count + 5)
        vector[:count], vector[count:] = scales, (decay, spike, *adjustments)
        return vector

    def unpack(vector: Floats) -> Shape:
        positive = np.exp(vector[: count + 2])
        decay, spike = positive[count:].tolist()
        shift, stretch, scaling = vector[count + 2 :][:, None]
        return replace(
            start,
            scales=positive[group],
            decay=decay,
            spike=spike,
            shift=shift,
            stretch=stretch,
            scaling=scaling,
        )

    def gradient(vector: Floats, step: int) -> Floats:
        nonlocal level
        shape, (visit, f) = unpack(vector), divmod(step, len(folds))
        if visit % refresh == 0:
            donors[f] = replace(law, shape=shape).native_donors(folds[f].donors, context.threads)
        asked = folds[f].queries
        chosen = slice(visit * batch, (visit + 1) * batch)
        rows, importance = orders[f][0][chosen], orders[f][1][chosen]
        directions = rng.normal(size=(len(rows), 2)) if law.transform.period else None
        positions = asked.positions.select(rows).native()
        by = donors[f].gradient(
            shape.native(),
            positions,
            asked.transformed[rows],
            directions,
            importance,
            context.threads,
        )
        total = importance.sum()
        level += (0.2 if step else 1.0) * (by.loss / total - level)
        by_scale = np.bincount(group, 2 * by.form * shape.scales**2)
        kernel, moves = (by.decay * shape.decay, by.spike * shape.spike), by.adjustment
        slope = pack(by_scale, *kernel, moves.shift, moves.stretch, moves.scaling)
        return slope / (max(level, 1e-9) * total)

    kernel = np.log([start.decay, start.spike])
    origin = pack(
        mean_logs(group, start.scales), *kernel, *start.shift, *start.stretch, *start.scaling
    )
    pull = pack(2.0, 0.2, 0.2, 1.0, 10.0, 4.0) / min(space.evidence, sum(map(np.sum, weights)))
    limits = (
        pack(-9, -4, -12, law.least_shift, -1, 0),
        pack(6, *((1.4, -12) if sample.plan.has_blocks else (4.5, 5)), 1, 1, 1.5),
    )
    rates = pack(0.25 * context.recipe.shape_metric, 0.25, 0.25, 0.1, 0.02, 0.08)
    trained = descend(gradient, origin, rates, pull, limits, steps, context.tick)
    return replace(law, shape=unpack(trained))


def with_correlation(
    law: Law,
    sample: Sample,
    trend: Trend,
    centre: Centring,
    folds: Sequence[Fold],
    context: Context,
) -> Law:
    """Measures how much the donors that a window takes from one block repeat each other."""
    from scipy.sparse import csr_array

    if not sample.plan.has_blocks:
        return law
    donors, points = folds[0].donors, folds[0].queries.positions.points[:_WINDOWS]
    native = law.native_donors(donors, context.threads)
    found, weights = native.weights(law.shape.native(), points, context.threads)
    entries = weights.ravel(), found.ravel(), np.arange(len(found) + 1) * found.shape[1]
    windows = csr_array(entries, shape=(len(found), len(donors.row)))
    errors = ranked((trend.targets - centre.held_out)[donors.row])
    return replace(law, correlation=donors.plan.with_correlation(windows, errors).correlation)
