"""A fit with windows of one shape: the local polynomial CDF or the kernel density."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._base.native import core
from .._holdout import Plan
from .._input.response import Axis
from .._input.table import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Windows:
    """How rows are weighted, and their responses smoothed.

    Attributes:
        bandwidth: Per column, a half-width, or for a category the weight of other levels.
            Infinity, or a weight of 1, leaves the column out.
        min_rows: A window grows until it holds this much kernel weight.
        bandwidth_y: Per response, a half-width. Empty for a discrete law.
        tail: The share of the broad component.
    """

    bandwidth: Floats
    degree: int
    kernel: str
    min_rows: float
    bandwidth_y: Floats
    tail: float

    def columns(self, layout: Layout) -> tuple[Indices, Indices]:
        """The numeric and the categorical columns in use."""
        category = layout.is_category
        numeric = np.flatnonzero(~category & np.isfinite(self.bandwidth))
        return numeric, np.flatnonzero(category & (self.bandwidth < 1))

    def options(self, layout: Layout, threads: int) -> core.LpOptions:
        numeric, categories = self.columns(layout)
        # A row that differs in every category must keep a weight that does not underflow.
        least = 1e-250 ** (1 / max(len(categories), 1))
        return core.LpOptions(
            self.bandwidth[numeric],
            self.degree,
            check.KERNELS[self.kernel],
            mismatch=np.maximum(self.bandwidth[categories], least).tolist(),
            min_rows=self.min_rows,
            threads=threads,
        )


def native_blocks(plan: Plan) -> core.Blocks:
    block = plan.block if plan.has_blocks else ()
    return core.Blocks(block, plan.leaving, plan.buffer, plan.correlation)


@dataclass(frozen=True)
class WindowFit:
    layout: Layout
    axes: tuple[Axis, ...]
    windows: Windows
    x: Floats
    y: Floats
    weight: Floats
    plan: Plan

    tail_rows = 0.0

    def training_x(self) -> Floats:
        return self.x

    def select(self, rows: Indices) -> "WindowFit":
        """The same windows on some of the rows, in ascending order."""
        x, y, weight = self.x[rows], self.y[rows], self.weight[rows]
        return replace(self, x=x, y=y, weight=weight, plan=self.plan.select(rows))

    @cached_property
    def used(self) -> Indices:
        return np.concatenate(self.windows.columns(self.layout))

    @cached_property
    def rows(self) -> core.Rows:
        return self.make_rows(numbered=False)

    @cached_property
    def _in_blocks(self) -> tuple[core.Rows, core.Blocks]:
        return self.make_rows(numbered=True), native_blocks(self.plan)

    @cached_property
    def _native(self) -> tuple[core.LpOptions, list[core.Axis], core.Kernel]:
        axes = [axis.native() for axis in self.axes]
        return self.windows.options(self.layout, 1), axes, check.KERNELS[self.windows.kernel]

    def make_rows(self, *, numbered: bool) -> core.Rows:
        numeric, categories = self.windows.columns(self.layout)
        return core.Rows(
            self.x[:, self.used],
            self.y,
            None if (self.weight == 1).all() else self.weight,
            self.layout.periods[numeric],
            np.array([axis.period for axis in self.axes]),
            categorical=len(categories),
            numbered=numbered,
        )

    def laws(
        self, x: Floats, cache_bytes: int, threads: int, own: Indices | None = None
    ) -> core.Laws:
        options, axes, kernel = self._native
        if own is None and not self.plan.correlation:
            rows, left_out = self.rows, None
        else:
            rows, blocks = self._in_blocks
            left_out = core.LeftOut(blocks, () if own is None else own)
        source = core.WindowLaws(
            rows, self._queries(x), options, self.windows.bandwidth_y, self.windows.tail, left_out
        )
        return core.Laws(source, axes, kernel, cache_bytes)

    def weights(self, x: Floats, threads: int) -> "csr_array":
        from scipy.sparse import csr_array

        rows, options = self.make_rows(numbered=True), self.windows.options(self.layout, threads)
        found = core.lp_weights(rows, self._queries(x), options, check.MAX_WEIGHTS)
        return csr_array(
            (found.weights, found.positions, found.starts), shape=(len(x), len(self.x))
        )

    def with_slopes(self) -> "WindowFit | None":
        numeric = len(self.windows.columns(self.layout)[0])
        if self.windows.degree > 0 or not 0 < numeric < core.MAX_TERMS:
            return None
        return replace(self, windows=replace(self.windows, degree=1))

    def _queries(self, x: Floats) -> Floats:
        return x.take(self.used, axis=1).clip(-check.MAX_MAGNITUDE, check.MAX_MAGNITUDE)
