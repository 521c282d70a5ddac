"""Finds rows that share their errors when neither groups nor the rows' order point to them."""

import math
from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._holdout import Plan
from ..model.centres import LocalCentre
from ..model.gates import SiteGate
from ..model.points import DistinctPoints
from .centre import Searcher
from .context import Context
from .law import Trained
from .sample import Sample

_QUERIES = 800
_LEAST_SITES, _LEAST_CLUSTERS = 5, 10
# Two sizes of cluster are tried: a few visits or readings, and a whole site.
_SMALL_POINTS, _LARGE_CLUSTERS = 8, 16
# Rows are dependent if holding out their blocks raises the error by this factor...
_LEAST_COST = 1.2
# ...plus this much per share of the rows held out, as a hole raises even independent rows' error.
_HOLE_COST = 8.0
# Clusters are whole once merging them further raises the error by less than this factor.
_LEVELLED_OFF = 1.12
_MOST_OF_THE_COST = 0.75


class Clusters(NamedTuple):
    """`gate` is there if a column tells the clusters apart."""

    plan: Plan
    gate: SiteGate | None = None


class _Trial:
    """A local centre's errors without some rows' blocks, beside those without the rows alone."""

    def __init__(
        self, sample: Sample, near: Trained, searcher: Searcher, block: Indices, context: Context
    ) -> None:
        centre, own = searcher.centre, searcher.held_out.values
        asked = np.flatnonzero(sample.centred().weight[: len(own)])[:_QUERIES]
        self.plan = sample.plan.in_blocks("clusters", "", block)
        held_out = near.held_out_under(sample, self.plan)
        found = centre.held_out(near.space.known, held_out, asked, context.threads)
        alone, together = (
            sample.weight[asked] * np.abs(near.trend.targets[asked] - centres).sum(axis=1)
            for centres in (own[asked], found.values)
        )
        self.cost = float(together.sum() / (alone.sum() + 1e-300))
        loss = together - alone
        self.is_costly = loss.sum() > 3 * math.sqrt((loss**2).sum()) and self.cost > _LEAST_COST
        self.is_dependent = self.is_costly and self.cost > _LEAST_COST + _HOLE_COST / (
            block.max() + 1
        )

    def explained(self, which: str) -> Plan:
        reason = (
            f"Rows that {which} resemble each other: the error is {self.cost:.3g} times as large "
            "without all of them as without one."
        )
        return self.plan.in_blocks("clusters", reason, self.plan.block.astype(np.intp))


def find_clusters(sample: Sample, near: Trained, context: Context) -> Clusters | None:
    if not (searcher := near.centre.searcher):
        return None
    if (column := _roughest_column(sample, near)) is not None:
        values, site = np.unique(sample.rows.x[:, column], return_inverse=True)
        trial = _Trial(sample, near, searcher, context.rng.permutation(len(values))[site], context)
        # No hole explains the cost here, since the column is rough between adjacent values.
        if trial.is_costly:
            name = sample.table.layout.schema.label(column)
            gate = SiteGate(column, values[~np.isnan(values)])
            return Clusters(trial.explained(f"share a value of column {name!r}"), gate)
    levels = _merged(near.space.known.points, searcher.centre, context)
    trials: dict[int, _Trial] = {}

    def tried(level: int) -> _Trial:
        if level not in trials:
            trials[level] = _Trial(sample, near, searcher, levels[level], context)
        return trials[level]

    if not levels:
        return None
    counts = np.array([block.max() + 1 for block in levels])
    small = min(int((counts[0] < _SMALL_POINTS * counts).sum()), len(levels) - 1)
    large = max(int((counts >= _LARGE_CLUSTERS).sum()) - 1, 0)
    if (first := next((k for k in (small, large) if tried(k).is_dependent), None)) is None:
        return None
    coarser = range(first, len(levels) - 1)
    whole = (k for k in coarser if tried(k + 1).cost < _LEVELLED_OFF * tried(k).cost)
    # If the error only grows with the hole, as for visits within patients, large clusters are safe.
    level = next(whole, max(first, large))
    # Clusters larger than they need be leave a wider hole than a new one finds.
    enough = 1 + _MOST_OF_THE_COST * (tried(level).cost - 1)
    while level and tried(level - 1).cost > enough:
        level -= 1
    return Clusters(tried(level).explained("lie close together"))


def _roughest_column(sample: Sample, near: Trained) -> int | None:
    """A column whose repeated values each have an effect of their own, as a site's altitude has.

    Values that fill a grid, as the hours do, leave no room for new ones.
    """
    rows, fit = np.flatnonzero(sample.centred().weight), near.trend.fit
    x, errors = sample.rows.x[rows], (near.trend.targets - fit.fitted)[rows, 0]
    found, roughest = None, 0.5 * ((near.trend.targets - near.centre.held_out)[rows, 0] ** 2).mean()
    for profile, effect in zip(near.trend.additive.profiles, fit.effects, strict=True):
        present = ~np.isnan(column := x[:, profile.knots.column])
        values, site, sizes = np.unique(column[present], return_inverse=True, return_counts=True)
        if profile.kind != "number" or not _LEAST_SITES <= len(values) <= len(x) / 3:
            continue
        # A value seen once would be new to a fit without its row, though no site is.
        gaps, lonely = np.diff(values), (sizes == 1).sum() / len(x)
        if np.median(gaps) < 1.5 * gaps.min() or lonely > 0.02 or sizes.max() > 0.4 * len(x):
            continue
        means = np.bincount(site, errors[present]) / sizes
        within = (errors[present] - means[site]).var()
        means += np.interp(values, profile.knots.at, effect[:-1, 0])
        between = (means[:-2] * gaps[1:] + means[2:] * gaps[:-1]) / (gaps[1:] + gaps[:-1])
        squares = (means[1:-1] - between) ** 2 / 1.5 - within / sizes[1:-1]
        if (roughness := np.average(squares, weights=sizes[1:-1])) > roughest:
            found, roughest = profile.knots.column, roughness
    return found


def _merged(points: DistinctPoints, centre: LocalCentre, context: Context) -> list[Indices]:
    """Each row's cluster, at ever coarser levels: its point, then each joined to its nearest."""
    middles, cluster = centre.scaled(points.every(centre.coordinates)), points.of_row
    size: Floats = np.ones(len(middles))
    levels = []
    while len(middles) >= _LEAST_CLUSTERS:
        # Folds take consecutive blocks, which must not be neighbours.
        levels.append(context.rng.permutation(len(middles))[cluster])
        joined = _components(core.nearest_others(middles, context.threads))
        total = np.bincount(joined, size).astype(np.float64)
        middles = np.column_stack([np.bincount(joined, size * c) / total for c in middles.T])
        cluster, size = joined[cluster], total
    return levels


def _components(nearest: Indices) -> Indices:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    n = len(nearest)
    links = csr_array((np.ones(n), nearest, np.arange(n + 1)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.intp)
