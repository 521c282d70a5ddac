"""What the three estimators share: fitting a table, predicting from a fit, and saving it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from .._base import checks as check
from .._base.checks import Floats
from .._base.config import thread_count
from .._distribution import Distribution
from .._distribution.batch import CACHE_BYTES, Batch, Fit
from .._holdout import HoldOut, Plan, choose_plan
from .._input import table as _table
from .._input.columns import response_by_name
from .._saving import restore_estimator, store

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class TrainedFit(Fit, Protocol):
    @property
    def plan(self) -> Plan:
        """For the table's distinct rows."""

    def training_x(self) -> Floats:
        """The table's distinct rows."""


class ConditionalEstimator(RegressorMixin, BaseEstimator, ABC):
    """The methods of every condist estimator."""

    n_jobs: int | None
    _allows_missing = False
    # As for a group splitter, groups arrive under metadata routing without being asked for.
    __metadata_request__fit: ClassVar = {"groups": True}

    @abstractmethod
    def _learn(self, table: _table.Table, plan: Plan, threads: int) -> TrainedFit:
        """Check the parameters and fit the table, without changing the estimator."""

    def _attributes(self, fit: Any) -> dict[str, Any]:
        """The public fitted attributes, all of which follow from the fit."""
        layout = fit.layout
        found = {
            "n_features_in_": len(layout.low),
            "n_outputs_": len(fit.axes),
            "response_shape_": layout.response_shape,
            "response_names_": layout.response_names,
        }
        if layout.schema.names is not None:
            found["feature_names_in_"] = np.array(layout.schema.names, dtype=object)
        return found

    def _unfitted_state(self) -> dict[str, Any]:
        fit = self.__dict__.get("_fit")
        fitted = {"_fit", *self._attributes(fit)} if fit else set()
        return {name: value for name, value in self.__dict__.items() if name not in fitted}

    def _adopt(self, fit: TrainedFit) -> None:
        # One assignment, so that an interrupt or another thread sees the old fit or the new one.
        self.__dict__ = self._unfitted_state() | self._attributes(fit) | {"_fit": fit}

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit the law of `y` given `X`. If this fails, an earlier fit stays as it was.

        Args:
            X: An array, or a pandas or polars frame, of shape (n, d).
            y: The response, of shape (n,), or (n, q) for a vector.
            sample_weight: One per row. Whole numbers count repeated rows; others are relative.
            groups: One label per row, of any hashable kind. Rows that share a label may share
                their errors, and queries are taken to come from new groups. Without it, the fit
                looks for such rows itself; `holdout_` says what it found.
        """
        threads = thread_count(self.n_jobs)
        table = _table.read(self, X, y, sample_weight, groups, allow_missing=self._allows_missing)
        self._adopt(self._learn(table, choose_plan(table, threads), threads))
        return self

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Floats:
        """The mean at each row of `X` (circular, for an angle), or the quantiles at these levels.

        A list of levels gives shape (m, len(quantiles)), and one level gives (m,).
        """
        if quantiles is None:
            law = self._distribution(X, CACHE_BYTES if self._fitted().axes[1:] else 0)
            return law.mean().reshape(len(law), *self._fitted().layout.response_shape)
        levels = check.probabilities(quantiles, "quantiles")
        found = self._distribution(X, 0).quantiles(check.flat(levels, "quantiles"))
        return found if levels.ndim else found[:, 0]

    def predict_distribution(self, X: Any) -> Distribution:
        """The whole law at each row of `X`, in one object."""
        return self._distribution(X, CACHE_BYTES)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The R² of `predict`. The columns of a response frame are matched by name."""
        names = self._fitted().layout.response_names
        return super().score(X, response_by_name(y, names), sample_weight)

    def held_out_distribution(self) -> Distribution:
        """Each training row's law without that row or its block, in the order given.

        Use it for z-scores and outliers: a training row's own law has seen its response. A row
        of no weight gets its ordinary law.
        """
        fit = self._fitted()
        own = fit.layout.distinct_row.astype(np.intp)
        if not np.ptp(fit.plan.block):
            raise ValueError("held_out_distribution needs a fit on at least two distinct rows")
        if np.count_nonzero(own < 0) != len(fit.layout.weightless):
            raise ValueError(
                "held_out_distribution needs the rows of no weight, which a model saved in format "
                "1 does not hold; fit it again"
            )
        x = fit.training_x()[own]
        x[own < 0] = fit.layout.weightless
        return _whole(Batch(fit, x, self.n_jobs, own=own))

    @property
    def holdout_(self) -> HoldOut:
        """Which training rows were held out together, and why."""
        fit = self._fitted()
        return fit.plan.describe(fit.layout)

    def local_weights(self, X: Any) -> "csr_array":
        """The weight of each training row in the law at each row of `X`, of shape (m, n)."""
        fit = self._fitted()
        weights = fit.weights(self._encode(fit, X), thread_count(self.n_jobs))
        return fit.layout.spread_over_given_rows(weights)

    def _fitted(self) -> TrainedFit:
        if "_fit" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.__dict__["_fit"]

    def _encode(self, fit: Fit, X: Any) -> Floats:
        owner = type(self).__name__
        return fit.layout.schema.encode(X, allow_missing=self._allows_missing, owner=owner)

    def _distribution(self, X: Any, cache_bytes: int) -> Distribution:
        fit = self._fitted()
        return _whole(Batch(fit, self._encode(fit, X), self.n_jobs, cache_bytes))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = self._allows_missing
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return store(self.__dict__.get("_fit")) | {"parameters": self._unfitted_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fit, self.__dict__ = restore_estimator(type(self), state)
        if fit is not None:
            self._adopt(fit)


def _whole(batch: Batch) -> Distribution:
    return Distribution(batch, np.arange(len(batch.x)), None if batch.fit.axes[1:] else 0)
