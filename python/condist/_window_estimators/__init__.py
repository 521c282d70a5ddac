"""The two estimators with windows of one shape."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks as check
from .._base.checks import Floats
from .._estimator import ConditionalEstimator
from .._holdout import Plan, with_twins
from .._input.response import LEAST_SPREAD
from .._input.table import Table
from ..bandwidth import joint_rate, lp_rate
from .correlation import with_correlation
from .fit import WindowFit, Windows
from .search import best_of, cross_validate

# With given bandwidths the tail only keeps the log-density finite, and the formula stands.
_FAINT_TAIL = 1e-7
# Other levels count only where a category has no rows of its own.
_STRICT_MISMATCH = 1e-12
_RULES = {"cv": "cv", "rate": "rate"}


def _extents(rows: Floats) -> Floats:
    extents = np.ptp(rows, axis=0)
    return np.where(extents > 0, np.maximum(extents, LEAST_SPREAD), 0.0)


def _scaled(table: Table, width: float) -> Floats:
    """A bandwidth for the unit cube, in each column's units."""
    layout = table.layout
    extent = np.where(layout.periods > 0, layout.periods, _extents(table.x))
    return _without_constants(table, np.where(layout.is_category, _STRICT_MISMATCH, width * extent))


def _given(table: Table, bandwidth: Any) -> Floats:
    category = table.layout.is_category
    values = check.numbers(bandwidth, "bandwidth")
    if values.shape == category.shape:
        values = np.where(category & (values == 0), _STRICT_MISMATCH, values)
    widths = check.widths(values, "bandwidth", len(category), or_infinite=True)
    if values.ndim == 0:
        widths[category] = _STRICT_MISMATCH
    if (widths[category] > 1).any():
        raise ValueError("bandwidth must lie in [0, 1] for a categorical column")
    return _without_constants(table, widths)


def _without_constants(table: Table, widths: Floats) -> Floats:
    absent = np.where(table.layout.is_category, 1.0, np.inf)
    return np.where(np.ptp(table.x, axis=0) > 0, widths, absent)


def _dimension(table: Table) -> int:
    varying = ~table.layout.is_category & (np.ptp(table.x, axis=0) > 0)
    return max(1, int(varying.sum()))


def _row_count(table: Table) -> int:
    return max(1, round(float(table.weight.sum())))


class _WindowEstimator(ConditionalEstimator):
    bandwidth: Any
    kernel: str

    def _rule(self) -> str | None:
        check.option(self.kernel, "kernel", check.KERNELS)
        if isinstance(self.bandwidth, str):
            return check.option(self.bandwidth, "bandwidth, unless it is numbers,", _RULES)
        return None

    @abstractmethod
    def _windows(self, table: Table, plan: Plan, threads: int) -> Windows:
        """Check the parameters and choose the windows."""

    def _learn(self, table: Table, plan: Plan, threads: int) -> WindowFit:
        plan = with_twins(table, plan)
        windows = self._windows(table, plan, threads)
        fit = WindowFit(table.layout, table.axes, windows, table.x, table.y, table.weight, plan)
        return with_correlation(fit, threads)

    def _attributes(self, fit: WindowFit) -> dict[str, Any]:
        windows = fit.windows
        own = {"bandwidth_": windows.bandwidth.copy(), "min_rows_": windows.min_rows}
        return super()._attributes(fit) | own


class LocalPolynomialCDF(_WindowEstimator):
    """The local polynomial estimator of the conditional CDF. Its laws are discrete.

    Args:
        bandwidth: "cv" minimises the held-out CRPS. "rate" applies the minimax rule to
            columns rescaled to [0, 1]. Numbers are half-widths in the columns' own units, one for
            all or one each; a categorical column's is the weight of other levels, from 0 to 1.
        degree: The degree of the polynomial, or "cv" to choose among 0, 1 and 2.
        kernel: "box", "epanechnikov", "biweight" or "triweight".
        periods: The period of each periodic column, by name or index.
        categorical: Columns to treat as categories, besides those of category, string or bool type.
        y_period: The response's period; for a vector, one or None per coordinate, or a dict by
            name or index.
        y_bounds: The response's (low, high), with None for an open end; for a vector, one pair for
            all coordinates, a pair or None for each, or a dict by name or index.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.

    Attributes:
        bandwidth_: One per column. Infinity, or 1 for a category, means that it is not used.
        degree_: The degree in use.
        min_rows_: With "cv", sparse windows grow until they hold this much kernel weight.
    """

    __module__ = "condist"  # which is what pickles then name

    def __init__(
        self,
        bandwidth: str | ArrayLike = "cv",
        *,
        degree: int | str = 1,
        kernel: str = "epanechnikov",
        periods: Mapping[Any, Any] | None = None,
        categorical: Sequence[int | str] | None = None,
        y_period: Any = None,
        y_bounds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.kernel = kernel
        self.periods = periods
        self.categorical = categorical
        self.y_period = y_period
        self.y_bounds = y_bounds
        self.n_jobs = n_jobs

    def _windows(self, table: Table, plan: Plan, threads: int) -> Windows:
        rule = self._rule()
        if isinstance(self.degree, str):
            degrees = check.option(self.degree, "degree, unless it is a number,", {"cv": [0, 1, 2]})
        else:
            degrees = [check.degree(self.degree, 1)]
        if rule == "cv":
            return cross_validate(table, plan, degrees, self.kernel, False, threads)

        def windows(degree: int) -> Windows:
            if rule == "rate":
                width = lp_rate(_row_count(table), _dimension(table), degree + 1).bandwidth
                bandwidth = _scaled(table, width)
            else:
                bandwidth = _given(table, self.bandwidth)
            return Windows(bandwidth, degree, self.kernel, 0.0, np.empty(0), 0.0)

        candidates = [windows(degree) for degree in degrees]
        check.degree(degrees[0], len(candidates[0].columns(table.layout)[0]))
        return best_of(table, plan, candidates, threads)

    def _attributes(self, fit: WindowFit) -> dict[str, Any]:
        return super()._attributes(fit) | {"degree_": fit.windows.degree}


class KernelConditionalDensity(_WindowEstimator):
    """The product-kernel estimator of the conditional density, with a light share of heavy tail.

    Args:
        bandwidth: "cv" maximises the held-out likelihood. "rate" applies the joint rule to
            columns rescaled to [0, 1]. Numbers are half-widths in the columns' own units, one for
            all or one each; a categorical column's is the weight of other levels, from 0 to 1.
        bandwidth_y: The response's half-width, one for all coordinates or one each. By default it
            follows the rule in `bandwidth`, equals it if that is one number, and is otherwise
            cross-validated.
        kernel: "box", "epanechnikov", "biweight" or "triweight".
        periods: The period of each periodic column, by name or index.
        categorical: Columns to treat as categories, besides those of category, string or bool type.
        y_period: The response's period; for a vector, one or None per coordinate, or a dict by
            name or index.
        y_bounds: The response's (low, high), with None for an open end; for a vector, one pair for
            all coordinates, a pair or None for each, or a dict by name or index. Kernels reflect
            at the bounds.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.

    Attributes:
        bandwidth_: One per column. Infinity, or 1 for a category, means that it is not used.
        bandwidth_y_: One per coordinate of the response; 0 for a constant one.
        min_rows_: With "cv", sparse windows grow until they hold this much kernel weight.
        tail_weight_: The share of the heavy-tailed component.
    """

    __module__ = "condist"  # which is what pickles then name

    def __init__(
        self,
        bandwidth: str | ArrayLike = "cv",
        *,
        bandwidth_y: ArrayLike | None = None,
        kernel: str = "epanechnikov",
        periods: Mapping[Any, Any] | None = None,
        categorical: Sequence[int | str] | None = None,
        y_period: Any = None,
        y_bounds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.bandwidth_y = bandwidth_y
        self.kernel = kernel
        self.periods = periods
        self.categorical = categorical
        self.y_period = y_period
        self.y_bounds = y_bounds
        self.n_jobs = n_jobs

    def _windows(self, table: Table, plan: Plan, threads: int) -> Windows:
        rule, q = self._rule(), len(table.axes)
        bandwidth = None if rule else _given(table, self.bandwidth)
        if bandwidth is not None:
            used = np.isfinite(bandwidth)
            check.within_periods(bandwidth[used], table.layout.periods[used], "bandwidth")
        widths = None
        if self.bandwidth_y is not None:
            widths = self._response_widths(table, self.bandwidth_y, "bandwidth_y")
        elif rule is None and np.ndim(self.bandwidth) == 0:
            widths = self._response_widths(table, self.bandwidth, "bandwidth")
        if rule == "rate":
            width = joint_rate(_row_count(table), _dimension(table), q, 2).bandwidth_x
            bandwidth = _scaled(table, width)
            if widths is None:
                extents = zip(table.axes, _extents(table.y), strict=True)
                widths = np.array([width * (axis.period or extent) for axis, extent in extents])
        if bandwidth is None or widths is None:
            return cross_validate(table, plan, [0], self.kernel, True, threads, bandwidth, widths)
        return Windows(bandwidth, 0, self.kernel, 0.0, widths, _FAINT_TAIL * widths.any())

    @staticmethod
    def _response_widths(table: Table, given: Any, name: str) -> Floats:
        spans = np.array([axis.span if axis.span < math.inf else 0.0 for axis in table.axes])
        return check.within_periods(check.widths(given, name, len(spans)), spans, name)

    def _attributes(self, fit: WindowFit) -> dict[str, Any]:
        own = {"bandwidth_y_": fit.windows.bandwidth_y.copy(), "tail_weight_": fit.windows.tail}
        return super()._attributes(fit) | own
