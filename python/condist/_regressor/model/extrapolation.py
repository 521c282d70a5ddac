"""How a law changes away from the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats
from .transform import Transform

#: A query is far at this many times the squared distance that few held-out rows exceed.
FAR = 16.0
# Beyond a million ranges the answer means nothing, but it must stay finite.
_MOST_RANGES = 1e6


class Departure(NamedTuple):
    """Per query, on the transformed scale. See `Circumstances` in the core."""

    offset: Floats | None = None
    extra_spread: Floats | None = None


@dataclass(frozen=True)
class Extrapolation:
    """Beyond a column's range, a law is that at the range's end, carried along a line and widened.

    Attributes:
        low: Per column, the least value seen, or minus infinity for a column with no range.
        high: The greatest.
        slope: Of shape (2, columns): the change in the transformed response per range
            travelled below `low`, then above `high`.
        doubt: The standard error of `slope`.
        signal: The deviation of the centres: the most that a hole can add.
        far_share: The share of `signal` that a hole adds at the distance where a query is far.
    """

    low: Floats
    high: Floats
    slope: Floats
    doubt: Floats
    signal: float
    far_share: float

    def inside(self, x: Floats) -> Floats:
        """The nearest point within the ranges; `x` itself if none is outside."""
        if not np.count_nonzero((x < self.low) | (x > self.high)):
            return x
        return np.minimum(np.maximum(x, self.low), self.high)

    def ranges_beyond(self, x: Floats) -> Floats:
        """How far each cell lies outside its column's range, in ranges; negative below it."""
        with np.errstate(over="ignore"):
            ranges = (x - self.inside(x)) / (self.high - self.low)
        return np.nan_to_num(ranges).clip(-_MOST_RANGES, _MOST_RANGES)

    def departure(
        self,
        x: Floats,
        inside: Floats,
        distance: Floats,
        centre: Floats,
        transform: Transform,
    ) -> Departure:
        """`distance` and `centre` are those of the points `inside`."""
        if inside is x and not np.count_nonzero(distance > 1 / FAR):
            return Departure()
        hole = np.clip(self.far_share * (np.sqrt(distance) - FAR**-0.5), 0, 1)
        variance = (hole * self.signal) ** 2
        if inside is x:
            return Departure(None, np.sqrt(variance))
        ranges = self.ranges_beyond(x)
        sides = np.maximum([-ranges, ranges], 0)
        variance += np.einsum("sic,sc->i", sides**2, self.doubt**2)
        moved = (centre + np.einsum("sic,sc->i", sides, self.slope)).clip(*transform.limits)
        return Departure(moved - centre, np.sqrt(variance))
