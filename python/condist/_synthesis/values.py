"""The values that a column of numbers can take, and their normal scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from .._base.checks import Floats

_MOST_DECIMALS = 10
# If fewer rows than this share have a value of their own, a new value would be out of place.
_LEAST_NOVELTY = 0.1


@dataclass(frozen=True)
class Grid:
    """Values are `origin + step * k`, over `10**decimals`. A step of 0 allows any value."""

    decimals: int
    origin: float
    step: float

    @property
    def spacing(self) -> float:
        return self.step / 10**self.decimals

    def nearest(self, values: Floats) -> Floats:
        if not self.step:
            return values
        k = np.round((values * 10**self.decimals - self.origin) / self.step)
        return (self.origin + self.step * k) / 10**self.decimals


def find_grid(values: Floats) -> Grid:
    values = np.unique(values[~np.isnan(values)])
    with np.errstate(over="ignore"):
        is_single = (values.astype(np.float32) == values).all()
    for decimals in range(_MOST_DECIMALS + 1):
        if not len(values) or np.abs(values).max() >= 2**62 / 10**decimals:
            break
        whole = np.round(values * 10**decimals)
        back = whole / 10**decimals
        # Sums and differences of decimals are off by a few roundings.
        close = np.abs(back - values) <= 1e-15 * np.abs(values).max()
        if close.all() or (is_single and (back.astype(np.float32) == values).all()):
            step = np.gcd.reduce(np.diff(whole.astype(np.int64)))
            return Grid(decimals, float(whole[0]), float(step or 1))
    return Grid(0, 0.0, 0.0)


def normal_scores(values: Floats, rng: np.random.Generator) -> Floats:
    """Ties are broken at random, so that the scores are continuous."""
    ranks = np.argsort(np.lexsort([rng.random(len(values)), values]))
    return ndtri((ranks + 0.5) / len(values))


@dataclass(frozen=True)
class Quantiles:
    """Turns drawn scores into values that are distributed as the real ones.

    Attributes:
        values: The real ones, ascending.
        drawn: The quantiles of trial draws, at the normal scores `wanted`. They correct any drift.
    """

    values: Floats
    drawn: Floats
    wanted: Floats

    @staticmethod
    def of(values: Floats, trial: Floats) -> "Quantiles":
        # Few knots, or the trial's own noise would enter every draw.
        reach = max(float(-ndtri(min(10 / max(len(trial), 1), 0.5))), 0.0)
        wanted = np.linspace(-reach, reach, 15)
        drawn = np.quantile(trial, ndtr(wanted)) if reach else wanted
        return Quantiles(np.sort(values), drawn, wanted)

    def __call__(self, scores: Floats) -> Floats:
        """A value that repeats keeps its share. One that does not gives way to others near it."""
        values = self.values
        corrected = scores + np.interp(scores, self.drawn, self.wanted - self.drawn)
        place = ndtr(corrected) * len(values)
        rank = np.minimum(place.astype(np.intp), len(values) - 1)
        differs = np.concatenate([[True], np.diff(values) > 0, [True]])
        alone = differs[1:] & differs[:-1]
        if alone.mean() < _LEAST_NOVELTY:
            return values[rank]
        # The ends are folded inwards, or the extreme rows' own values would be drawn often.
        last = len(values) - 1
        between = np.interp(last - np.abs(last - np.abs(place - 0.5)), np.arange(last + 1), values)
        return np.where(alone[rank], between, values[rank])
