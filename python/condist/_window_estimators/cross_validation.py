"""Held-out losses of fixed windows, on a part of the table that bounds their cost."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._base.native import core
from .._holdout import Plan
from .._input.response import find_ties, quantiles, spread
from .._input.table import Table
from .fit import WindowFit, Windows, native_blocks
from .tied_queries import TiedQueries

#: The tail shares among which the likelihood chooses.
TAIL_SHARES = np.array([1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1])
# Windows that reach no row are flagged to the user, so the search must not make them common.
_MAX_UNSUPPORTED = 0.02
# So many spreads beyond the middle 90% are 7.6 deviations of a normal law, which no sample reaches.
_FENCE = 6.0


def evenly(count: int, wanted: int) -> Indices:
    """Positions spread over rows that ascend in y, which stratifies the sample."""
    wanted = min(count, wanted)
    return ((np.arange(wanted) + 0.5) * (count / wanted)).astype(np.intp)


class ResponseScales:
    """Each response's spread, and the limits that its ties put on its bandwidth."""

    def __init__(self, table: Table) -> None:
        columns = list(zip(table.y.T, table.axes, strict=True))
        self.spread = np.array([spread(y, table.weight, axis.period) for y, axis in columns])
        self.ties = [find_ties(y, table.weight) for y, _ in columns]
        # The normal reference rule for the Epanechnikov kernel.
        self.reference = 2.34 * self.spread * len(table.y) ** (-1 / (4 + len(columns)))
        self.most = np.minimum(8 * self.spread, [axis.span for axis in table.axes])
        resolution = [ties.resolution for ties in self.ties]
        self.least = np.minimum(np.maximum(1e-3 * self.reference, resolution), self.most)

    def tie_widths(self, y: Floats) -> Floats:
        """Ties that rounding explains count in full; other ties count as at the reference rule."""
        unexplained = [
            np.isin(column, ties.atoms) | (ties.resolution == 0)
            for column, ties in zip(y.T, self.ties, strict=True)
        ]
        return np.column_stack(unexplained) * self.reference


class Scorer:
    """Scores windows by CRPS if their law is discrete, and by likelihood if it is smooth."""

    def __init__(
        self,
        table: Table,
        plan: Plan,
        scales: ResponseScales,
        rows: int,
        queries: int,
        threads: int,
    ) -> None:
        self.table, self.scales, self.threads = table, scales, threads
        part = evenly(len(table.x), rows)
        self.x, self.y, self.row_weight = table.x[part], table.y[part], table.weight[part]
        self.plan = plan.select(part)
        if np.ptp(self.plan.block) <= 2 * plan.buffer:
            # One block is nearly the whole table, and the part has missed the others.
            self.plan = self.plan.row_by_row()
        # Heavy rows are asked more often, so that every query counts about equally.
        asked, weight = np.arange(len(part)), self.row_weight
        if len(part) > queries:
            cumulative = np.cumsum(weight)
            marks = (np.arange(queries) + 0.5) * (cumulative[-1] / queries)
            asked, times = np.unique(np.searchsorted(cumulative, marks), return_counts=True)
            weight = times.astype(np.float64)
        self.weight = weight / weight.sum()
        self.asked, self.queries, self.truth = asked, self.x[asked], self.y[asked]
        self.blocks = native_blocks(self.plan)
        self.tie_widths = scales.tie_widths(self.truth)
        self.axes = [axis.native() for axis in table.axes]
        self._cached: tuple[list[int], core.Rows] | None = None

    @property
    def size(self) -> int:
        return len(self.x)

    def standard_error(self, deviations: Floats) -> float:
        """Of a mean over the queries, from each one's deviation from it."""
        variance = (self.weight**2 * deviations**2).sum()
        if self.plan.has_blocks:
            block = self.plan.block[self.asked]
            by_block = (np.bincount(block, self.weight * deviations) ** 2).sum()
            # Few blocks lie close to their own mean, and may agree better than rows by chance.
            freedom = 1 - (np.bincount(block, self.weight) ** 2).sum()
            variance = max(variance, by_block / max(freedom, 0.5))
        return math.sqrt(variance)

    @cached_property
    def fenced_y(self) -> Floats:
        """Outliers pulled in: one wild value would outweigh all other rows in the CRPS."""
        fenced = self.y.copy()
        for column, axis, scale in zip(fenced.T, self.table.axes, self.scales.spread, strict=True):
            if not axis.period:
                low, high = quantiles(column, self.row_weight, np.array([0.05, 0.95]))
                column.clip(low - _FENCE * scale, high + _FENCE * scale, out=column)
        return fenced

    def fit(self, windows: Windows) -> WindowFit:
        y = self.y if windows.bandwidth_y.size else self.fenced_y
        layout, axes = self.table.layout, self.table.axes
        return WindowFit(layout, axes, windows, self.x, y, self.row_weight, self.plan)

    def score(self, windows: Windows) -> tuple[Floats, Windows]:
        """Each query's loss, and the windows with their best tail share."""
        layout = self.table.layout
        fit = self.fit(windows)
        if self._cached is None or self._cached[0] != fit.used.tolist():
            self._cached = fit.used.tolist(), fit.make_rows(numbered=True)
        rows, queries = self._cached[1], self.queries[:, fit.used]
        options = windows.options(layout, self.threads)
        if windows.bandwidth_y.size:
            loss, supported, tail = self._likelihood(rows, queries, options, windows)
            windows = replace(windows, tail=tail)
        else:
            loss, supported = self._crps(rows, queries, options, windows)
        unsupported = float(((1 - supported) * self.weight).sum())
        return loss + max(unsupported - _MAX_UNSUPPORTED, 0.0) * 2, windows

    def _likelihood(
        self, rows: core.Rows, queries: Floats, options: core.LpOptions, windows: Windows
    ) -> tuple[Floats, Floats, float]:
        widths = windows.bandwidth_y.tolist()
        left_out = core.LeftOut(self.blocks, self.asked)
        found = core.left_out_densities(
            rows, queries, self.truth, self.tie_widths, options, widths, self.axes, left_out
        )
        kernels, tail = found.kernels, found.tail
        # In units of the spread; the floor keeps a wild outlier from steering the search.
        spreads = zip(self.scales.spread.tolist(), widths, strict=True)
        unit = math.prod((scale or width) / width for scale, width in spreads if width)
        # A sample with no stray response does not show that strays are rarer than a few in it.
        shares = np.maximum(TAIL_SHARES, min(4 / self.size, TAIL_SHARES[-1]))
        losses = -np.log((kernels + shares[:, None] * (tail - kernels)) * unit + 1e-12)
        best = int(np.argmin((losses * self.weight).sum(axis=1)))
        return losses[best], found.supported, float(shares[best])

    def _crps(
        self, rows: core.Rows, queries: Floats, options: core.LpOptions, windows: Windows
    ) -> tuple[Floats, Floats]:
        y = self.fenced_y[self.asked]
        # Queries of different blocks leave different rows out, which can matter however many stay.
        block = self.plan.block[self.asked] * self.plan.has_blocks
        leaving = (self.row_weight * self.plan.leaving)[self.asked]
        tied = TiedQueries(np.column_stack([queries, block]), y, leaving)
        left_out = core.LeftOut(self.blocks, self.asked[tied.scored])
        source = core.WindowLaws(
            rows, queries[tied.scored], options, windows.bandwidth_y, 0.0, left_out
        )
        laws = core.Laws(source, self.axes, check.KERNELS[windows.kernel], 0)
        crps, supported = laws.marginal_crps(y[tied.scored], self.threads)
        scale = np.where(self.scales.spread > 0, self.scales.spread, np.inf)
        flags = supported[:, None].astype(np.float64)
        return (tied.fill(crps) / scale).sum(axis=1), tied.fill(flags)[:, 0]
