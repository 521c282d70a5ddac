"""Rows at one site, which have the same covariates or nearly so, wherever they are in the table."""

import math

import numpy as np

from .._additive.screening import ranked
from .._base.checks import Floats, Indices
from .._base.native import core
from .._input.response import spread
from .._input.table import Table
from .plan import Plan

# Fewer sites are the levels of a design, and no fit could spare one.
_LEAST_SITES = 20
# Rarer twins do not steer a search.
_LEAST_SHARE = 0.02
# Twins share their errors if their responses are this much closer than those of adjacent sites,
# which is a correlation of about 0.2.
_CLOSER = 0.9
# These keep the look at a table without twins under a millisecond per thousand rows.
_GLANCE = 1000
_PROBES = 128
_NEIGHBOURS = 64
_ASKED = 2000
# In spreads: another level is farther than any row of the same level.
_BETWEEN_LEVELS = 1e3
# Distances in spreads, from far within single precision. Four rungs make a factor of 4.
_LADDER = 2.0 ** (np.arange(-60, -1) / 2)


def with_twins(table: Table, plan: Plan) -> Plan:
    """Blocks by site, if the plan has none and there are many small sites with shared errors."""
    if plan.has_blocks or table.groups is not None or len(table.x) <= _LEAST_SITES:
        return plan
    numeric = ~table.layout.is_category
    some = table.x[:: 1 + len(table.x) // _GLANCE]
    units = np.array([spread(column, np.ones(len(some))) for column in some.T])
    if not units[numeric].any():
        return plan
    units = np.where(numeric, np.where(units > 0, units, np.inf), 1 / _BETWEEN_LEVELS)

    def scaled(x: Floats) -> Floats:
        # Squared distances must not overflow.
        with np.errstate(over="ignore"):
            return ((x - some[0]) / units).clip(-1e100, 1e100)

    glance = table.x[_slab(table.x, np.where(numeric, units, np.inf))]
    distinct = core.group_rows(glance)[1]
    radius = _jitter(scaled(glance[distinct]))
    if not radius and len(distinct) > (1 - _LEAST_SHARE / 2) * len(glance):
        return plan
    site, first = core.group_rows(table.x)
    if radius:
        joined = _joined(scaled(table.x[first]), radius)
        site, first = joined[site], first[np.unique(joined, return_index=True)[1]]
    if _is_design(table, site, first) or not _share_errors(
        table, plan, site, scaled(table.x[first])
    ):
        return plan
    reason = (
        f"The rows lie at {len(first)} sites, each with {'nearly ' * bool(radius)}the same "
        "covariates throughout, and the rows of a site resemble each other."
    )
    return plan.in_blocks("clusters", reason, site)


def _slab(x: Floats, units: Floats) -> Indices | slice:
    """A sample that keeps twins together: the rows in an oblique slice through the middle."""
    n, wanted = len(x), _GLANCE + len(x) // 100
    if n <= wanted:
        return slice(None)
    direction = np.random.default_rng(0).uniform(1, 2, len(units)) * (units.min() / units)
    height = np.einsum("ij,j->i", x, direction)
    ends = [(n - wanted) // 2, (n + wanted) // 2]
    low, high = np.partition(height, ends)[ends]
    return np.flatnonzero((height >= low) & (height <= high))


def _jitter(points: Floats) -> float:
    """A distance within which many points have a neighbour, with none for a long way beyond, or 0.

    Among scattered points, three or more have a neighbour between r and 4r for each that has one
    only within r.
    """
    from scipy.spatial.distance import cdist

    if len(points) <= _LEAST_SITES:
        return 0.0
    probes = points[np.random.default_rng(0).permutation(len(points))[:_PROBES]]
    count = min(_NEIGHBOURS, len(points) - 1)
    squares = np.partition(cdist(probes, points, "sqeuclidean"), count)[:, : count + 1]
    rungs = np.searchsorted(_LADDER**2, np.sort(squares)[:, 1:])
    seen = np.zeros((len(probes), len(_LADDER) + 1), bool)
    seen[np.arange(len(probes))[:, None], rungs] = True
    # Beyond the last neighbour that was looked at, there may be others anywhere.
    within = np.cumsum(seen | (np.arange(len(_LADDER) + 1) > rungs[:, -1:]), axis=1)[:, :-1]
    crowded = within[:, 4:] > within[:, :-4]
    apart, others = ((within[:, :-4] > 0) & ~crowded).sum(axis=0), crowded.sum(axis=0)
    equals = np.flatnonzero(apart - others == (apart - others).max())
    # A little more than the probes need takes in the sites that they missed.
    best = equals[:3][-1]
    surprise = (apart[best] - others[best] / 3) / math.sqrt(max(apart[best] + others[best], 1) / 3)
    return float(_LADDER[best]) if surprise > 4.5 else 0.0


def _joined(points: Floats, radius: float) -> Indices:
    """Each point's site, where points within the radius share one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # A few links from each point connect a site, without listing all of its pairs.
    near = KDTree(points, balanced_tree=False).query(points, 9, distance_upper_bound=radius)[1]
    linked = near < len(points)
    ends = np.nonzero(linked)[0], near[linked]
    links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(points),) * 2)
    return connected_components(links, directed=False)[1].astype(np.intp)


def _is_design(table: Table, site: Indices, first: Indices) -> bool:
    """Whether the sites are cells, such as weekdays or whole years, that new rows will hit too."""
    sites, sizes = len(first), np.bincount(site)
    typical = np.median(sizes[site])
    if sites < _LEAST_SITES or typical > sites / 2:
        return True
    on_grid, tie_chances = True, []
    for column, is_category in zip(table.x[first].T, table.layout.is_category, strict=True):
        values, value = np.unique(column, return_inverse=True)
        if is_category and 2 * len(values) > sites:
            # The column names the sites, and queries are expected to have known levels.
            return True
        if len(values) > 1:
            on_grid &= is_category or np.ptp(values) < 4 * len(values) * np.diff(values).min()
            tie_chances.append((np.bincount(value, sizes / len(site)) ** 2).sum())
    # Discrete columns meet in ties by chance, and a few times as often if they are correlated.
    tied = (sizes * (sizes - 1.0)).sum() / len(site) ** 2
    by_chance = len(tie_chances) > 1 and tied < 3 * math.prod(tie_chances)
    return bool(on_grid and (by_chance or typical > math.sqrt(sites) / 2))


def _share_errors(table: Table, plan: Plan, site: Indices, places: Floats) -> bool:
    """Whether a row's response is closer to its twins' than to those at the next site."""
    from scipy.spatial import KDTree

    rng, gone = np.random.default_rng(0), table.weight * plan.leaving
    rest = np.bincount(site, table.weight)[site] - gone
    has_twins = np.flatnonzero(rest > 1e-12 * table.weight.sum())
    if len(has_twins) < _LEAST_SHARE * len(site):
        return False
    asked = rng.permutation(has_twins)[:_ASKED]
    sites, own = np.unique(site[asked], return_inverse=True)
    nearest = KDTree(places, balanced_tree=False).query(places[sites], 2)[1]
    beside = np.where(nearest[:, 0] == sites, nearest[:, 1], nearest[:, 0])[own]
    twins, others = (
        _draw(site, table.weight, at, asked, gone[asked] * (at == site[asked]), rng)
        for at in (site[asked], beside)
    )
    rows = np.concatenate([asked[None], twins, others])
    for ranks in ranked(table.y[rows.ravel()]).T:
        truth, *drawn = np.split(ranks.reshape(rows.shape), [1, 1 + len(twins)])
        near, far = (np.abs(part - truth).mean(axis=0) for part in drawn)
        lead = np.bincount(own, far - near)
        if near.sum() < _CLOSER * far.sum() and lead.sum() > 3.5 * math.sqrt((lead**2).sum()):
            return True
    return False


def _draw(
    site: Indices,
    weight: Floats,
    at: Indices,
    without: Indices,
    gone: Floats,
    rng: np.random.Generator,
) -> Indices:
    """Four rows by weight from each site in `at`, once a row in `without` has lost `gone`."""
    order = np.argsort(site, kind="stable")
    ends, bounds = np.cumsum(weight[order]), np.append(0, np.cumsum(np.bincount(site)))
    end_of_row = np.empty(len(site))
    end_of_row[order] = ends
    start, stop = np.append(0, ends)[bounds[at]], ends[bounds[at + 1] - 1]
    shares = (np.arange(4)[:, None] + rng.random(len(at))) / 4
    found = start + shares * (stop - start - gone)
    found += (found >= end_of_row[without] - gone) * gone
    return order[np.searchsorted(ends, found, "right").clip(bounds[at], bounds[at + 1] - 1)]
