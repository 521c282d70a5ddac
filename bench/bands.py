"""Measures how often `confidence_band` holds the true quantile, and rewrites docs/trust.md's table.

`--sweep` compares values of the bias allowance instead, on other seeds. That, and any run with
other fits than the page describes, only prints.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import report
from scipy import stats

import condist
from condist._distribution import bands as _bands
from condist._distribution.circle import within

ESTIMATORS = ["DistributionRegressor", "LocalPolynomialCDF", "KernelConditionalDensity"]
LEVELS = np.array([0.1, 0.5, 0.9])
SIZES = (300, 1500)
QUERIES = 40
REPEATS = 20
ALLOWANCES = (1.0, 1.1, 1.25, 1.5, 1.75, 2.0)


class Law(NamedTuple):
    columns: int
    quantile: Callable  # of rows (m, d) and levels that broadcast against (m, 1)
    period: float | None = None


def two_modes(u: np.ndarray) -> np.ndarray:
    grid = np.linspace(-4, 4, 4001)
    return np.interp(
        u, (stats.norm.cdf(grid, -1, 0.4) * 0.35 + stats.norm.cdf(grid, 1, 0.4) * 0.65), grid
    )


LAWS = {
    "line": Law(1, lambda x, u: 2 * x + stats.norm.ppf(u)),
    "wave, growing noise": Law(1, lambda x, u: np.sin(6 * x) + (0.3 + x / 2) * stats.norm.ppf(u)),
    "skewed, 2 columns": Law(
        2, lambda x, u: x[:, :1] ** 2 + (1 + x[:, 1:]) * stats.gamma.ppf(u, 2) / 3
    ),
    "two modes": Law(1, lambda x, u: x + two_modes(u)),
    "heavy tails, 4 columns": Law(
        4, lambda x, u: np.sin(3 * x[:, :1]) + x[:, 1:2] + stats.t.ppf(u, 3) / 2
    ),
    "angle across the seam": Law(
        1, lambda x, u: (120 * x - 60 + 30 * stats.norm.ppf(u)) % 360, 360
    ),
}


def trials(
    name: str, law: Law, repeats: int, seed: int
) -> Iterator[tuple[str, condist.Distribution, np.ndarray]]:
    """Each fit's laws at queries in the interior and on the boundary, with the true quantiles."""
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        X = rng.random((SIZES[repeat % len(SIZES)], law.columns))
        y = law.quantile(X, rng.random((len(X), 1)))[:, 0]
        model = getattr(condist, name)(y_period=law.period)
        if "random_state" in model.get_params():
            model.set_params(random_state=repeat)
        model.fit(X, y)
        interior = rng.uniform(0.15, 0.85, (QUERIES, law.columns))
        boundary = interior.copy()
        boundary[:, 0] = np.arange(QUERIES) % 2
        for place, queries in ("interior", interior), ("boundary", boundary):
            yield place, model.predict_distribution(queries), law.quantile(queries, LEVELS)


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=REPEATS, help="fits per estimator and law")
    parser.add_argument("--estimators", nargs="+", default=ESTIMATORS, choices=ESTIMATORS)
    parser.add_argument("--sweep", action="store_true")
    options = parser.parse_args()

    repeats = 1 if options.quick else options.repeats
    held = defaultdict(list)
    allowances = ALLOWANCES if options.sweep else [_bands.BIAS_ALLOWANCE]
    for name in options.estimators:
        for title, law in LAWS.items():
            for place, found, truth in trials(name, law, repeats, int(options.sweep)):
                for allowance in allowances:
                    _bands.BIAS_ALLOWANCE = allowance
                    share = within(truth, *found.confidence_band(LEVELS), law.period).mean()
                    for row in [f"{allowance:g}"] if options.sweep else [title, "**mean**"]:
                        held[row, name, place].append(share)

    def cell(row: str, name: str) -> str:
        return " / ".join(f"{np.mean(held[row, name, p]):.0%}" for p in ("interior", "boundary"))

    rows = [f"{value:g}" for value in allowances] if options.sweep else [*LAWS, "**mean**"]
    table = report.table(
        ["Allowance" if options.sweep else "Law", *(f"`{name}`" for name in options.estimators)],
        [[row, *(cell(row, name) for name in options.estimators)] for row in rows],
    )
    if options.sweep or (options.repeats, options.estimators) != (REPEATS, ESTIMATORS):
        print(table)
    else:
        report.Page("trust.md", options.quick).write("bands", "bands.py", table)


if __name__ == "__main__":
    main()
