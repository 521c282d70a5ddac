"""What the three estimators share: fitting a table, predicting from a fit, and saving it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from .._base import checks as check
from .._base.checks import Floats
from .._base.config import thread_count
from .._distribution import Distribution
from .._distribution.batch import CACHE_BYTES, Batch, Fit
from .._holdout import Plan
from .._input import table as _table
from .._saving import restore, store

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class ConditionalEstimator(RegressorMixin, BaseEstimator, ABC):
    """The methods of every condist estimator."""

    n_jobs: int | None
    _allows_missing = False

    @abstractmethod
    def _learn(self, table: _table.Table, plan: Plan, threads: int) -> Fit:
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

    def _adopt(self, fit: Fit) -> None:
        # One assignment, so that an interrupt or another thread sees the old fit or the new one.
        self.__dict__ = self._unfitted_state() | self._attributes(fit) | {"_fit": fit}

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the law of `y` given `X`. If this fails, an earlier fit stays as it was.

        Args:
            X: An array, or a pandas or polars frame, of shape (n, d).
            y: The response, of shape (n,), or (n, q) for a vector.
            sample_weight: One per row. Whole numbers count repeated rows; others are relative.
        """
        threads = thread_count(self.n_jobs)
        table = _table.read(self, X, y, sample_weight, allow_missing=self._allows_missing)
        self._adopt(self._learn(table, Plan.of(table), threads))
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

    def local_weights(self, X: Any) -> "csr_array":
        """The weight of each training row in the law at each row of `X`, of shape (m, n)."""
        fit = self._fitted()
        weights = fit.weights(self._encode(fit, X), thread_count(self.n_jobs))
        return fit.layout.spread_over_given_rows(weights)

    def _fitted(self) -> Fit:
        if "_fit" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.__dict__["_fit"]

    def _encode(self, fit: Fit, X: Any) -> Floats:
        owner = type(self).__name__
        return fit.layout.schema.encode(X, allow_missing=self._allows_missing, owner=owner)

    def _distribution(self, X: Any, cache_bytes: int) -> Distribution:
        fit = self._fitted()
        x = self._encode(fit, X)
        batch = Batch(fit, x, self.n_jobs, cache_bytes)
        return Distribution(batch, np.arange(len(x)), None if fit.axes[1:] else 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = self._allows_missing
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return store(self.__dict__.get("_fit")) | {"parameters": self._unfitted_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fit = restore(state)
        if not isinstance(state.get("parameters"), dict):
            raise ValueError("the saved model is incomplete: it has no parameters")
        # Starting from the defaults lets a later release add parameters.
        self.__dict__ = type(self)().__dict__ | state["parameters"]
        if fit is not None:
            self._adopt(fit)
