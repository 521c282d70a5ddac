"""Which queries get the far law."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._base.checks import Floats

# A law with less than this share of a query is not worth its search.
_LEAST_SHARE = 0.04


class Gate(Protocol):
    def far_share(self, x: Floats, distance: Floats) -> Floats:
        """From the queries, and the near law's distance from each to the rows."""


@dataclass(frozen=True)
class DistanceGate:
    """Logistic in the logarithm of the distance."""

    midpoint: float
    steepness: float

    def far_share(self, x: Floats, distance: Floats) -> Floats:
        tilt = np.tanh(self.steepness / 2 * (np.log(distance + 1e-300) - self.midpoint))
        return np.clip(0.5 + tilt / (2 - 4 * _LEAST_SHARE), 0, 1)


@dataclass(frozen=True)
class SiteGate:
    """A query is far unless a column has one of the sites' `values`, which ascend."""

    column: int
    values: Floats

    def far_share(self, x: Floats, distance: Floats) -> Floats:
        asked, values = x[:, self.column], self.values
        nearest = values[np.searchsorted(values[:-1] + np.diff(values) / 2, asked)]
        # A site's value may come back in single precision.
        return np.where(np.isclose(asked, nearest, rtol=2e-7, atol=0), 0.0, 1.0)
