"""The hot loops against what one core can do: BLAS for arithmetic, and a plain read for memory."""

from argparse import Namespace
from functools import partial

import numpy as np
from report import Page, table
from samples import DECILES, sample
from threadpoolctl import threadpool_limits
from timing import Call, race

import condist


def rate(amount: float, call: Call) -> float:
    return amount / race(call, budget=0.5)[0][0] / 1e9


def run(page: Page, options: Namespace) -> None:
    n, m, order, many = (500, 64, 100, 10_000) if options.quick else (10_000, 4096, 1500, 10**7)
    square = np.random.default_rng(0).random((order, order))
    with threadpool_limits(1):
        arithmetic = rate(order**3, partial(np.matmul, square, square))

    # Windows this wide hold every row, so the work is known exactly.
    x, y, queries = sample(n, m, 2)
    wide = {"bandwidth_x": 2.0, "bandwidth_y": 10.0, "period_x": None, "period_y": None}
    density = partial(condist.periodic_density, x, y, queries, np.zeros(m), n_jobs=1, **wide)
    x, y, queries = sample(n, m // 8, 5)
    keywords = {"bandwidth": 2.0, "degree": 2, "kernel": "epanechnikov", "n_jobs": 1}
    quantiles = partial(condist.lp_quantile, x, y, queries, DECILES, **keywords)

    x, y, queries = sample(many, 1, 2)
    model = condist.KernelConditionalDensity(0.002, n_jobs=1).fit(x, y)
    model.predict(queries)  # The first call arranges the rows.
    memory = rate(x.nbytes, x.max)
    loops = [
        # Per pair: a subtraction, a multiply-add, a maximum and a product or sum, for each column.
        ("Paired density, 2 columns", "operations", rate(11 * n * m, density), arithmetic),
        # Only the 231 entries of the Gram matrix are counted.
        ("Degree 2, 5 columns", "multiply-adds", rate(231 * n * m / 8, quantiles), arithmetic),
        (
            f"One query on {many:,} rows",
            "bytes",
            rate(x.nbytes, partial(model.predict, queries)),
            memory,
        ),
    ]
    rows = [
        [name, unit, f"{found:.1f}", f"{limit:.1f}", f"{found / limit:.0%}"]
        for name, unit, found, limit in loops
    ]
    header = ["Whole call, one thread", "Counting", "Billions a second", "Reference", "Share"]
    page.show("performance.py limits", table(header, rows))
