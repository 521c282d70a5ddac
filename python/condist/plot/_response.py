"""The one coordinate of the response that a plot shows."""

from typing import Any

from .._base.checks import Floats
from .._distribution import Distribution, marginals
from .._estimator.wrappers import observed, predict_law, unwrap
from ._sweep import position


def response_named(model: Any, response: int | str) -> tuple[int, str]:
    estimator = unwrap(model)[1]
    count = len(estimator._fitted().axes)
    names = estimator.response_names_ or (["y"] if count == 1 else [f"y{j}" for j in range(count)])
    j = position(response, list(names), "response")
    return j, names[j]


def coordinate_law(model: Any, X: Any, response: int | str) -> tuple[Distribution, int, str]:
    j, name = response_named(model, response)
    return marginals(predict_law(model, X))[j], j, name


def coordinate_values(law: Distribution, y: Any, j: int) -> Floats:
    return observed(law, y).reshape(len(law), -1)[:, j]
