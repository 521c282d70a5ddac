"""What a distribution object reads its answers from."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._base.checks import Floats, Indices
from .._base.native import core
from .._input.units import Units

Quantity = core.Quantity
#: For each quantity that has a direction, the same with the axis read from its high end down.
REVERSED = {
    Quantity.__members__[name.removeprefix("reversed_")]: quantity
    for name, quantity in Quantity.__members__.items()
    if name.startswith("reversed_")
}
_OF_LEVELS = {Quantity.icdf, Quantity.iccdf, Quantity.upper_mean}
_TAKES_LEVELS = {Quantity.draw, *_OF_LEVELS, *(REVERSED[quantity] for quantity in _OF_LEVELS)}
#: The quantities whose answers are values of the response.
GIVES_VALUES = _TAKES_LEVELS | {
    Quantity.mean,
    Quantity.mode,
    Quantity.node,
    Quantity.last_atom,
    Quantity.reversed_last_atom,
}


class Laws(Protocol):
    """A batch of laws. See `Laws` in the core."""

    def read(
        self,
        chosen: Indices,
        coordinate: int,
        quantity: core.Quantity,
        arguments: Floats,
        threads: int,
        /,
    ) -> Floats: ...

    def read_joint(
        self, chosen: Indices, quantity: core.JointQuantity, points: Floats, threads: int, /
    ) -> Floats: ...

    def regions(
        self, chosen: Indices, coordinate: int, level: float, threads: int, /
    ) -> list[Floats]: ...

    def given(self, leading: Floats, cache_bytes: int, /) -> "Laws":
        """The laws of the later coordinates. `leading` has a row per law."""


@dataclass(frozen=True)
class LawsInUnits:
    """Scalar laws that were fitted in other units. On a grid, `pdf` is the mass per unit of y."""

    inner: core.Laws
    units: Units

    def read(
        self,
        chosen: Indices,
        coordinate: int,
        quantity: core.Quantity,
        arguments: Floats,
        threads: int,
        /,
    ) -> Floats:
        units, step = self.units, self.units.step
        if quantity not in _TAKES_LEVELS:
            arguments = units.inner(arguments)
        found = self.inner.read(chosen, coordinate, quantity, arguments, threads)
        if quantity in GIVES_VALUES:
            return units.outer(found)
        if quantity == Quantity.logpdf:
            return found - math.log(step)
        powers = {Quantity.pdf: -1, Quantity.crps: 1, Quantity.variance: 2}
        return found * np.float64(step) ** powers.get(quantity, 0)

    def read_joint(
        self, chosen: Indices, quantity: core.JointQuantity, points: Floats, threads: int, /
    ) -> Floats:
        raise TypeError("a scalar law has no joint quantities")

    def given(self, leading: Floats, cache_bytes: int, /) -> Laws:
        raise TypeError("a scalar law has no later coordinates")

    def regions(
        self, chosen: Indices, coordinate: int, level: float, threads: int, /
    ) -> list[Floats]:
        return list(map(self.units.outer, self.inner.regions(chosen, coordinate, level, threads)))
