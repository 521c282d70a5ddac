"""Reaching the estimator and its laws through scikit-learn's pipelines and searches."""

from typing import Any

from .._base import checks as check
from .._base.checks import Floats
from .._distribution import Distribution
from .._input.columns import response_by_name


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers that X passes through, and the estimator at their end."""
    transformers: list[Any] = []
    while not hasattr(model, "predict_distribution"):
        if hasattr(model, "steps"):
            *before, model = (step for _, step in model.steps)
            transformers += [step for step in before if step not in (None, "passthrough")]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            raise TypeError(
                "model must be a fitted condist estimator, a Pipeline that ends in one, or a "
                f"fitted search over one with refit=True, not {type(model).__name__}"
            )
    return transformers, model


def predict_law(model: Any, X: Any) -> Distribution:
    transformers, estimator = unwrap(model)
    for transformer in transformers:
        X = transformer.transform(X)
    return estimator.predict_distribution(X)


def observed(law: Distribution, y: Any, *, broadcast: bool = False) -> Floats:
    """`y` as one response per law, or with `broadcast`, as vectors that broadcast against them."""
    if not isinstance(law, Distribution):
        raise TypeError(f"law must come from predict_distribution, not be {type(law).__name__}")
    shape = law.shape + law.event_shape
    y = response_by_name(y, law._batch.fit.layout.response_names, law._coordinate)
    values = check.finite(y, "y")
    if not law.shape and values.shape == (1, *shape):
        values = values[0]
    if broadcast:
        if values.shape[-1:] != shape[-1:] or values.shape[-2:-1] not in ((), (1,), shape[:1]):
            raise ValueError(f"y must broadcast with shape {shape}, not have shape {values.shape}")
        return values
    if values.shape != shape and (law.event_shape or values.shape != (*shape, 1)):
        raise ValueError(f"y must have shape {shape}, one response per row, not {values.shape}")
    if not values.size:
        raise ValueError("y must have at least one row")
    return values.reshape(shape)
