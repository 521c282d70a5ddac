"""The CRPS of a mixture of two laws, which is a quadratic form in their shares."""

from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats
from ..._base.native import core
from ..._input.response import gap
from ..model.transform import Transform

#: How many values stand for a law.
VALUES = 16


class MixtureScore(NamedTuple):
    """Per query: each law's own score, and the coefficient of their shares' product."""

    first: Floats
    second: Floats
    crossed: Floats

    @staticmethod
    def of(first: Floats, second: Floats, y: Floats, transform: Transform) -> "MixtureScore":
        """Each law has a row of values per query, and `y` a column."""

        def apart(a: Floats, b: Floats) -> Floats:
            gaps = np.abs(gap(a[:, None], b[..., None], transform.axis.period))
            # One wild value must not decide.
            return np.minimum(gaps / (transform.spread or 1.0), 10).mean(axis=(1, 2))

        to_first, to_second = apart(first, y), apart(second, y)
        return MixtureScore(
            to_first - apart(first, first) / 2,
            to_second - apart(second, second) / 2,
            to_first + to_second - apart(first, second),
        )

    def at(self, share: Floats) -> Floats:
        """When the second law has this share."""
        rest = 1 - share
        return rest**2 * self.first + share**2 * self.second + share * rest * self.crossed


def typical_values(laws: core.Laws, count: int, threads: int) -> Floats:
    """Evenly spaced quantiles of the first `count` laws."""
    levels = (np.arange(VALUES)[None] + 0.5) / VALUES
    return laws.read(np.arange(count), 0, core.Quantity.icdf, levels, threads)


def stands_out(gain: float, noise: float) -> float:
    """How far to trust a part with this gain: not at all within two standard errors."""
    return max(1 - (2 * noise / gain) ** 4, 0.0) if gain > 2 * noise else 0.0
