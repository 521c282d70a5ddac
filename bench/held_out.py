"""Fits condist's estimators to tables, and scores held-out rows as the peers' are scored."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from peers import Scores
from report import Page
from scores import DRAWS, LEVELS, crps, energy
from tables import Table

from condist import Distribution, DistributionRegressor
from condist._base.config import thread_count

INTERVALS = (0.5, 0.9, 0.98)


def fit(estimator: type, train: Table, threads: int = 1) -> Any:
    periods = [train.periods.get(column) for column in train.y]
    y_period = periods if len(periods) > 1 else periods[0]
    model = estimator(periods=train.x_periods, y_period=y_period, n_jobs=threads)
    return model.fit(train.x, train.response, groups=train.groups if train.labelled else None)


def score(law: Distribution, train: Table, test: Table) -> float:
    if train.scalar:
        return crps(law.quantiles(LEVELS), test.response)
    draws = law.sample(DRAWS, rng=0).reshape(DRAWS, *test.y.shape)
    return energy(draws, test.y.to_numpy(), train)


def fit_and_score(train: Table, test: Table, threads: int) -> float:
    """The job that a peer does, by DistributionRegressor."""
    law = fit(DistributionRegressor, train, threads).predict_distribution(test.x)
    return score(law, train, test)


def evaluate(estimator: type, splits: Iterable[tuple[Table, Table]]) -> Scores:
    """Each measure's mean over the splits."""
    runs = []
    for train, test in splits:
        law, y = fit(estimator, train).predict_distribution(test.x), test.response
        run = {"score": score(law, train, test), "log_score": -law.log_likelihood(y).mean()}
        if train.scalar:
            run |= {"nll": -law.logpdf(y).mean(), "atoms": np.mean(law.pmf(y) > 0)}
            for level in INTERVALS:
                low, high = law.interval(level)
                run[f"{level:.0%}"] = np.mean((low <= y) & (y <= high))
        runs.append(run)
    return {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}


def _caught(job: Callable[[], Scores]) -> Scores | Exception:
    try:
        return job()
    except Exception as error:
        return error


def run_all(jobs: Mapping[Hashable, Callable[[], Scores]], page: Page) -> dict[Any, Scores]:
    """The results of the jobs that succeed, from one single-threaded process per core."""
    results = Parallel(thread_count(None))(delayed(_caught)(job) for job in jobs.values())
    found = {}
    for key, result in zip(jobs, results, strict=True):
        with page.attempt(", ".join(key) if isinstance(key, tuple) else str(key)):
            if isinstance(result, Exception):
                raise result
            found[key] = result
    return found
