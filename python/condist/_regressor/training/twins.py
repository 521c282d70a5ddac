"""How far a query that equals some rows should expect their very responses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base.checks import Floats, Indices
from ..._input.response import observations
from .context import Context
from .folds import Fold, Law
from .held_out import HeldOutLaws
from .mixing import VALUES, MixtureScore, typical_values
from .sample import Sample
from .trend import Space

_QUERIES = 1000
# Twins that together weigh this many observations take half the law.
_TRIED = np.geomspace(0.02, 50, 18)


def weigh_twins(
    law: Law, sample: Sample, space: Space, folds: Sequence[Fold], context: Context
) -> Law:
    """Every other stage holds out a row's copies with it. This one holds out one observation."""
    n = sample.size
    copies = observations(sample.table.weight)[sample.rows.order[:n]]
    one, point = sample.weight / copies, space.known.points.of_row[:n]
    others = np.bincount(point, sample.weight)[point] - one
    losses, masses, weights = [], [], []
    for fold in folds:
        has_twins = others[fold.queries.row] > 1e-6 * one[fold.queries.row]
        asked = fold.queries.select(np.flatnonzero(has_twins)[: _QUERIES // len(folds)])
        if not len(asked.row):
            continue
        laws = HeldOutLaws(law, [fold], context).of(law, 0, asked, cache_bytes=2**26)
        twins = sample.rows.y[_draw_twins(asked.row, point, sample.weight, one, context).T, 0]
        usual = typical_values(laws, len(asked.y), context.threads)
        losses.append(MixtureScore.of(usual, twins, asked.y, law.transform))
        masses.append(others[asked.row])
        weights.append(asked.weight)
    if not losses:
        return law
    score = MixtureScore(*np.concatenate(losses, axis=1))
    mass, weight = np.concatenate(masses), np.concatenate(weights)
    tried = _TRIED * np.median(one)
    share = mass / (mass + tried[:, None])
    gains = (score.first - score.at(share)) * weight
    best = int(np.argmax(gains.sum(axis=1).round(9)))
    if gains[best].sum() <= 2 * np.sqrt((gains[best] ** 2).sum()):
        return law
    return replace(law, shape=replace(law.shape, twin_rows=float(tried[best])))


def _draw_twins(
    rows: Indices, point: Indices, weight: Floats, one: Floats, context: Context
) -> Indices:
    """For each of `rows`, draws from the other observations at its point."""
    order = np.argsort(point, kind="stable")
    ends = np.cumsum(weight[order])
    first, last = (np.searchsorted(point[order], point[rows], side) for side in ("left", "right"))
    start, own = np.append(0, ends)[first], ends[np.argsort(order)[rows]] - one[rows]
    found = start + context.rng.random((VALUES, len(rows))) * (ends[last - 1] - start - one[rows])
    found += (found >= own) * one[rows]
    return order[np.searchsorted(ends, found, "right").clip(first, last - 1)]
