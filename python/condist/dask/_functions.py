"""The local functions' answers, from sums over chunks of the rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _functions as local
from .._base import checks as check
from .._base.checks import Floats
from .._base.config import thread_count
from .._base.native import core
from .._functions import Period
from ._table import Reply, Table


def _lp_reply(
    queries: Floats,
    options: Callable[[int], core.LpOptions],
    rows: Callable[[bool], core.Rows],
    threads: int,
    request: Floats,
) -> Reply:
    return core.lp_reply(rows(core.needs_ranks(request)), queries, options(threads), request)


def _density_reply(
    queries: Floats,
    points: Floats,
    grid: bool,
    options: Callable[[int], core.DensityOptions],
    rows: Callable[[bool], core.Rows],
    threads: int,
    request: Floats,
) -> Reply:
    return core.density_reply(rows(grid), queries, points, options(threads), request)


class _Problem:
    """The checked arguments that the local polynomial functions share."""

    def __init__(
        self,
        x: Any,
        y: Any,
        x_query: ArrayLike,
        bandwidth: ArrayLike,
        degree: int,
        kernel: str,
        threshold: float | None,
        fallback: str,
        period: Period,
        sample_weight: Any,
        n_jobs: int | None,
    ) -> None:
        self.table = Table(x, y, sample_weight)
        local.scalar_response(self.table.responses)
        columns = self.table.covariates
        self.queries = check.table(x_query, "x_query", like=("x", columns))
        check.same_column_order(x_query, "x_query", x, "x")
        options = partial(local.lp_options, columns, bandwidth, degree, kernel, threshold, fallback)
        self.options = options(thread_count(n_jobs))
        self.period = check.periods(period, "period", columns)
        self.ask = partial(self.table.ask, partial(_lp_reply, self.queries, options), n_jobs)

    def survey(self) -> core.Rows:
        return self.table.survey(self.period, np.zeros(1))


def lp_mean(
    x: Any,
    y: Any,
    x_query: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Floats:
    """`condist.lp_mean` for Dask arrays `x`, `y` and `sample_weight`, computed at once.

    `n_jobs` is the number of threads of each task, by default one.
    """
    p = _Problem(
        x, y, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    whole = p.survey()
    means, valid = core.drive_lp_mean(whole, p.queries, p.table.origin, p.options, p.ask)
    local.warn_of_failures(valid, fallback)
    return means[:, 0]


def lp_cdf(
    x: Any,
    y: Any,
    x_query: ArrayLike,
    t: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    monotone: bool = True,
) -> Floats:
    """`condist.lp_cdf` for Dask arrays, as in `lp_mean`. The running maximum is exact."""
    p = _Problem(
        x, y, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    points, monotone = local.cdf_points(t, len(p.queries)), check.flag(monotone, "monotone")
    values, valid = core.drive_lp_cdf(p.survey(), p.queries, points, monotone, p.options, p.ask)
    local.warn_of_failures(valid, fallback)
    return values


def lp_quantile(
    x: Any,
    y: Any,
    x_query: ArrayLike,
    levels: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Floats:
    """`condist.lp_quantile` for Dask arrays, as in `lp_mean`. The first crossing is exact."""
    p = _Problem(
        x, y, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    asked = local.quantile_levels(levels, len(p.queries))
    quantiles, valid = core.drive_lp_quantile(p.survey(), p.queries, asked, p.options, p.ask)
    local.warn_of_failures(valid, fallback)
    return quantiles


def periodic_density(
    x: Any,
    y: Any,
    x_query: ArrayLike,
    y_query: ArrayLike,
    *,
    bandwidth_x: ArrayLike,
    bandwidth_y: ArrayLike,
    kernel: str = "epanechnikov",
    period_x: Period = 1.0,
    period_y: Period = 1.0,
    min_density: float = 0.0,
    max_density: float = math.inf,
    grid: bool = False,
    fallback: str = "widen",
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> Floats:
    """`condist.periodic_density` for Dask arrays, as in `lp_mean`."""
    table = Table(x, y, sample_weight)
    queries = check.table(x_query, "x_query", like=("x", table.covariates))
    points = local.density_points(y_query, table.responses, len(queries), grid)
    check.same_column_order(x_query, "x_query", x, "x")
    check.same_column_order(y_query, "y_query", y, "y")
    x_period, y_period = (
        check.periods(period_x, "period_x", table.covariates),
        check.periods(period_y, "period_y", table.responses),
    )
    settings = bandwidth_x, bandwidth_y, kernel, min_density, max_density, grid, fallback
    options = partial(local.density_options, x_period, y_period, *settings)
    checked = options(thread_count(n_jobs))
    ask = partial(table.ask, partial(_density_reply, queries, points, grid, options), n_jobs)
    whole = table.survey(x_period, y_period)
    densities, valid = core.drive_density(whole, queries, points, checked, ask)
    local.warn_of_failures(valid, fallback)
    return densities if grid else densities[:, 0]
