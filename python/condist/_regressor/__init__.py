"""The estimator that learns its own metric and windows."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from .._base import checks as check
from .._base.checks import Floats
from .._estimator import ConditionalEstimator
from .._holdout import Plan
from .._input.table import Table
from .chain.fit import ChainFit, train_chain
from .fit import RegressorFit
from .importance import Importances, importances
from .progress import progress
from .training import TICKS, train
from .training.context import Context, Recipe


def seeded(random_state: Any) -> np.random.Generator:
    """None is the same as 0."""
    seed = 0 if random_state is None else random_state
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    return check.generator(seed, "random_state")


class DistributionRegressor(ConditionalEstimator):
    """The law of y given X from a learned metric and windows, with nothing to tune.

    It accepts missing values in X. It finds point masses and whole-number responses in the data;
    everything else gets a smooth density with tails. A vector of up to 256 coordinates is fitted as
    a chain: each coordinate given X and the coordinates before it.

    Args:
        periods: The period of each periodic column, by name or index.
        categorical: Columns to treat as categories, besides those of category, string or bool type.
        y_period: The response's period; for a vector, one or None per coordinate, or a dict by
            name or index.
        y_bounds: The response's (low, high), with None for an open end; for a vector, one pair for
            all coordinates, a pair or None for each, or a dict by name or index.
        n_jobs: Threads. The default is every usable core. Results do not depend on it.
        random_state: A seed or a NumPy generator, for the networks' first weights and the order
            in which rows train. None is the same as 0, so a fit is always repeatable.
        verbose: Whether to show a progress bar, which needs the `progress` extra.
    """

    __module__ = "condist"  # which is what pickles then name

    _allows_missing = True
    _recipe = Recipe()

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

    def _learn(self, table: Table, plan: Plan, threads: int) -> RegressorFit | ChainFit:
        rng, q = seeded(self.random_state), len(table.axes)
        with progress(self.verbose, "DistributionRegressor", q * TICKS + 1) as tick:
            context = Context(self._recipe, rng, threads, tick)
            fit = train_chain(table, plan, context) if q > 1 else train(table, plan, context)
        fit.prepare(threads)
        return fit

    def __dir__(self) -> list[str]:
        """Omits the importances, since notebooks and debuggers read whatever is listed."""
        cheap = (name for name in object.__dir__(self) if not name.endswith("importances_"))
        return [name for name in cheap if hasattr(self, name)]

    def _importances(self) -> Importances:
        """Computed on first use, and kept with the fit."""
        fit = cast(RegressorFit | ChainFit, self._fitted())
        if "_importances" not in fit.__dict__:
            fit.__dict__["_importances"] = importances(fit, self.n_jobs)
        return fit.__dict__["_importances"]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share in how far the laws move. They sum to 1."""
        return self._importances().total.copy()

    @property
    def location_importances_(self) -> Floats:
        """Each column's share in where the laws are centred."""
        return self._importances().location.copy()

    @property
    def shape_importances_(self) -> Floats:
        """Each column's share in the laws' spread and shape around their centres."""
        return self._importances().shape.copy()
