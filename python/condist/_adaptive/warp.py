"""The monotone map of each response to the scale on which it is modelled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._checks import Floats
from .._native import core
from .._response import Axis, find_ties, spread
from .._saving import saved
from .knobs import k

_TURN = 2 * math.pi
_TABLE = 513
# A value farther out than this many times the range of the central 99% is taken to lie there.
_FENCE = 30.0


@saved
@dataclass(frozen=True)
class Warp:
    """Maps `table`, in the response's units, to evenly spaced values from `first`.

    Attributes:
        least_width: The narrowest kernel: the step to which the response was rounded.
    """

    first: float
    step: float
    table: Floats
    axis: Axis
    atoms: Floats
    least_width: float
    spread: float

    @property
    def grid(self) -> Floats:
        return self.first + self.step * np.arange(len(self.table))

    @property
    def last(self) -> float:
        return self.first + self.step * (len(self.table) - 1)

    @property
    def warped_axis(self) -> Axis:
        if self.axis.period:
            return Axis(period=_TURN)
        return Axis(inner_low=self.first, inner_high=self.last)

    def forward(self, y: Floats) -> Floats:
        return np.interp(y, self.table, self.grid)

    def backward(self, t: Floats) -> Floats:
        return np.interp(t, self.grid, self.table)

    def slope(self, t: Floats) -> Floats:
        """Response units per warped unit."""
        return np.interp(t, self.grid, np.gradient(self.table, self.step))

    def native(self) -> core.Unwarp:
        axis = self.axis.native()
        return core.Unwarp(self.first, self.step, self.table, axis, self.least_width, self.spread)


def candidates(y: Floats, weight: Floats, axis: Axis) -> list[Warp]:
    """The warps worth trying for one response, the linear one first."""
    ties, scale = find_ties(y), spread(y, weight, axis.period)
    ties = replace(ties, atoms=_clear_atoms(y, ties.atoms))
    least_width = max(ties.resolution, 1e-7 * scale, 1e-13 * float(np.abs(y).max()))
    if axis.period:
        table = np.array([0, axis.period])
        return [Warp(0.0, _TURN, table, axis, ties.atoms, least_width, scale)]
    if scale == 0:
        return [Warp(0.0, 1.0, y[0] + np.array([0, 1 + abs(y[0])]), axis, ties.atoms, 0.0, 0.0)]

    ordered, n = np.sort(y), len(y)
    axis = _inferred_axis(ordered, axis, ties.atoms)
    if axis.whole:
        least_width = 0.25
    # Moved responses stay within the data's range, extended by as much as its tails are thin.
    edge = min(max(2, n // 200), (n - 1) // 2)
    bulk = (ordered[-1 - edge] - ordered[edge]) or scale
    ordered = np.clip(ordered, ordered[edge] - _FENCE * bulk, ordered[-1 - edge] + _FENCE * bulk)
    few = min(8, n - 1)
    low = max(ordered[0] - (ordered[few] - ordered[0]), axis.inner_low)
    high = min(ordered[-1] + (ordered[-1] - ordered[-1 - few]), axis.inner_high)
    middle = ordered[n // 2]

    def warp(forward: Callable[[Floats], Floats], backward: Callable[[Floats], Floats]) -> Warp:
        warped = forward((ordered - middle) / scale)
        first, last = forward((np.array([low, high]) - middle) / scale)
        table = middle + scale * backward(np.linspace(first, last, _TABLE))
        table[[0, -1]] = low, high
        unit = spread(warped, np.ones(n))
        step = (last - first) / unit / (_TABLE - 1)
        start = (first - warped[n // 2]) / unit
        return Warp(float(start), float(step), table, axis, ties.atoms, least_width, scale)

    found = [warp(lambda u: u, lambda v: v), warp(np.arcsinh, np.sinh)]
    side = 1.0 if ordered[-1 - edge] - middle >= middle - ordered[edge] else -1.0
    end = side * ((ordered[0] if side > 0 else ordered[-1]) - middle) / scale
    for power, offset in k("powers", [(0.5, 0.03), (0.0, 0.3), (0.0, 0.02)]):
        origin = end - offset * min(max(-end, 0.05), 1.0)

        def forward(u: Floats, power: float = power, origin: float = origin) -> Floats:
            # Linear beyond the data, where the power would be undefined.
            inside = np.maximum(side * u, end) - origin
            bent = inside**power / power if power else np.log(inside)
            return side * (bent + np.minimum(side * u - end, 0) * (end - origin) ** (power - 1))

        def backward(v: Floats, power: float = power, origin: float = origin) -> Floats:
            corner = (end - origin) ** power / power if power else math.log(end - origin)
            inside = np.maximum(side * v, corner)
            bent = (inside * power) ** (1 / power) if power else np.exp(inside)
            return side * (origin + bent + np.minimum(side * v - corner, 0) * (end - origin) ** (1 - power))

        found.append(warp(forward, backward))
    return found


def _inferred_axis(ordered: Floats, axis: Axis, atoms: Floats) -> Axis:
    """Adds what the data show: whole numbers, counts, and limits at which values pile up."""
    low, high = ordered[0], ordered[-1]
    if (ordered == np.floor(ordered)).all() and max(-low, high) < 2**50:
        bounds = float(np.ceil(axis.low)), float(np.floor(axis.high))
        floor = max(bounds[0], 0.0) if low >= 0 else bounds[0]
        axis = Axis(0.0, *bounds, floor, bounds[1], whole=True)
    if low in atoms:
        axis = replace(axis, inner_low=float(low))
    if high in atoms:
        axis = replace(axis, inner_high=float(high))
    return axis


def _clear_atoms(y: Floats, atoms: Floats) -> Floats:
    """Drops the round numbers on which values merely heap: those should move with the centre."""
    counts = np.array([np.count_nonzero(y == atom) for atom in atoms])
    at_an_end = (atoms == y.min()) | (atoms == y.max())
    return atoms[at_an_end | (counts >= max(k("acount", 12), k("ashare", 0.04) * len(y)))]
