"""The monotone map of each response to the scale on which it is modelled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._base.checks import Floats
from ..._base.native import core
from ..._input.response import Axis, wrap

TURN = 2 * math.pi
_MOST_BEYOND = 10.0


@dataclass(frozen=True)
class Transform:
    """Maps `table`, in the response's units, to evenly spaced values from `first`.

    Attributes:
        least_width: The narrowest kernel.
        usual: The transformed limits beyond which a value would only disturb the centre.
    """

    first: float
    step: float
    table: Floats
    axis: Axis
    atoms: Floats
    least_width: float
    spread: float
    usual: tuple[float, float] = (-math.inf, math.inf)

    @property
    def grid(self) -> Floats:
        return self.first + self.step * np.arange(len(self.table))

    @property
    def last(self) -> float:
        return self.first + self.step * (len(self.table) - 1)

    @property
    def period(self) -> float:
        """On the transformed scale."""
        return TURN if self.axis.period else 0.0

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Where the table, continued as a line, meets the axis' inner limits."""
        table, axis = self.table.tolist(), self.axis
        first, last = max(table[1] - table[0], 1e-300), max(table[-1] - table[-2], 1e-300)
        below, above = (table[0] - axis.inner_low) / first, (axis.inner_high - table[-1]) / last
        return self.first - max(below, 0) * self.step, self.last + max(above, 0) * self.step

    def forward(self, y: Floats) -> Floats:
        origin, extent = self.table[0], self.table[-1] - self.table[0]
        unit = (y.clip(origin, self.table[-1]) - origin) / extent
        return np.interp(unit, (self.table - origin) / extent, self.grid)

    def placed(self, y: Floats) -> Floats:
        """As `forward`, but a value outside the table lies beyond its end, as its distance says."""
        beyond = (y - y.clip(self.table[0], self.table[-1])) / (self.spread or 1.0)
        return self.forward(y) + beyond.clip(-_MOST_BEYOND, _MOST_BEYOND)

    def backward(self, t: Floats) -> Floats:
        """Continues as a line beyond the table."""
        position = (t - self.first) / self.step
        cell = np.clip(position, 0, len(self.table) - 2).astype(np.intp)
        return self.table[cell] + (position - cell) * (self.table[cell + 1] - self.table[cell])

    def cells(self, y: Floats) -> Floats:
        """The transformed width of the step to which each response was rounded."""
        half = 0.5 if self.axis.whole else self.least_width / 3
        return self.forward(y + half) - self.forward(y - half)

    def targets(self, y: Floats) -> Floats:
        """What the centre is fitted to: one column, or for an angle its cosine and sine."""
        t = self.forward(y)
        if self.axis.period:
            return np.column_stack([np.cos(t), np.sin(t)])
        return t.clip(*self.usual)[:, None]

    @cached_property
    def native(self) -> core.Transform:
        axis = self.axis.native()
        return core.Transform(
            self.first, self.step, self.table, axis, self.least_width, self.spread
        )


def targets(transforms: Sequence[Transform], y: Floats) -> Floats:
    return np.column_stack([transform.targets(y[:, j]) for j, transform in enumerate(transforms)])


def response_centres(centres: Floats, transforms: Sequence[Transform]) -> Floats:
    """Each response's centre on its transformed scale, from centres laid out like `targets`."""
    found = np.empty((len(centres), len(transforms)))
    c = 0
    for j, transform in enumerate(transforms):
        if transform.period:
            found[:, j] = wrap(np.arctan2(centres[:, c + 1], centres[:, c]), TURN)
        else:
            found[:, j] = np.minimum(np.maximum(centres[:, c], transform.first), transform.last)
        c += 2 if transform.period else 1
    return found
