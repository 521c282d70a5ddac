"""What a service sees: one query, the import, draws, repeated calls, and the gain from threads."""

import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from report import Page, duration, number, table, times
from samples import DECILES, ESTIMATORS, containers, sample
from timing import race, timed

import condist
from condist._base.config import thread_count

COMMAND = "performance.py latency"
COLUMNS = dict(zip(ESTIMATORS, (8, 2, 2), strict=True))
IMPORT = """
import time, numpy
start = time.perf_counter()
import condist
middle = time.perf_counter()
condist.DistributionRegressor
print(middle - start, time.perf_counter() - middle)
"""


def one_query(model: Any, queries: Any) -> str:
    """The median and the 99th percentile, with a new query in each call."""
    rows = [queries[i : i + 1] for i in range(len(queries))]
    model.predict(rows.pop(), DECILES)
    seconds = [timed(partial(model.predict, row, DECILES))[0] for row in rows]
    return " / ".join(f"{1e6 * value:,.0f}" for value in np.quantile(seconds, [0.5, 0.99]))


def reuse(model: Any, queries: np.ndarray, draws: int) -> list[str]:
    def new_then_again(ask: Callable[[condist.Distribution], Any]) -> np.ndarray:
        runs = []
        for _ in range(3):
            making, law = timed(partial(model.predict_distribution, queries))
            runs.append([making + timed(partial(ask, law))[0], timed(partial(ask, law))[0]])
        return np.min(runs, axis=0)

    first, again = new_then_again(lambda law: law.quantiles(DECILES))
    rates = draws * len(queries) / 1e6 / new_then_again(lambda law: law.sample(draws, rng=0))
    return [duration(first), duration(again), times(first / again), *map(number, rates)]


def imports(repeats: int) -> str:
    command = [sys.executable, "-c", IMPORT]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(repeats)]
    package, estimators = map(duration, np.array(runs, float).min(axis=0))
    return (
        f"`import condist` takes **{package}** beyond NumPy. The first use of an estimator, "
        f"which loads scikit-learn, takes {estimators}."
    )


def threads(models: dict[str, Any], n: int, budget: float) -> str:
    def predict(model: Any, queries: np.ndarray, n_jobs: int) -> None:
        model.set_params(n_jobs=n_jobs).predict(queries, DECILES)

    def fit(name: str, x: np.ndarray, y: np.ndarray, n_jobs: int) -> None:
        getattr(condist, name)(n_jobs=n_jobs).fit(x, y)

    x, y, queries = sample(n, n // 2, 3)
    shape = f"{n:,} × 3, {len(queries):,} queries"
    density = partial(condist.periodic_density, bandwidth_x=0.15, bandwidth_y=0.15)
    jobs = {
        f"`lp_quantile`, {shape}": partial(
            condist.lp_quantile, x, y, queries, DECILES, bandwidth=0.15
        ),
        f"`periodic_density`, {shape}": partial(density, x, y, queries, y[: len(queries)]),
    }
    for name, model in models.items():
        x, y, queries = sample(n // 5, n // 10, COLUMNS[name])
        jobs[f"`{name}.fit`, {len(x):,} × {x.shape[1]}"] = partial(fit, name, x, y)
        jobs[f"`{name}.predict`, {len(queries):,} queries"] = partial(predict, model, queries)
    counts, rows = (1, thread_count(None)), []
    for title, job in jobs.items():
        (one, _), (many, _) = race(*(partial(job, n_jobs=k) for k in counts), budget=budget)
        rows.append([title, duration(one), duration(many), times(one / many)])
    return table(["Job", *(f"`n_jobs={k}`" for k in counts), "Speed-up"], rows)


def run(page: Page, options: Namespace) -> None:
    n, m, draws = (1000, 20, 100) if options.quick else (100_000, 1000, 5000)
    models, single, repeated = {}, [], []
    for name, d in COLUMNS.items():
        x, y, queries = sample(n, m, d, relevant=min(d, 4))
        with page.attempt(name):
            models[name] = getattr(condist, name)().fit(x, y)
            # A model warns if it is fitted on an array and asked with a frame.
            named = getattr(condist, name)().fit(containers(x)["pandas"], y)
            cells = [
                one_query(models[name] if kind == "array" else named, rows)
                for kind, rows in containers(queries).items()
            ]
            single.append([f"`{name}`", f"{n:,} × {d}", *cells])
            repeated.append([f"`{name}`", *reuse(models[name], queries, draws)])
    header = ["Estimator", "Fitted on", "Array, µs", "pandas, µs", "polars, µs"]
    page.write("latency", COMMAND, table(header, single), imports(1 if options.quick else 3))
    header = ["Estimator", f"9 quantiles of {m:,} laws", "Again", "Speed-up"]
    header += [f"Million draws a second, {draws:,} per law", "Again"]
    page.show(COMMAND, table(header, repeated))
    page.show(COMMAND, threads(models, n, 0.0 if options.quick else 0.4))
