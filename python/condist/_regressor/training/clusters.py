"""Finds rows that share their errors when neither groups nor the rows' order point to them."""

import math
from dataclasses import replace

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._holdout import Plan
from ..fit import Gate
from ..model.centres import HeldOut, LocalCentre
from .additive import CrossFitter
from .context import Context
from .law import Trained
from .sample import Sample

_QUERIES = 1500
_LEAST_CLUSTERS = 10
# The first clusters tried hold this many points, enough for most patients, sites and sessions.
_FIRST_SIZE = 25
# Rows are dependent if holding out their clusters raises the error by this factor.
_LEAST_COST = 1.15
# Clusters are whole once merging them further raises the error by less than this factor.
_LEVELLED_OFF = 1.1


def find_clusters(sample: Sample, near: Trained, context: Context) -> Plan | None:
    """Clusters of rows in the near law's metric, if it does much worse without a row's cluster."""
    blend = near.centre.blend
    local = [
        (s, c)
        for s, c in zip(blend.shares, blend.centres, strict=True)
        if isinstance(c, LocalCentre)
    ]
    if not local:
        return None
    centre = max(local, key=lambda pair: pair[0])[1]
    levels = _merged(near, centre, context)
    if not levels:
        return None
    asked = np.arange(min(sample.size, _QUERIES))
    weight, truth = sample.weight[asked], near.trend.targets[asked]
    alone = np.abs(truth - near.centre.held_out[asked]).sum(axis=1)
    errors: dict[int, Floats] = {}

    def cost(level: int) -> float:
        if level not in errors:
            held_out = _held_out(sample, near, sample.plan.in_blocks("clusters", "", levels[level]))
            found = blend.held_out(near.space.known, held_out, asked, context.threads).values
            errors[level] = np.abs(truth - found).sum(axis=1)
        return float((weight * errors[level]).sum() / ((weight * alone).sum() + 1e-300))

    points = levels[0].max() + 1
    sizes = [points / (block.max() + 1) for block in levels]
    level = min(int(np.searchsorted(sizes, _FIRST_SIZE)), len(levels) - 1)
    import os

    if os.environ.get("DBG"):
        print(
            "   clusters",
            [(int(b.max()) + 1, round(cost(k), 2)) for k, b in enumerate(levels)],
            level,
        )
    if cost(level) < _LEAST_COST:
        return None
    loss = weight * (errors[level] - alone)
    if loss.sum() < 3 * math.sqrt((loss**2).sum()):
        return None
    while level + 1 < len(levels) and cost(level + 1) > _LEVELLED_OFF * cost(level):
        level += 1
    whole = cost(level)
    while level and cost(level - 1) * _LEVELLED_OFF > whole and cost(level - 1) >= _LEAST_COST:
        level -= 1
    reason = (
        f"Rows that lie close together resemble each other: the error is {cost(level):.3g} times "
        "as large without a row's cluster as without the row alone."
    )
    return sample.plan.in_blocks("clusters", reason, levels[level])


def _merged(near: Trained, centre: LocalCentre, context: Context) -> list[Indices]:
    """Each row's cluster, at ever coarser levels: its point, then each joined to its nearest."""
    points = near.space.known.points
    middles, cluster = centre.scaled(points.every(centre.coordinates)), points.of_row
    size, levels = np.ones(len(middles)), []
    while len(middles) >= _LEAST_CLUSTERS:
        # Folds take consecutive blocks, which must not be neighbours.
        levels.append(context.rng.permutation(len(middles))[cluster])
        joined = _components(core.nearest_others(middles, context.threads))
        total = np.bincount(joined, size)
        middles = np.column_stack([np.bincount(joined, size * c) / total for c in middles.T])
        cluster, size = joined[cluster], total
    return levels


def _components(nearest: Indices) -> Indices:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    n = len(nearest)
    links = csr_array((np.ones(n), nearest, np.arange(n + 1)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.intp)


def _held_out(sample: Sample, near: Trained, plan: Plan) -> HeldOut:
    fitter = CrossFitter(
        near.trend.additive, replace(sample, plan=plan, reserved=sample.reserved & False)
    )
    cross_fit = fitter.fit(near.trend.targets, near.trend.fit.variances)
    return cross_fit.for_centres(near.space.known, plan)


def fit_gate(sample: Sample, near: Trained, blocks: Plan, context: Context) -> Gate:
    """Tells a row held out alone from one held out with its block, by its distance to the rest."""
    asked, known = np.arange(min(sample.size, _QUERIES)), near.space.known
    among, apart = (
        near.centre.blend.held_out(
            known, HeldOut.with_fixed_trend(known, plan), asked, context.threads
        ).distance
        for plan in (sample.plan, blocks)
    )
    # A twin's distance is 0, and a tenth of the usual gap is as good as that.
    floor = 0.01 * np.quantile(apart[apart > 0], 0.05) if apart.any() else 1e-30
    logs = np.log(np.maximum(np.append(among, apart), floor))
    middle, is_far = logs.mean(), np.arange(len(logs)) >= len(asked)
    weight = np.tile(sample.weight[asked] / sample.weight[asked].sum(), 2)
    design, fitted = np.column_stack([np.ones(len(logs)), logs - middle]), np.zeros(2)
    for _ in range(12):
        share = 0.5 + 0.5 * np.tanh((design * fitted).sum(axis=1) / 2)
        curvature = np.einsum("i,ia,ib->ab", weight * share * (1 - share), design, design)
        slope = np.einsum("i,ia->a", weight * (is_far - share), design) - 1e-3 * fitted
        fitted += np.linalg.solve(curvature + 1e-3 * np.eye(2), slope)
    steepness = max(float(fitted[1]), 0.1)
    return Gate(round(float(middle - fitted[0] / steepness), 6), round(steepness, 6))
