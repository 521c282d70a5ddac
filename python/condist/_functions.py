"""The two estimators as formulas, with explicit bandwidths."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._base import checks as check
from ._base.checks import Flags, Floats, Seed
from ._base.config import thread_count
from ._base.native import core

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Period: TypeAlias = ArrayLike | Sequence[float | None] | None
_Answers: TypeAlias = tuple[Floats, Any]

# Sorted rows spare each query part of its sum, which repays the sort from about this many.
_QUERIES_WORTH_SORTING = 1000
_FEW_QUERIES, _MANY_ROWS = 16, 5000


class SupportWarning(UserWarning):
    """Some queries had too little data in their windows."""


class LocalWeights(NamedTuple):
    """The result of `lp_weights`.

    Attributes:
        weights: One row per query and one column per row of `x`.
        min_eigenvalue: The least eigenvalue of each query's Gram matrix, at the given bandwidth.
        valid: False where the window at the given bandwidth failed its test.
    """

    weights: "csr_array"
    min_eigenvalue: Floats
    valid: Flags


def warn_of_failures(valid: Any, fallback: str, stacklevel: int = 3) -> None:
    failed = len(valid) - np.count_nonzero(valid)
    if failed and fallback != "zero":
        outcome = "were widened" if fallback == "widen" else "give NaN"
        warnings.warn(
            f"{failed} of {len(valid)} queries had too little data within the bandwidth; "
            f"their windows {outcome}",
            SupportWarning,
            stacklevel=stacklevel,
        )


def lp_options(
    columns: int,
    bandwidth: ArrayLike,
    degree: int,
    kernel: str,
    threshold: float | None,
    fallback: str,
    threads: int,
) -> core.LpOptions:
    return core.LpOptions(
        check.widths(bandwidth, "bandwidth", columns),
        check.degree(degree, columns),
        check.option(kernel, "kernel", check.KERNELS),
        None if threshold is None else check.positive(threshold, "threshold", or_zero=True),
        check.option(fallback, "fallback", check.FALLBACKS),
        threads=threads,
    )


def density_options(
    period_x: Floats,
    period_y: Floats,
    bandwidth_x: ArrayLike,
    bandwidth_y: ArrayLike,
    kernel: str,
    min_density: float,
    max_density: float,
    grid: bool,
    fallback: str,
    threads: int,
) -> core.DensityOptions:
    def widths(value: ArrayLike, name: str, period: Floats) -> Floats:
        return check.within_periods(check.widths(value, name, len(period)), period, name)

    return core.DensityOptions(
        widths(bandwidth_x, "bandwidth_x", period_x),
        widths(bandwidth_y, "bandwidth_y", period_y),
        check.option(kernel, "kernel", check.KERNELS),
        check.positive(min_density, "min_density", or_zero=True),
        check.positive(max_density, "max_density", or_infinite=True),
        grid,
        check.option(fallback, "fallback", check.FALLBACKS),
        threads,
    )


def scalar_response(columns: int) -> None:
    if columns != 1:
        raise ValueError(f"y must have one column, not {columns}")


def cdf_points(t: ArrayLike, queries: int) -> Floats:
    points = check.flat(check.not_nan(t, "t"), "t")
    check.output_size("t", queries, len(points))
    return points


def quantile_levels(levels: ArrayLike, queries: int) -> Floats:
    asked = check.flat(check.probabilities(levels, "levels"), "levels")
    check.output_size("levels", queries, len(asked))
    return asked


def density_points(y_query: ArrayLike, columns: int, queries: int, grid: bool) -> Floats:
    points = check.table(y_query, "y_query", like=("y", columns))
    if check.flag(grid, "grid"):
        check.output_size("y_query", queries, len(points))
    else:
        check.same_rows(points, "y_query", queries, "x_query, unless grid=True")
    return points


def _near_rows_first(
    solve: Callable[[Floats, Floats], _Answers],
    x: Floats,
    y: Floats,
    queries: Floats,
    box: tuple[list[float], Floats] | None,
    threads: int,
) -> _Answers:
    """Solve a few queries from the rows in their boxes alone, unless a window then fails.

    `box` is the bandwidth and the period, or None if a window's test depends on the other rows.
    """
    if box and len(queries) <= _FEW_QUERIES and len(x) >= _MANY_ROWS:
        near = core.rows_near(x, queries, box[0], box[1].tolist(), threads)
        if 0 < len(near) < len(x) / 2:
            answers, valid = solve(x.take(near, axis=0), y.take(near, axis=0))
            if valid.all():
                return answers, valid
    return solve(x, y)


class _Problem:
    """The checked arguments that the local polynomial functions share."""

    def __init__(
        self,
        x: ArrayLike,
        x_query: ArrayLike,
        bandwidth: ArrayLike,
        degree: int,
        kernel: str,
        threshold: float | None,
        fallback: str,
        period: Period,
        sample_weight: ArrayLike | None,
        n_jobs: int | None,
    ) -> None:
        self.x = check.table(x, "x")
        rows, columns = self.x.shape
        self.queries = check.table(x_query, "x_query", like=("x", columns))
        check.same_column_order(x_query, "x_query", x, "x")
        self.threads = thread_count(n_jobs)
        self.options = lp_options(
            columns, bandwidth, degree, kernel, threshold, fallback, self.threads
        )
        self.period = check.periods(period, "period", columns)
        self.weight = check.sample_weight(sample_weight, rows)
        self.fallback, self.is_local = fallback, threshold is None and self.weight is None

    def solve(
        self, y: ArrayLike, read: Callable[..., _Answers], *arguments: Any, ranked: bool = True
    ) -> Floats:
        """Call one of the core's functions, and warn of failed windows."""
        response = check.table(y, "y")
        check.same_rows(response, "y", len(self.x), "x")
        scalar_response(response.shape[1])

        def solve(x: Floats, y: Floats) -> _Answers:
            rows = core.Rows(x, y, self.weight, self.period, sorted=ranked, threads=self.threads)
            return read(rows, self.queries, *arguments, self.options)

        box = (self.options.bandwidth, self.period) if self.is_local else None
        answers, valid = _near_rows_first(solve, self.x, response, self.queries, box, self.threads)
        warn_of_failures(valid, self.fallback, stacklevel=4)
        return answers


def lp_weights(
    x: ArrayLike,
    x_query: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> LocalWeights:
    """The local polynomial weight of each row of `x` at each query.

    A query's weights sum to 1 and reproduce every polynomial up to `degree`. The other `lp_`
    functions take the same keywords.

    Args:
        x: Covariates, of shape (n, d) or (n,).
        x_query: Queries, of shape (m, d) or (m,).
        bandwidth: The window's half-width: one number, or one per column.
        degree: The degree of the polynomial. Its basis may have up to 500 terms.
        kernel: "box", "epanechnikov", "biweight" or "triweight", each of height 1.
        threshold: The least eigenvalue of the Gram matrix that passes. By default a window
            passes when its constant term is estimable and the fit is no noisier than one row.
        fallback: For a window that fails, "widen" grows it until it passes and lowers the degree
            if none does; "zero" gives a point mass at 0, and no weights; "nan" gives NaN.
            "widen" and "nan" issue one `SupportWarning` per call.
        period: One period, or one per column with None for a column on the line.
        sample_weight: One per row. Whole numbers count repeated rows; others are relative.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.
    """
    from scipy.sparse import csr_array

    p = _Problem(
        x, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    rows = core.Rows(p.x, np.empty((0, 0)), p.weight, p.period, numbered=True, threads=p.threads)
    found = core.lp_weights(rows, p.queries, p.options, check.MAX_WEIGHTS)
    warn_of_failures(found.valid, fallback)
    parts = found.weights, found.positions, found.starts
    matrix = csr_array(parts, shape=(len(p.queries), len(p.x)))
    return LocalWeights(matrix, found.min_eigenvalue, found.valid.view(np.bool_))


def lp_mean(
    x: ArrayLike,
    y: ArrayLike,
    x_query: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """The weighted mean of `y` at each query, of shape (m,). See `lp_weights` for the keywords."""
    p = _Problem(
        x, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    return p.solve(y, core.lp_mean, ranked=False)[:, 0]


def lp_cdf(
    x: ArrayLike,
    y: ArrayLike,
    x_query: ArrayLike,
    t: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    monotone: bool = True,
) -> Floats:
    """The CDF at each query and each point of `t`, of shape (m, len(t)).

    Weights can be negative, so their raw sum, which `monotone=False` gives, need not be a CDF. The
    default is its running maximum within [0, 1]: exactly the law that `lp_sample` draws from.
    See `lp_weights` for the other keywords.
    """
    p = _Problem(
        x, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    points = cdf_points(t, len(p.queries))
    return p.solve(y, core.lp_cdf, points, check.flag(monotone, "monotone"))


def lp_quantile(
    x: ArrayLike,
    y: ArrayLike,
    x_query: ArrayLike,
    levels: ArrayLike,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """The first `y` at which each query's CDF reaches each level, of shape (m, len(levels)).

    Levels 0 and 1 give the least and the greatest value that has mass. See `lp_weights` for the
    keywords.
    """
    p = _Problem(
        x, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    return p.solve(y, core.lp_quantile, quantile_levels(levels, len(p.queries))[None])


def lp_sample(
    x: ArrayLike,
    y: ArrayLike,
    x_query: ArrayLike,
    size: int,
    *,
    bandwidth: ArrayLike,
    degree: int = 1,
    kernel: str = "box",
    threshold: float | None = None,
    fallback: str = "widen",
    period: Period = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> Floats:
    """Independent draws at each query, of shape (size, m): quantiles at uniform levels.

    `rng` is a seed or a NumPy Generator. See `lp_weights` for the other keywords.
    """
    p = _Problem(
        x, x_query, bandwidth, degree, kernel, threshold, fallback, period, sample_weight, n_jobs
    )
    shape = len(p.queries), check.whole(size, "size")
    check.output_size("size", *shape)
    return p.solve(y, core.lp_quantile, check.generator(rng).random(shape)).T


def periodic_density(
    x: ArrayLike,
    y: ArrayLike,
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
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """The clipped product-kernel density of `y` given `x`, summed over all periodic images.

    Args:
        x: Covariates, of shape (n, d) or (n,).
        y: Responses, of shape (n, q) or (n,).
        x_query: Queries, of shape (m, d) or (m,).
        y_query: Points, of shape (m, q) or (m,); any number of them with `grid=True`.
        bandwidth_x: The half-width for `x`: one number, or one per column.
        bandwidth_y: The same for `y`.
        kernel: "box", "epanechnikov", "biweight" or "triweight".
        period_x: One period, or one per column, with None for a column on the line.
        period_y: The same for `y`.
        min_density: A lower bound on the density of `x`. A window fails if it is empty or its
            estimate of that density is below half the bound.
        max_density: The value at which the result is clipped.
        grid: Whether to take every pair of a query and a point.
        fallback: For a window that fails, "widen" grows it, "zero" gives 0 and "nan" gives NaN.
            "widen" and "nan" issue one `SupportWarning` per call.
        sample_weight: One per row.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.

    Returns:
        Shape (m,), or (m, len(y_query)) with `grid=True`.
    """
    covariates, responses = check.table(x, "x"), check.table(y, "y")
    (n, d), q = covariates.shape, responses.shape[1]
    check.same_rows(responses, "y", n, "x")
    queries = check.table(x_query, "x_query", like=("x", d))
    points = density_points(y_query, q, len(queries), grid)
    check.same_column_order(x_query, "x_query", x, "x")
    check.same_column_order(y_query, "y_query", y, "y")
    x_period, y_period = (
        check.periods(period_x, "period_x", d),
        check.periods(period_y, "period_y", q),
    )
    threads = thread_count(n_jobs)
    options = density_options(
        x_period,
        y_period,
        bandwidth_x,
        bandwidth_y,
        kernel,
        min_density,
        max_density,
        grid,
        fallback,
        threads,
    )
    weight = check.sample_weight(sample_weight, n)
    ranked = grid or len(queries) > _QUERIES_WORTH_SORTING

    def solve(x: Floats, y: Floats) -> _Answers:
        rows = core.Rows(x, y, weight, x_period, y_period, sorted=ranked, threads=threads)
        return core.periodic_density(rows, queries, points, options)

    box = (options.bandwidth_x, x_period) if weight is None and min_density == 0 else None
    densities, valid = _near_rows_first(solve, covariates, responses, queries, box, threads)
    warn_of_failures(valid, fallback)
    return densities if grid else densities[:, 0]
