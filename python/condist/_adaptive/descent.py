"""Adam, as every metric is trained."""

import math
from collections.abc import Callable

import numpy as np

from .._checks import Floats
from .knobs import k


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
    point = start.copy()
    mean, square = np.zeros_like(start), np.zeros_like(start)
    b1, b2 = k("b1", 0.8), k("b2", 0.95)
    for step in range(steps):
        slope = gradient(point, step) + pull * (point - start)
        mean += (1 - b1) * (slope - mean)
        square += (1 - b2) * (slope * slope - square)
        cooling = (1 + math.cos(math.pi * step / steps)) / 2
        scale = cooling * math.sqrt(1 - b2 ** (step + 1)) / (1 - b1 ** (step + 1))
        point -= scale * rates * mean / (np.sqrt(square) + k("eps", 1e-5))
        point = np.minimum(np.maximum(point, limits[0]), limits[1])
        tick()
    return point
