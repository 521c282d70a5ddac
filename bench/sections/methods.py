"""Every method of the distribution object, and frames against arrays."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from report import BLANK, Page, duration, number, table, times
from samples import DECILES, ESTIMATORS, containers, sample
from timing import race, timed

import condist

COMMAND = "performance.py methods"
Ask = Callable[[condist.Distribution], Any]


def asks(y: np.ndarray) -> dict[str, Ask]:
    """Calls by their label, for laws of the shape of `y`."""
    u = np.random.default_rng(0).random(y.shape)
    at_y = ["pdf", "logpdf", "pmf", "log_likelihood", "to_uniform"]
    summaries = ["mean", "variance", "standard_deviation"]
    own: dict[str, Ask] = {
        "from_uniform(u)": methodcaller("from_uniform", u),
        "sample(100)": methodcaller("sample", 100, rng=0),
    }
    if y.ndim == 1:
        at_y += ["cdf", "ccdf", "crps", "hdr_level"]
        summaries += ["median", "mode"]
        own["icdf(u)"] = methodcaller("icdf", u)
        own |= {f"{m}(deciles)": methodcaller(m, DECILES) for m in ("quantiles", "confidence_band")}
        own |= {f"{m}(0.9)": methodcaller(m, 0.9) for m in ("interval", "hdr")}
        own |= {name: attrgetter(name) for name in ("supported", "effective_size")}
    else:
        own["marginal(1).quantiles(deciles)"] = lambda law: law.marginal(1).quantiles(DECILES)
    found = {f"{name}(y)": methodcaller(name, y) for name in at_y}
    return found | {f"{name}()": methodcaller(name) for name in summaries} | own


def first_and_cached(model: Any, queries: np.ndarray, ask: Ask) -> str:
    runs: list[tuple[float, float]] = []
    while len(runs) < 3 and np.sum(runs) < 0.1:
        making, law = timed(partial(model.predict_distribution, queries))
        runs.append((making + timed(partial(ask, law))[0], timed(partial(ask, law))[0]))
    return " / ".join(map(number, np.min(runs, axis=0) * 1e6 / len(queries)))


def methods(page: Page, x: np.ndarray, y: np.ndarray, n: int) -> str:
    models = {name: getattr(condist, name)().fit(x[:n], y[:n]) for name in ESTIMATORS}
    rows = []
    for label, ask in asks(y[n:]).items():
        cells = dict.fromkeys(models, BLANK)
        for name, model in models.items():
            with page.attempt(f"`{label}` of `{name}`"):
                cells[name] = first_and_cached(model, x[n:], ask)
        rows.append([f"`{label}`", *cells.values()])
    title = (
        f"{'Vector' if y.ndim > 1 else 'Scalar'} y, {n:,} × {x.shape[1]}, {len(x) - n:,} queries"
    )
    return table([title, *(f"`{name}`" for name in models)], rows)


def frames(x: np.ndarray, y: np.ndarray, n: int, budget: float) -> str:
    trains, queries, rows = containers(x[:n]), containers(x[n:]), []
    for name in ESTIMATORS:
        models = {kind: getattr(condist, name)() for kind in trains}
        jobs = {
            "fit": [partial(models[k].fit, trains[k], y[:n]) for k in models],
            "predict": [partial(models[k].predict, queries[k]) for k in models],
            "local_weights": [partial(models[k].local_weights, queries[k]) for k in models],
        }
        for job, calls in jobs.items():
            array, *others = (seconds for seconds, _ in race(*calls, budget=budget))
            rows.append([f"`{name}.{job}`", duration(array), *(times(s / array) for s in others)])
    title = f"{n:,} × {x.shape[1]}, {len(x) - n:,} queries"
    return table([title, "Array", "pandas over array", "polars over array"], rows)


def run(page: Page, options: Namespace) -> None:
    n, m, budget = (200, 10, 0.0) if options.quick else (10_000, 1000, 0.2)
    x, y, _ = sample(n + m, 0, 2)
    pair = np.column_stack([y, y + np.random.default_rng(1).normal(size=n + m)])
    page.show(COMMAND, methods(page, x, y, n), methods(page, x, pair, n))
    page.show(COMMAND, frames(x, y, n, budget))
