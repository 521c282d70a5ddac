"""The training table in a canonical form, which no order or repetition of rows changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks as check
from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .columns import UNSEEN, Schema, read_response, read_table
from .groups import read_groups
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
        weightless: The covariates of the given rows that have no weight.
        tied: Whether most rows share their covariates with another.
    """

    schema: Schema
    response_names: tuple[str, ...] | None
    response_shape: tuple[int, ...]
    low: Floats
    high: Floats
    distinct_row: NDArray[np.int32]
    given_weight: Floats | None
    weightless: Floats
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
        groups: Each row's group, numbered from 0, if groups were given. Equal rows of different
            groups are distinct.
    """

    layout: Layout
    axes: tuple[Axis, ...]
    x: Floats
    y: Floats
    weight: Floats
    groups: Indices | None = None

    @property
    def counted(self) -> bool:
        return are_counts(self.weight)

    def select(self, rows: Flags | Indices) -> "Table":
        """Some of the distinct rows, to fit on their own. The layout still describes them all."""
        return Table(self.layout, self.axes, self.x[rows], self.y[rows], self.weight[rows])


def read(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, *, allow_missing: bool
) -> Table:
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
    codes = None if groups is None else read_groups(groups, len(x))
    rows = np.column_stack([check.table(response, "y"), x])
    q = rows.shape[1] - x.shape[1]
    del x

    weight = np.ones(len(rows))
    present: Any = slice(None)
    weightless = rows[:0, q:].copy()
    if given_weight is not None:
        given_weight = given_weight.copy()
        weight = given_weight if are_counts(given_weight) else given_weight / given_weight.max()
        present = weight > 0
        schema = _drop_absent_levels(schema, rows[:, q:], present)
        rows, weight, weightless = rows[present], weight[present], rows[~present, q:]
    axes = declared_axes(rows[:, :q], estimator.y_period, estimator.y_bounds, response_names)
    for j, period in enumerate([axis.period for axis in axes] + list(schema.periods)):
        if period:
            rows[:, j] = wrap(rows[:, j], period)

    group, first = core.group_rows(rows if codes is None else np.c_[rows, codes[present]])
    distinct_row = np.full(len(response), -1, np.int32)
    distinct_row[present] = group
    if not are_counts(weight):
        weight = weight / weight.mean()
    x, responses = rows[first, q:], rows[first, :q]
    low, high = _reach(x, schema)
    tied = 2 * len(core.group_rows(x[:: 1 + len(x) // 20000])[1]) < min(len(x), 10000)
    layout = Layout(
        schema,
        response_names,
        response.shape[1:],
        low,
        high,
        distinct_row,
        given_weight,
        weightless,
        tied,
    )
    numbers = None if codes is None else _numbered(codes[present][first])
    return Table(layout, axes, x, responses, np.bincount(group, weight).astype(np.float64), numbers)


def _numbered(codes: Indices) -> Indices:
    """Numbers the groups in an order that follows neither their labels nor their responses."""
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    if len(first) == 1:
        raise ValueError(
            "groups has a single group among the rows with weight, so none can be held out. "
            "Pass at least two, or groups=None."
        )
    return np.random.default_rng(0).permutation(len(first))[np.argsort(np.argsort(first))][group]


def _drop_absent_levels(schema: Schema, x: Floats, present: Flags) -> Schema:
    """Forget levels that only rows of no weight had, and renumber the rest in `x`."""
    levels = list(schema.levels)
    for j, known in enumerate(schema.levels):
        if known is not None:
            codes, first = np.unique(x[present, j].astype(np.intp), return_index=True)
            codes, renumbered = codes[np.argsort(first)], np.full(len(known), UNSEEN)
            levels[j] = tuple(known[code] for code in codes)
            renumbered[codes] = np.arange(len(codes))
            x[:, j] = renumbered[x[:, j].astype(np.intp)]
    return replace(schema, levels=tuple(levels))


def _reach(x: Floats, schema: Schema) -> tuple[Floats, Floats]:
    low, high = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
    for j, (period, levels) in enumerate(zip(schema.periods, schema.levels, strict=True)):
        values = x[~np.isnan(x[:, j]), j]
        if levels is not None:
            low[j], high[j] = values.min(), values.max()
        elif not period and len(values):
            low[j], high[j] = _without_strays(values)
            # A constant may come back in single precision.
            margin = (high[j] - low[j]) / 2 or 1e-6 * abs(low[j])
            low[j], high[j] = low[j] - margin, high[j] + margin
    return low, high


def _without_strays(values: Floats) -> tuple[float, float]:
    """The range of the values, less the few that lie farther from the rest than the rest span."""
    few = min(3 + len(values) // 1000, len(values) // 10)
    parted = np.partition(values, [few, len(values) - 1 - few])
    lowest, highest = np.sort(parted[: few + 1])[::-1], np.sort(parted[-1 - few :])
    if highest[0] == lowest[0]:
        return lowest[-1], highest[-1]

    def end(outwards: Floats, opposite: float) -> float:
        strays = np.abs(np.diff(outwards)) > np.abs(outwards[:-1] - opposite)
        return outwards[strays.argmax() if strays.any() else -1]

    return end(lowest, highest[0]), end(highest, lowest[0])
