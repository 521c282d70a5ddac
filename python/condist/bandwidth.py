"""The theory's bandwidth rules, for covariates on the unit cube.

Risk falls as n to the power minus `exponent`.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ._base import checks as check

__all__ = ["DensityRate", "LpRate", "joint_rate", "lp_rate", "lp_threshold", "separate_rate"]


class LpRate(NamedTuple):
    """A local polynomial's bandwidth and degree, and the rate of its Wasserstein-1 error."""

    bandwidth: float
    degree: int
    exponent: float


class DensityRate(NamedTuple):
    """A kernel density's bandwidths, and the rate of its integrated squared error."""

    bandwidth_x: float
    bandwidth_y: float
    exponent: float


def lp_rate(n: int, d: int, smoothness: float) -> LpRate:
    """The minimax rule for `n` rows, `d` covariates and a CDF of this smoothness in x."""
    n, d = check.whole(n, "n", 1), check.whole(d, "d", 1)
    beta = check.positive(smoothness, "smoothness")
    return LpRate(n ** (-1 / (2 * beta + d)), math.ceil(beta) - 1, beta / (2 * beta + d))


def lp_threshold(d: int, degree: int, min_density: float) -> float:
    """The eigenvalue threshold of the box kernel, when x has at least this density."""
    d = check.whole(d, "d", 1)
    degree = check.degree(degree, d)
    min_density = check.positive(min_density, "min_density", or_zero=True)
    powers = np.array(
        [
            np.bincount(np.array(columns, dtype=np.intp), minlength=d)
            for order in range(degree + 1)
            for columns in itertools.combinations_with_replacement(range(d), order)
        ]
    )
    factorials = np.array([float(math.prod(map(math.factorial, row))) for row in powers])
    gram = 1 / np.outer(factorials, factorials)
    for column in powers.T:
        gram /= column[:, None] + column + 1
    return min_density * max(float(np.linalg.eigvalsh(gram)[0]), 0.0) / 2


def separate_rate(n: int, d: int, q: int, smoothness_x: float, smoothness_y: float) -> DensityRate:
    """The rule for a density with its own smoothness, at most 2, in x and in y."""
    n, d, q = check.whole(n, "n", 1), check.whole(d, "d", 1), check.whole(q, "q", 1)
    sx = _density_smoothness(smoothness_x, "smoothness_x")
    sy = _density_smoothness(smoothness_y, "smoothness_y")
    exponent = 1 / (1 + d / (2 * sx) + q / (2 * sy))
    return DensityRate(n ** (-exponent / (2 * sx)), n ** (-exponent / (2 * sy)), exponent)


def joint_rate(n: int, d: int, q: int, smoothness: float) -> DensityRate:
    """The rule for a density with one smoothness, at most 2, in x and y together."""
    smoothness = _density_smoothness(smoothness, "smoothness")
    return separate_rate(n, d, q, smoothness, smoothness)


def _density_smoothness(value: float, name: str) -> float:
    if check.positive(value, name) > 2:
        raise ValueError(f"{name} must lie in (0, 2], all that a positive kernel can use")
    return float(value)
