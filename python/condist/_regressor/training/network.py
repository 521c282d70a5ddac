"""Trains the networks, each without one fold of the plan's blocks."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.native import core
from ..model.centres import Estimate, TrendCentre
from ..model.network import NetworkCentre
from ..model.transform import Transform
from .context import Context
from .descent import on_grid, visits
from .sample import Sample
from .trend import Space

# These come from bench/constants.py.
_MEMBERS = 6
_VISITS_PER_ROOT_ROW, _SPARE_ROOT = 1700, 16
_DECAY_BY_ROOT_ROWS = 0.05
# Each must learn from most of the rows, and from this many.
_LEAST_MEMBERS, _LEAST_ROWS = 4, 60
# Targets need a finer grid than a metric does.
_on_grid = partial(on_grid, steps=2048.0)


class Taught(NamedTuple):
    """`held_out` is from single members, but for its variance, which is that among the others."""

    centre: NetworkCentre
    held_out: Estimate


def train_network(
    sample: Sample, transform: Transform, space: Space, context: Context
) -> Taught | None:
    """None if the rows or blocks are too few."""
    if not (context.recipe.network and sample.can_hold_out and space.coordinates.curves):
        return None
    n, known, weight = sample.size, space.known, sample.weight
    # The median that a network aims at says little about a response with few values.
    if not sample.response.follows_centre:
        return None
    held_out = space.held_out
    plan, rows = held_out.plan.select(sample.training), np.arange(n)
    # Single rows are dealt out in their shuffled order, since the table's own may be sorted.
    dealt = plan if plan.has_blocks else replace(plan, block=rows.astype(np.int32))
    folds = dealt.folds(max(context.scaled(_MEMBERS), _LEAST_MEMBERS))
    kept = np.array([1 - fold.out * plan.leaving for fold in folds])
    if len(folds) < 3 or np.count_nonzero(kept * weight, axis=1).min() < _LEAST_ROWS:
        return None

    count = space.coordinates.count
    points = known.points.of(rows, np.arange(2 * count))
    bends = np.abs(points[:, :count] - points[:, count:]).max(axis=0) > 1e-4
    used = np.append(np.arange(count), count + np.flatnonzero(bends))
    trend = TrendCentre().held_out(known, held_out, rows, context.threads).values
    targets, strength = known.targets[:n], space.coordinates.strength[used]
    relevance = (strength / (strength.mean() + 1e-300) + 0.1) ** 0.25
    relevance = np.append(relevance / relevance.max(), np.full(targets.shape[1], 0.3))

    total, batch = weight.sum(), 64 if n <= 3000 else 128
    steps = math.ceil(context.effort * _VISITS_PER_ROOT_ROW * (math.sqrt(n) + _SPARE_ROOT) / batch)
    order, importance = visits(weight, min(steps * batch, 8 * n), context.rng)
    shape = len(folds), core.network_size(len(relevance), targets.shape[1])
    weights = core.train_networks(
        x=_on_grid(np.hstack([points[:, used], trend])),
        targets=_on_grid(targets.clip(-1e3, 1e3)),
        cell=_on_grid(transform.cells(sample.rows.y[:n, 0])),
        relevance=_on_grid(relevance),
        order=order,
        importance=_on_grid(kept * importance / importance[order].mean()),
        judging=np.array([fold.queries * sample.tuning_weight for fold in folds]),
        normals=context.rng.standard_normal(shape),
        steps=steps,
        batch=batch,
        decay=round(_DECAY_BY_ROOT_ROWS / math.sqrt(total), 6),
        threads=context.threads,
    ).reshape(shape)

    centre = NetworkCentre(used, targets.shape[1], weights)
    members = centre.members(points[:, used], trend, context.threads)
    own = np.array([fold.queries for fold in folds]).T
    values, usual = members[own][:, :-1], np.average(members[:, :, -1], axis=0, weights=weight)
    square = np.average(((values - targets) ** 2).sum(axis=1), weights=weight)
    centre = replace(centre, error=math.sqrt(square) + 1e-9, usual_scale=float(usual.mean()))
    others = centre.estimate(members[~own].reshape(n, len(folds) - 1, -1))
    log_scale = (members[:, :, -1] - usual)[own]
    return Taught(centre, others._replace(values=values, log_scale=log_scale))
