"""The CRPS of a mixture of two laws, which is a quadratic form in their shares."""

from collections.abc import Sequence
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
    def of(
        first: Floats, second: Floats, y: Floats, transforms: Sequence[Transform]
    ) -> "MixtureScore":
        """From each law's values, of shape (VALUES, queries, responses)."""

        def apart(a: Floats, b: Floats) -> Floats:
            total = np.zeros(len(y))
            for j, t in enumerate(transforms):
                gaps = np.abs(gap(a[:, None, :, j], b[..., j], t.axis.period)) / (t.spread or 1.0)
                # One wild value must not decide.
                total += np.minimum(gaps, 10).mean(axis=(0, 1))
            return total

        to_first, to_second = apart(first, y[None]), apart(second, y[None])
        return MixtureScore(
            to_first - apart(first, first) / 2,
            to_second - apart(second, second) / 2,
            to_first + to_second - apart(first, second),
        )

    def at(self, share: Floats) -> Floats:
        """When the second law has this share."""
        rest = 1 - share
        return rest**2 * self.first + share**2 * self.second + share * rest * self.crossed


def typical_values(laws: core.Laws, count: int, responses: int, threads: int) -> Floats:
    """Evenly spaced quantiles of each response, as `MixtureScore.of` takes them."""
    chosen, levels = np.arange(count), (np.arange(VALUES)[None] + 0.5) / VALUES
    found = [laws.read(chosen, j, core.Quantity.icdf, levels, threads).T for j in range(responses)]
    return np.stack(found, axis=-1)


def stands_out(gain: float, noise: float) -> float:
    """How far to trust a part with this gain: not at all within two standard errors."""
    return max(1 - (2 * noise / gain) ** 4, 0.0) if gain > 2 * noise else 0.0
