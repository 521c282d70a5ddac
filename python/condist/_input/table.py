"""The training table in a canonical form, which no order or repetition of rows changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks as check
from .._base.checks import Flags, Floats
from .._base.native import core
from .columns import Schema, read_response, read_table
from .response import Axis, are_counts, declared_axes, wrap

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Layout:
    """What a fit remembers of its table's columns and of the rows as they were given.

    Attributes:
        low: Per column, the least value that the data can be said to reach.
        high: The greatest.
        distinct_row: Per given row, the distinct row that stands for it, or -1 if it has no weight.
        given_weight: The sample weights, if there were any.
        tied: Whether most rows share their covariates with another.
    """

    schema: Schema
    response_names: tuple[str, ...] | None
    response_shape: tuple[int, ...]
    low: Floats
    high: Floats
    distinct_row: NDArray[np.int32]
    given_weight: Floats | None
    tied: bool

    @cached_property
    def periods(self) -> Floats:
        return np.array([period or 0.0 for period in self.schema.periods])

    @cached_property
    def is_category(self) -> Flags:
        return np.array([levels is not None for levels in self.schema.levels])

    def reaches(self, x: Floats) -> Flags:
        """False for a query far outside the training range, or of a category not seen."""
        return np.logical_not(((x < self.low) | (x > self.high)).any(axis=1))

    def spread_over_given_rows(self, weights: "csr_array") -> "csr_array":
        """Turn weights on the distinct rows into weights on the rows as they were given."""
        from scipy.sparse import csr_array

        given = np.flatnonzero(self.distinct_row >= 0)
        distinct = self.distinct_row[given]
        share = np.ones(len(given)) if self.given_weight is None else self.given_weight[given]
        share = share / share.max()
        share /= np.bincount(distinct, share)[distinct]
        shape = weights.shape[1], len(self.distinct_row)
        spread = weights @ csr_array((share, (distinct, given)), shape=shape)
        spread.sort_indices()
        return spread


@dataclass(frozen=True)
class Table:
    """Distinct rows in ascending order of y, with periodic columns wrapped.

    Attributes:
        weight: How many rows each stands for, or relative weights that average 1.
    """

    layout: Layout
    axes: tuple[Axis, ...]
    x: Floats
    y: Floats
    weight: Floats

    @property
    def counted(self) -> bool:
        return are_counts(self.weight)


def read(estimator: Any, X: Any, y: Any, sample_weight: Any, *, allow_missing: bool) -> Table:
    owner = type(estimator).__name__
    schema, x = read_table(
        X,
        periods=estimator.periods,
        categorical=estimator.categorical,
        allow_missing=allow_missing,
        owner=owner,
    )
    response, response_names = read_response(y, len(x), owner=owner)
    given_weight = check.sample_weight(sample_weight, len(x))
    if np.fmax.reduce(np.abs(x), axis=None) > check.MAX_MAGNITUDE:
        raise ValueError(f"X has values beyond the limit of ±{check.MAX_MAGNITUDE:g}")
    rows = np.column_stack([check.table(response, "y"), x])
    q = rows.shape[1] - x.shape[1]
    del x

    weight = np.ones(len(rows))
    present: Any = slice(None)
    if given_weight is not None:
        given_weight = given_weight.copy()
        weight = given_weight if are_counts(given_weight) else given_weight / given_weight.max()
        present = weight > 0
        rows, weight = rows[present], weight[present]
        schema = _drop_absent_levels(schema, rows[:, q:])
    axes = declared_axes(rows[:, :q], estimator.y_period, estimator.y_bounds)
    for j, period in enumerate([axis.period for axis in axes] + list(schema.periods)):
        if period:
            rows[:, j] = wrap(rows[:, j], period)

    group, first = core.group_rows(rows)
    distinct_row = np.full(len(response), -1, np.int32)
    distinct_row[present] = group
    if not are_counts(weight):
        weight = weight / weight.mean()
    x, responses = rows[first, q:], rows[first, :q]
    low, high = _reach(x, schema)
    tied = 2 * len(core.group_rows(x[:: 1 + len(x) // 20000])[1]) < min(len(x), 10000)
    layout = Layout(
        schema, response_names, response.shape[1:], low, high, distinct_row, given_weight, tied
    )
    return Table(layout, axes, x, responses, np.bincount(group, weight).astype(np.float64))


def _drop_absent_levels(schema: Schema, x: Floats) -> Schema:
    """Forget levels that only rows of no weight had, and renumber the rest in `x`."""
    levels = list(schema.levels)
    for j, known in enumerate(schema.levels):
        if known is not None:
            codes, first, places = np.unique(x[:, j], return_index=True, return_inverse=True)
            order = np.argsort(first)
            levels[j] = tuple(known[int(code)] for code in codes[order])
            x[:, j] = np.argsort(order)[places]
    return replace(schema, levels=tuple(levels))


def _reach(x: Floats, schema: Schema) -> tuple[Floats, Floats]:
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    margin = (high - low) / 2
    for j, (period, levels) in enumerate(zip(schema.periods, schema.levels, strict=True)):
        if levels is not None:
            margin[j] = 0.0
        elif period or not margin[j] > 0:
            low[j], high[j], margin[j] = 0.0, 0.0, np.inf
    return low - margin, high + margin
