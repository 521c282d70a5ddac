"""Joint quantities of vector laws, from each coordinate's answer given those before it."""

from collections.abc import Callable

import numpy as np

from .._base.checks import Floats, Indices
from .._base.native import core

Quantity, JointQuantity = core.Quantity, core.JointQuantity

# What a joint quantity asks of each coordinate, given those before it.
_OF_COORDINATE = {
    JointQuantity.logpdf: Quantity.logpdf,
    JointQuantity.log_pmf: Quantity.pmf,
    JointQuantity.log_likelihood: Quantity.log_likelihood,
    JointQuantity.from_uniform: Quantity.icdf,
    JointQuantity.to_uniform: Quantity.cdf,
}


def read_by_walking(
    walk: Callable[[Indices, core.Quantity, Floats], Floats],
    queries: Indices,
    quantity: core.JointQuantity,
    points: Floats,
    coordinates: int,
    most_points: int,
) -> Floats:
    """As `Laws.read_joint`. `walk` answers for points of shape (queries, points, coordinates)."""
    count = points.shape[1] // coordinates
    shape = count, coordinates
    points = np.broadcast_to(points.reshape(len(points), *shape), (len(queries), *shape))
    maps = quantity in (JointQuantity.from_uniform, JointQuantity.to_uniform)
    found = np.empty((len(queries), count, coordinates if maps else 1))
    step = max(most_points // max(count, 1), 1)
    for start in range(0, len(queries), step):
        for point in range(0, count, most_points):
            block = slice(start, start + step), slice(point, point + most_points)
            parts = walk(queries[block[0]], _OF_COORDINATE[quantity], points[block])
            if quantity == JointQuantity.log_pmf:
                with np.errstate(divide="ignore"):
                    parts = np.log(parts)
            found[block] = parts if maps else parts.sum(axis=-1, keepdims=True)
    return found.reshape(len(queries), count * found.shape[-1])
