"""Fixed points in the unit cube, with weights, for integrals through `from_uniform`.

They are laid out as normal scores, so that the moments of a normal law come out right.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats

# A normal score that leaves out about one part in 100,000.
_REACH = 4.4
# In few dimensions, points spread this much wider reach the tails, and their weights stay even.
_FEW, _WIDER = 3, 1.4


class Rule(NamedTuple):
    """`levels` has a row per point, and the weights sum to 1."""

    levels: Floats
    weights: Floats


@lru_cache(8)
def line_rule(count: int) -> Rule:
    """Ascending levels of one coordinate: the trapezoid rule."""
    from scipy.special import ndtr

    scores = np.linspace(-_REACH, _REACH, count)
    weights = np.exp(-(scores**2) / 2)
    return Rule(ndtr(scores)[:, None], weights / weights.sum())


@lru_cache(8)
def scattered_rule(dimensions: int, count: int) -> Rule:
    """Sobol points and their opposites, with the scores' covariance made exact.

    `count` must be well above twice the dimensions, and is rounded up to a power of 2.
    """
    from scipy.special import ndtr, ndtri
    from scipy.stats.qmc import Sobol

    power = (count - 1).bit_length() - 1
    # Not scrambled, because that would tie the answers to SciPy's use of random numbers.
    cells = (Sobol(dimensions, scramble=False).random_base2(power) * 2**power).astype(np.intp)
    cells ^= (np.arange(1, dimensions + 1) * (5**0.5 - 1) / 2 % 1 * 2**power).astype(np.intp)
    scores = ndtri((cells + 0.25) / 2**power)
    if np.linalg.eigvalsh(scores.T @ scores)[0] < 0.02 * len(scores):
        # With so few points for the dimensions, some of Sobol's coordinates repeat others.
        scores = np.random.RandomState(0).standard_normal(scores.shape)
    wider = _WIDER if dimensions <= _FEW else 1.0
    scores = wider * np.vstack([scores, -scores])
    weights = np.exp((scores**2).sum(axis=1) * (wider**-2 - 1) / 2)
    weights /= weights.sum()
    factor = np.linalg.cholesky((scores.T * weights) @ scores)
    return Rule(ndtr(np.linalg.solve(factor, scores.T).T).clip(1e-9, 1 - 1e-9), weights)
