"""What the order of the rows says about their dependence.

An order that merely sorts the rows by some of their columns says nothing that the columns do not.
So the sort keys are found first, and only what they leave unexplained counts.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._additive.model import Additive
from .._additive.profiles import profiles
from .._additive.screening import knots_per_column, ranked
from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .._input.response import spread
from .._input.table import Table
from .plan import Plan

# With a run on each side as a buffer, a tenth of the rows leave with a query.
_RUNS = 30
_LEAST_ROWS = 20
_PAIRS = 3000
_PILOT_ROWS = 5000
# In simulations of 60 rows, the pilot found a tenth of the series, and took most sines for one.
_LEAST_PILOT_ROWS = 100
# The least excess of closer over farther pairs. Large tables show smaller ones, which do no harm.
_LEAST_CLOSENESS = 0.1
# A column that changes only a few times, among at least this many values, marks sites or years.
_LEAST_SEGMENTS = 5
# In spreads of the response. Errors below the first are a smooth function's, not noise. Those
# below the second may be only what the additive model misses, unless they are seen to wander.
_LEAST_NOISE = 1e-3
_LEAST_MISFIT = 0.1


class _Keys(NamedTuple):
    """The columns that the rows are sorted by, and which consecutive rows are tied in them all."""

    columns: list[int]
    tied: Flags
    #: Per row, the number of its stretch: the rows that are tied in all keys but the last.
    stretch: Indices


def plan_from_order(table: Table, rows: Plan, threads: int) -> Plan | None:
    """Runs of consecutive rows, if such rows resemble each other."""
    given = table.layout.distinct_row
    given = given[given >= 0]
    first = np.empty(len(table.x), np.intp)
    first[given[::-1]] = np.arange(len(given))[::-1]
    # A row's copies are not neighbours of anything, so that they equal its weight.
    order = given[np.sort(first)].astype(np.intp)
    if len(order) < _LEAST_ROWS or not np.ptp(table.y, axis=0).any():
        return None
    if plan := _plan_along(table, rows, order, threads):
        return plan
    # In a panel listed by date, each series continues a lap later.
    if (j := _cycling_category(table, order)) is None:
        return None
    return _plan_along(table, rows, order[np.argsort(table.x[order, j], kind="stable")], threads)


def _cycling_category(table: Table, order: Indices) -> int | None:
    """A category whose levels take turns, nearly always in the same sequence."""
    for j in np.flatnonzero(table.layout.is_category).tolist():
        column = table.x[order[:_PAIRS], j]
        if (column[1:] != column[:-1]).mean() > 0.9:
            pair, first = core.group_rows(np.column_stack([column[:-1], column[1:]]))
            levels = len(np.unique(column[first]))
            usual = np.sort(np.bincount(pair))[-levels:].sum()
            if _LEAST_ROWS * levels <= len(order) and usual > 0.8 * len(pair):
                return j
    return None


def _plan_along(table: Table, rows: Plan, order: Indices, threads: int) -> Plan | None:
    d = table.x.shape[1]
    # Where a common row first appears is no clue to where its coincidences do.
    single = order[table.weight[order] * rows.leaving[order] > 0.5 * table.weight[order]]
    if len(single) < _LEAST_ROWS:
        return None
    cells = _Cells(table, single)
    keys = _sort_keys(cells)
    if any(j >= d for j in keys.columns):
        return None

    # A category that the rows are sorted by has effects of its own, and its series run in parallel.
    levels = [j for j in keys.columns if table.layout.is_category[j]]
    series = core.group_rows(table.x[order][:, levels])[0] if levels else np.zeros_like(order)
    if len(order) < _LEAST_ROWS * (series.max() + 1):
        return None
    if (alike := _closest_column(cells, keys)) is not None:
        name = "the response" if alike >= d else f"column {table.layout.schema.label(alike)!r}"
        reason = f"Consecutive rows resemble each other, most of all in {name}."
        among_rows = False
    elif keys.columns and _errors_persist(cells, keys, threads):
        name = table.layout.schema.label(keys.columns[0])
        reason = f"The rows are sorted by column {name!r}, and consecutive ones share their errors."
        among_rows = not _may_start_again(table, keys)
    else:
        return None
    block = np.empty_like(order)
    block[order], buffer = _runs(_Cells(table, order), series)
    return replace(rows.in_blocks("runs", reason, block), buffer=buffer, among_rows=among_rows)


def _may_start_again(table: Table, keys: _Keys) -> bool:
    """Whether later rows may return among these ones, as next year's do in a calendar's columns."""
    numbers = [j for j in keys.columns if not table.layout.is_category[j]]
    if not numbers:
        return False
    leading = table.x[:, numbers[0]]
    is_counter = (leading == np.floor(leading)).all() and 0 <= leading.min() <= leading.max() <= 366
    return bool(is_counter or table.layout.periods[numbers].any())


class _Cells:
    """Some rows of a table, in an order, with the responses as further columns."""

    def __init__(self, table: Table, order: Indices) -> None:
        self.table, self.order = table, order
        self.is_category = np.append(table.layout.is_category, np.zeros(table.y.shape[1], bool))

    def rows(self, positions: Indices | slice) -> Floats:
        return np.hstack([part[self.order[positions]] for part in (self.table.x, self.table.y)])

    def column(self, j: int) -> Floats:
        d = self.table.x.shape[1]
        return self.table.x[self.order, j] if j < d else self.table.y[self.order, j - d]

    def gaps(self, first: Indices, second: Indices) -> Floats:
        a, b = self.rows(first), self.rows(second)
        gaps = np.where(self.is_category, a != b, np.abs(a - b))
        return np.where(np.isnan(gaps), np.where(np.isnan(a) == np.isnan(b), 0.0, np.inf), gaps)


def _sort_keys(cells: _Cells) -> _Keys:
    n, d = len(cells.order), cells.table.x.shape[1]
    keys = _Keys([], np.ones(n - 1, bool), np.zeros(n, np.intp))
    while keys.tied.sum() >= _LEAST_ROWS // 2:
        # A glance at a few pairs rules out nearly every column of an unsorted table.
        some = np.flatnonzero(keys.tied)[:200]
        steps = cells.rows(some + 1) - cells.rows(some)
        turns = (steps > 0).any(axis=0) & (steps < 0).any(axis=0)
        turns &= (steps != 0).sum(axis=0) >= _LEAST_SEGMENTS - 1
        jumbled = np.where(cells.is_category, (steps != 0).mean(axis=0) > 0.5, turns)
        moves = {j: _sorted_moves(cells, j, keys.tied) for j in np.flatnonzero(~jumbled).tolist()}
        if not (found := [j for j, moved in moves.items() if moved.any()]):
            break
        key = min(found, key=lambda j: (j >= d, moves[j].sum()))
        keys = _Keys([*keys.columns, key], keys.tied & ~moves[key], _stretches(keys.tied))
    return keys


def _stretches(tied: Flags) -> Indices:
    return np.append(0, np.cumsum(~tied))


def _sorted_moves(cells: _Cells, j: int, tied: Flags) -> Flags:
    """The tied pairs that column j tells apart, or none if it is not sorted within the ties."""
    column = cells.column(j)
    step, blank = np.diff(column), np.isnan(column)
    up, down = tied & (step > 0), tied & (step < 0)
    moved = up | down | (tied & (blank[1:] != blank[:-1]))
    # Levels have no order, so it is enough that each one's rows are together. A few numbers that
    # split the table are as good as levels.
    stretch = _stretches(tied)
    has_levels = cells.is_category[j] or (tied.all() and moved.sum() < _LEAST_SEGMENTS - 1)
    if not has_levels and up.any() and down.any():
        return np.zeros_like(moved)
    together = len(core.group_rows(np.column_stack([stretch, column]))[1])
    return moved & (together == stretch[-1] + 1 + moved.sum())


def _closest_column(cells: _Cells, keys: _Keys) -> int | None:
    """A column in which a row is closer to the next than to another row with the same keys."""
    rng, pairs = np.random.default_rng(0), np.flatnonzero(keys.tied)
    starts = np.flatnonzero(np.concatenate([[True], ~keys.tied, [True]]))
    pairs = pairs[:: 1 + len(pairs) // min(_PAIRS, 2_000_000 // len(cells.is_category) + 100)]
    stretch = np.searchsorted(starts, pairs, "right")
    others = rng.integers(starts[stretch - 1], starts[stretch] - 1)
    following, other = cells.gaps(pairs, pairs + 1), cells.gaps(pairs, others + (others >= pairs))
    closer, farther = (following < other).sum(axis=0), (following > other).sum(axis=0)
    lead, contests = closer - farther, np.maximum(closer + farther, 1)
    evidence = np.where(lead > _LEAST_CLOSENESS * contests, lead / np.sqrt(contests), 0.0)
    # The greatest of many columns' scores is high by chance.
    return (
        int(evidence.argmax()) if evidence.max() > math.sqrt(16 + 2 * math.log(len(lead))) else None
    )


def _errors_persist(cells: _Cells, keys: _Keys, threads: int) -> bool:
    """Whether consecutive rows share an additive model's errors, beyond what it smoothly misses.

    Second differences of independent noise are as large over one step as over three, and those of
    wandering noise are smaller. But so are those of a signal that bends within a few rows.
    """
    if len(cells.order) < _LEAST_PILOT_ROWS:
        return False
    table, start = cells.table, max(len(cells.order) - _PILOT_ROWS, 0) // 2
    rows, stretch = (part[start : start + _PILOT_ROWS] for part in (cells.order, keys.stretch))
    x, y = table.x[rows], table.y[rows]
    # Unlike ranks, this tames outliers and leaves a smooth response smooth.
    units = [spread(column, np.ones(len(y))) or 1.0 for column in y.T]
    with np.errstate(over="ignore"):
        tamed = np.arcsinh(((y - np.median(y, axis=0)) / units).clip(-20, 20))
    knots = knots_per_column(x, y, table.layout.is_category)
    additive = Additive(profiles(x, table.layout, knots), x, threads)
    errors = tamed - additive.fit(tamed, additive.weighted(np.ones(len(x))), updates=2).fitted
    ranks = ranked(errors)
    near, far = (
        np.abs(2 * ranks - np.roll(ranks, lag, 0) - np.roll(ranks, -lag, 0))[3:-3] for lag in (1, 3)
    )
    gain = (far - near).sum(axis=1)
    if gain.mean() <= max(0.05 * near.mean(), 4 * gain.std() / math.sqrt(len(gain))):
        return False
    if stretch[-1] - stretch[0] + 1 >= _LEAST_SEGMENTS:
        along = x[:, keys.columns[-1]]
        return errors.std() > _LEAST_NOISE and _stretches_differ(errors, along, stretch)
    if not table.layout.is_category[keys.columns[-1]]:
        wander = _wander(errors, x[:, keys.columns[-1]], stretch)
        if wander is not None:
            return wander
    return bool(errors.std() > _LEAST_MISFIT)


def _stretches_differ(errors: Floats, along: Floats, stretch: Indices) -> bool:
    """Whether a row's error is closer to the next row's than to its like in the next stretch.

    It is for patients and days. On a grid, both rows are merely neighbours.
    """
    place = np.unique(along, return_inverse=True)[1]
    place = (stretch - stretch[0]) * 2 * len(place) + place
    order = np.argsort(place)
    rows = np.flatnonzero((stretch[:-1] == stretch[1:]) & (stretch[:-1] < stretch[-1]))
    middles = (place[order][1:] + place[order][:-1]) / 2
    alike = order[np.searchsorted(middles, place[rows] + 2 * len(place))]
    following, across = (np.abs(errors[rows] - errors[other]).sum() for other in (rows + 1, alike))
    # A correlation of a quarter gives this ratio.
    return bool(across >= 1.15 * following)


def _wander(errors: Floats, along: Floats, stretch: Indices) -> bool | None:
    """Whether cubics through adjacent rows miss the errors less than those through farther rows.

    They follow a signal, however unevenly it is sampled. None if ties leave too few to draw.
    """
    rises = (np.abs(np.diff(along)) > 0) & (np.diff(stretch) == 0)
    middle = 6 + np.flatnonzero(np.convolve(rises, np.ones(12), "valid") == 12)
    if 3 * len(middle) < len(along):
        return None

    def misses(lag: int) -> Floats:
        rows = middle[:, None] + lag * np.arange(-2, 3)
        at = along[rows] - along[middle, None]
        at /= at[:, -1:] - at[:, :1]
        # A fourth divided difference, scaled so that independent noise keeps its size.
        weights = 1 / np.abs(at[:, :, None] - at[:, None] + np.eye(5)).clip(1e-30).prod(axis=2)
        weights *= [1, -1, 1, -1, 1] / np.linalg.norm(weights, axis=1, keepdims=True)
        return np.abs(np.einsum("ik,ikj->ij", weights, errors[rows])).sum(axis=1) + 1e-12

    near = misses(1)

    def evidence(far: Floats) -> float:
        gain = (far - near) / (far + near)
        return gain.mean() * math.sqrt(len(gain)) / (gain.std() + 1e-12)

    # Every third row shows wandering best, and every second still follows a fast signal.
    noisy = np.median(near) > _LEAST_NOISE
    return bool(noisy and evidence(misses(3)) > 4 and evidence(misses(2)) > 1.5)


def _runs(cells: _Cells, series: Indices) -> tuple[Indices, int]:
    """Each row's run within its series, and how many runs on each side are its buffer."""
    n, sizes = len(series), np.bincount(series)
    place = np.empty(n)
    place[np.argsort(series, kind="stable")] = np.arange(n) - np.repeat(
        sizes.cumsum() - sizes, sizes
    )
    count = min(_RUNS, max(n // 4, 10))
    run = ((place + 0.5) * count / sizes[series]).astype(np.intp)
    if len(sizes) == 1:
        # A site or a year that outlasts the buffer is never cut.
        for j in range(cells.table.x.shape[1]):
            column = np.nan_to_num(cells.column(j))
            segment = np.append(0, np.cumsum(np.diff(column) != 0))
            if segment[-1] < _RUNS and len(np.unique(column)) >= _LEAST_SEGMENTS:
                lengths = np.bincount(segment)
                if lengths.max() < 0.4 * n:
                    return segment, 0
    return run, 1
