"""Means of functions of a law, as weighted sums over fixed points."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._base.native import core
from .._input.response import gap
from .batch import Batch
from .cubature import scattered_rule
from .moved.batch import MovedBatch
from .selection import NO_ARGUMENT

Quantity = core.Quantity
_NUMBERS_PER_BLOCK = 2**22
# With these, correlations were within about 0.01 of many draws' for a chain, and 0.03 for kernels.
_JOINT_POINTS = 1024
# Nodes this light lie hundreds of deviations out, and add nothing to a mean that converges quickly.
_FAR_WEIGHT, _MOST_FAR_SHARE = 1e-18, 0.01

#: Places among the queries, and their laws' points and weights. The laws are the second axis.
Rules = Iterator[tuple[slice, Floats, Floats]]


def _scalar_rules(batch: Batch | MovedBatch, queries: Indices, coordinate: int) -> Rules:
    counts = batch.read(queries, coordinate, Quantity.node_count, NO_ARGUMENT)
    step = max(_NUMBERS_PER_BLOCK // int(counts.max(initial=1)), 1)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        each = np.zeros((1, int(counts[block].max())))
        nodes = batch.read(queries[block], coordinate, Quantity.node, each)
        yield block, nodes.T, batch.read(queries[block], coordinate, Quantity.node_weight, each).T


def _joint_rules(batch: Batch | MovedBatch, queries: Indices) -> Rules:
    q = len(batch.axes)
    levels, weights = scattered_rule(q, max(_JOINT_POINTS, 4 * q))
    step = max(_NUMBERS_PER_BLOCK // levels.size, 1)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        points = batch.draw_joint(queries[block], levels.reshape(1, -1))
        yield block, points.reshape(-1, *levels.shape).swapaxes(0, 1), weights[:, None]


def means_of(
    batch: Batch | MovedBatch,
    queries: Indices,
    coordinate: int | None,
    f: Callable[..., Any],
    args: Sequence[Any],
) -> Floats:
    """Each of `args` is a number, or has a row per query."""
    found, diverges = np.empty(len(queries)), 0
    rules = (
        _joint_rules(batch, queries)
        if coordinate is None
        else _scalar_rules(batch, queries, coordinate)
    )
    for block, points, weights in rules:
        try:
            answers = f(points, *(arg[block] if arg.ndim else arg for arg in args))
        except ValueError as error:
            error.add_note(
                f"f was called on shape {points.shape}, for {points.shape[1]} of {len(queries)} "
                "laws. Pass any values that go with the laws as expect(f, values)."
            )
            raise
        values = check.numbers(answers, "the result of f")
        if values.shape != points.shape[:2]:
            raise ValueError(
                f"f must return one number per point, here shape {points.shape[:2]}, not "
                f"{values.shape}"
            )
        terms = np.where(weights > 0, values, 0.0) * weights
        found[block] = terms.sum(axis=0)
        sizes = np.abs(terms)
        far = sizes.sum(axis=0, where=weights < _FAR_WEIGHT)
        diverges += int(((far > _MOST_FAR_SHARE * sizes.sum(axis=0)) | np.isinf(far)).sum())
    if diverges:
        warnings.warn(
            f"for {diverges} of {len(queries)} laws, the mean of f rests on the farthest tail. It "
            "is infinite if f grows as fast as y**4, as exp does: clip y in f, or declare y_bounds",
            RuntimeWarning,
            stacklevel=3,
        )
    return found


def covariances(batch: Batch | MovedBatch, queries: Indices) -> Floats:
    q = len(batch.axes)
    found = np.empty((len(queries), q, q))
    for block, points, weights in _joint_rules(batch, queries):
        deviation = np.empty(points.shape[1:])
        for j, axis in enumerate(batch.axes):
            variance = batch.read(queries[block], j, Quantity.variance, NO_ARGUMENT)
            deviation[:, j], centre = np.sqrt(variance[:, 0]), points[0, :, j]
            if axis.period:
                centre = batch.read(queries[block], j, Quantity.mean, NO_ARGUMENT)[:, 0]
            points[..., j] = gap(points[..., j], centre, axis.period)
        points /= np.where(deviation > 0, deviation, 1.0)
        points -= (weights[..., None] * points).sum(axis=0)
        scaled = np.ascontiguousarray(points.transpose(1, 2, 0)) * np.sqrt(weights[:, 0])
        size = np.linalg.norm(scaled, axis=2)
        scaled *= (deviation / np.where(size > 0, size, 1.0))[..., None]
        found[block] = scaled @ scaled.swapaxes(1, 2)
        found[block, range(q), range(q)] = deviation**2
    return found
