"""Adam, as every metric is trained."""

import math
from collections.abc import Callable

import numpy as np

from ..._base.checks import Floats, Indices

# Short memories, since a run has only tens of steps.
_MEAN_MEMORY, _SQUARE_MEMORY = 0.8, 0.95
_GRID = 1024.0
# From bench/constants.py.
_BATCH_PER_ROOT_ROW = 1.5


def on_grid(values: Floats, steps: float = _GRID) -> Floats:
    """Training is chaotic. On a grid, a change of units' rounding cannot grow into another fit."""
    return np.rint(values * steps) / steps


def descend(
    gradient: Callable[[Floats, int], Floats],
    start: Floats,
    rates: Floats,
    pull: Floats,
    limits: tuple[Floats, Floats],
    steps: int,
    tick: Callable[[], object],
) -> Floats:
    """Minimise a noisy loss plus `pull` / 2 times the squared distance from `start`."""
    point = start = on_grid(start.clip(*limits))
    mean, square = np.zeros_like(start), np.zeros_like(start)
    for step in range(steps):
        slope = gradient(point, step) + pull * (point - start)
        mean += (1 - _MEAN_MEMORY) * (slope - mean)
        square += (1 - _SQUARE_MEMORY) * (slope * slope - square)
        cooling = (1 + math.cos(math.pi * step / steps)) / 2
        unbiasing = math.sqrt(1 - _SQUARE_MEMORY ** (step + 1)) / (1 - _MEAN_MEMORY ** (step + 1))
        point = point - cooling * unbiasing * rates * mean / (np.sqrt(square) + 1e-5)
        point = on_grid(np.minimum(np.maximum(point, limits[0]), limits[1]))
        tick()
    return point


def compact(group: np.ndarray) -> np.ndarray:
    """The groups renumbered from 0 without gaps."""
    return np.unique(group, return_inverse=True)[1]


def mean_logs(group: np.ndarray, scales: Floats) -> Floats:
    return np.bincount(group, np.log(scales)) / np.bincount(group)


def batch_size(rows: int) -> int:
    return int(np.clip(_BATCH_PER_ROOT_ROW * math.sqrt(rows), 32, 256))


def visits(weight: Floats, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """At least `count` rows to train on, in whole passes, and each row's importance per visit.

    Heavy rows come up more often.
    """
    times = np.ceil(weight / (2 * weight[weight > 0].mean())).astype(np.intp)
    rows = np.repeat(np.arange(len(weight)), times)
    order = np.concatenate([rng.permutation(rows) for _ in range(count // len(rows) + 1)])
    return order, weight / np.maximum(times, 1)


def weighted_order(weight: Floats, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """`count` rows to train on, and their importances."""
    order, importance = visits(weight, count, rng)
    return order[:count], importance[order[:count]]
