"""Growing families of sets around a law, and the score at which each first holds a response.

Conformal coverage needs one thing of a family: the set at score s holds every y whose score is at
most s. The scores are saved, so changing one needs a new saved format.
"""

import numpy as np

from .._base.checks import Flags, Floats
from .._distribution import Distribution, marginals
from .._distribution.circle import level_of, within
from .._estimator.wrappers import observed
from .._input.response import wrap

# Beyond this tail probability, levels stop telling values apart and distance takes over.
_EDGE = 1e-6
# Rounding must not drop a response whose score equals the threshold, as tied responses' do.
_SLACK = 1e-9
_PROBES = 32


def interval_score(law: Distribution, y: Floats) -> Floats:
    """Minus the smaller tail probability at `y`; past the law's range, the distance beyond it."""
    low, high = law.interval(1 - 2 * _EDGE)
    through = level_of(law, y)
    depth = np.minimum(through, 1 - through + law.pmf(y))
    if period := law.period:
        beyond = np.minimum(wrap(low - y, period), wrap(y - high, period))
    else:
        beyond = np.maximum(low - y, y - high)
    return np.where(within(y, low, high, period), -np.clip(depth, _EDGE, 0.5), beyond)


def interval_at(law: Distribution, score: float) -> tuple[Floats, Floats]:
    """The interval of the values whose `interval_score` is at most `score`."""
    axis = law._axis("interval")
    low, high = law.interval(1 - 2 * (max(-score, _EDGE) - _SLACK))
    growth = max(score, 0.0) * (1 + _SLACK)
    if not axis.period:
        return np.maximum(low - growth, axis.low), np.minimum(high + growth, axis.high)
    growth = min(growth, axis.period)
    whole = wrap(high - low, axis.period) + 2 * growth >= axis.period
    low, high = wrap(low - growth, axis.period), wrap(high + growth, axis.period)
    return np.where(whole, 0.0, low), np.where(whole, axis.period, high)


def hdr_score(law: Distribution, y: Floats) -> Floats:
    """The level at which `hdr_at` first holds `y`, or infinity if the law all but rules it out."""
    level, mass = law.hdr_level(y), law.pmf(y)
    score = np.where(level < 1 - _EDGE, level, np.inf)
    # A region of countable values takes one in as soon as its level passes the heavier ones' mass.
    for i in np.flatnonzero((mass > 0) & (level > 0)):
        sooner = max(level[i] - mass[i], 0.0)
        if sooner < 1 - _EDGE:
            low, high = np.transpose(hdr_at(law[i], sooner))
            if within(y[i], low, high, law.period).any():
                score[i] = sooner
    return score


def hdr_at(law: Distribution, score: float) -> list[Floats] | Floats:
    return law.hdr(score + _SLACK)


def probes(coordinates: int) -> Floats:
    """A Latin hypercube, whose image under each law shows that law's typical likelihood."""
    strata = np.tile((np.arange(_PROBES)[:, None] + 0.5) / _PROBES, coordinates)
    return np.random.default_rng(0).permuted(strata, axis=0)


def typical_log_likelihood(law: Distribution, uniforms: Floats) -> Floats:
    """Measuring likelihood from here gives a wide law a wide region, not an empty one."""
    step = max(1, 2**20 // uniforms.size)
    found = np.empty(len(law))
    for start in range(0, len(law), step):
        block = law[start : start + step]
        points = block.from_uniform(uniforms[:, None])
        found[start : start + step] = np.median(block.log_likelihood(points), axis=0)
    return found


class Region:
    """One set of vectors per query, from `Conformal.predict_region`."""

    def __init__(self, law: Distribution, bound: Floats | tuple[Floats, Floats]) -> None:
        self._law = law
        self._bound = bound  # the least log-likelihood, or the corners of a box

    def __len__(self) -> int:
        return len(self._law)

    def __repr__(self) -> str:
        return f"Region(shape={self._law.shape}, event_shape={self._law.event_shape})"

    def contains(self, y: object) -> Flags:
        """Whether each point lies in its query's region.

        Points of shape (m, q) pair with the queries, and (k, 1, q) gives (k, m).
        """
        points = observed(self._law, y, broadcast=True)
        if not isinstance(self._bound, tuple):
            return self._law.log_likelihood(points) >= self._bound
        low, high = self._bound
        inside = [
            within(points[..., j], low[:, j], high[:, j], law.period)
            for j, law in enumerate(marginals(self._law))
        ]
        return np.all(inside, axis=0)
