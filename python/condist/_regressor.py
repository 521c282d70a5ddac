"""The estimator that learns its own metric and windows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _checks as check
from ._adaptive.fit import AdaptiveFit
from ._adaptive.learn import learn
from ._estimator import ConditionalEstimator
from ._table import Table


class DistributionRegressor(ConditionalEstimator):
    """The law of y given X from a learned metric and windows, with nothing to tune.

    It accepts missing values in X. It finds point masses and whole-number responses in the data;
    everything else gets a smooth density with tails.

    Args:
        periods: The period of each periodic column, by name or index.
        categorical: Columns to treat as categories, besides those of category, string or bool type.
        y_period: The response's period; for a vector, one or None per coordinate.
        y_bounds: The response's (low, high), with None for an open end; for a vector, one pair for
            all coordinates, or a pair or None for each.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.
        random_state: A seed or a NumPy generator, for the order in which rows train the metrics.
        verbose: Whether to show a progress bar, which needs the `progress` extra.

    Attributes:
        feature_importances_: Each column's share in what the model explains. They sum to 1.
        location_importances_: Each column's share in where the law is centred.
        shape_importances_: Each column's share in the law's spread and shape around that centre.
    """

    _allows_missing = True

    def __init__(
        self,
        *,
        periods: Mapping[Any, Any] | None = None,
        categorical: Sequence[int | str] | None = None,
        y_period: Any = None,
        y_bounds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.periods = periods
        self.categorical = categorical
        self.y_period = y_period
        self.y_bounds = y_bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, table: Table, threads: int) -> AdaptiveFit:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        return learn(table, check.generator(seed, "random_state"), threads, lambda: None)

    def _attributes(self, fit: AdaptiveFit) -> dict[str, Any]:
        return super()._attributes(fit) | {
            "feature_importances_": fit.feature_importances.copy(),
            "location_importances_": fit.location_importances.copy(),
            "shape_importances_": fit.shape_importances.copy(),
        }
