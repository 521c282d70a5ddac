# mypy: allow-untyped-calls
"""A fitted estimator applied to each chunk of a Dask array or frame."""

import math
import pickle
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import ArrayLike

from .._base import checks as check
from .._base.checks import Floats, Seed
from ._frames import is_frame


def predict(model: Any, X: Any, quantiles: ArrayLike | None = None) -> da.Array:
    """`model.predict(X, quantiles=quantiles)` as a lazy Dask array, chunked like the rows of `X`.

    `X` is a Dask array or frame. The model is copied now, and reaches each worker once.
    """
    if quantiles is None:
        return _apply(model, X, partial(_predict, {}), (), ())
    levels = check.probabilities(quantiles, "quantiles").copy()
    check.flat(levels, "quantiles")
    return _apply(model, X, partial(_predict, {"quantiles": levels}), (), levels.shape)


def sample(model: Any, X: Any, size: int, rng: Seed = None) -> da.Array:
    """`size` draws for each row of `X`, as a lazy Dask array of shape (size, m) or (size, m, q).

    `rng` is a seed or a NumPy Generator. Each chunk has a stream of its own, so the draws depend
    on `rng` and on how the rows are chunked, but not on the workers or on a task being run again.
    """
    size = check.whole(size, "size")
    entropy = check.generator(rng).integers(2**32, size=4).tolist()
    return _apply(model, X, partial(_sample, size, entropy), (size,), ())


def _predict(keywords: dict[str, Floats], model: Any, rows: Any, chunk: int) -> Floats:
    return model.predict(rows, **keywords)


def _sample(size: int, entropy: list[int], model: Any, rows: Any, chunk: int) -> Floats:
    stream = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(chunk,)))
    return model.predict_distribution(rows).sample(size, rng=stream)


def _answer(
    job: Callable[..., Floats], empty: tuple[int, ...], model: Any, rows: Any, chunk: int
) -> Floats:
    return np.asarray(job(model, rows, chunk), np.float64) if len(rows) else np.empty(empty)


def _apply(
    model: Any, X: Any, job: Callable[..., Floats], before: tuple[int, ...], after: tuple[int, ...]
) -> da.Array:
    """`before` and `after` are the axes around that of the rows, less the response's own."""
    if not hasattr(model, "response_shape_"):
        raise ValueError(f"model must be a fitted condist estimator, not {model!r}")
    if not isinstance(X, da.Array) and not is_frame(X):
        raise TypeError(f"X must be a Dask array or frame, not {type(X).__name__}")
    if is_frame(X) and X.ndim == 1:
        X = X.to_frame()
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, not {X.ndim}")
    if X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X must have the model's {model.n_features_in_} columns, not {X.shape[1]}"
        )
    if isinstance(X, da.Array):
        chunks, lengths = X.rechunk({1: -1}).to_delayed().ravel(), X.chunks[0]
    else:
        # Simplifying skips unused columns. Optimising would also join partitions.
        chunks = X.simplify().to_delayed(optimize_graph=False)
        lengths = [math.nan] * len(chunks)

    # One task rebuilds the model. Unlike scattered data, it can be run again when a worker dies.
    shared = delayed(pickle.loads)(pickle.dumps(model))
    after += model.response_shape_
    # The name is all that tells one job from another when calls are taken to be pure.
    name = f"condist-answer-{uuid.uuid4().hex}"
    answer = delayed(partial(_answer, job, (*before, 0, *after)), name=name)
    parts = [
        da.from_delayed(answer(shared, rows, k), (*before, length, *after), dtype=np.float64)
        for k, (rows, length) in enumerate(zip(chunks, lengths, strict=True))
    ]
    return da.concatenate(parts, axis=len(before))
