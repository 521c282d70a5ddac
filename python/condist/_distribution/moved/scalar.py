"""One coordinate of moved laws whose scales share a sign."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._base.checks import Flags, Floats
from ..._base.native import core
from ..._input.response import Axis, wrap
from ..laws import GIVES_VALUES, REVERSED
from .moves import Moves

Quantity = core.Quantity
#: Answers a quantity for some laws, from one row of arguments for all of them or a row each.
Reader: TypeAlias = Callable[[core.Quantity, Floats], Floats]

_MASSES = (Quantity.cdf, Quantity.ccdf, Quantity.logcdf, Quantity.logccdf)
# A level this far into the first atom is past the core's allowance for rounding in its sums.
_LEAST_LEVEL = 1e-9


class OnLine:
    """`unmoved` reads the laws as they were. `sign` is that of every scale."""

    def __init__(self, unmoved: Reader, axis: Axis, moves: Moves, sign: int) -> None:
        self._unmoved, self._axis, self._moves, self._sign = unmoved, axis, moves, sign
        self._size = np.abs(moves.scale)

    def read(self, quantity: core.Quantity, arguments: Floats) -> Floats:
        match quantity:
            case _ if quantity in GIVES_VALUES:
                return self.moved(self._towards(self._sign, quantity, arguments))
            case _ if quantity in _MASSES:
                return self._towards(self._sign, quantity, self.undone_onto_atoms(arguments))
            case Quantity.pmf:
                return self._mass(self.undone(arguments))
            case Quantity.pdf:
                return self._unmoved(quantity, self.undone(arguments)) / self._size
            case Quantity.logpdf:
                return self._unmoved(quantity, self.undone(arguments)) - np.log(self._size)
            case Quantity.log_likelihood:
                mass = self.read(Quantity.pmf, arguments)
                return np.log(mass, out=self.read(Quantity.logpdf, arguments), where=mass > 0)
            case Quantity.hdr_level:
                return self._unmoved(quantity, self.undone_onto_atoms(arguments))
            case Quantity.crps:
                return self._unmoved(quantity, self.undone(arguments)) * self._size
            case Quantity.variance:
                return self._unmoved(quantity, arguments) * self._size * self._size
        return self._unmoved(quantity, arguments)

    def moved(self, values: Floats) -> Floats:
        return self._moves.apply(values)

    def undone(self, y: Floats) -> Floats:
        """The values that were moved to `y`. Rounding takes none across a limit of the axis."""
        values, axis = self._moves.undo(y), self._axis
        for limit in {axis.low, axis.inner_low, axis.inner_high, axis.high} - {-np.inf, np.inf}:
            values[np.abs(values - limit) <= self._rounding(np.array(limit))] = limit
        return values

    def undone_onto_atoms(self, y: Floats) -> Floats:
        return self._onto_atoms(self.undone(y), self._sign)[0]

    def _rounding(self, values: Floats) -> Floats:
        return self._moves.rounding(np.abs(values) + self._axis.period)

    def _towards(self, sign: int, quantity: core.Quantity, arguments: Floats) -> Floats:
        return self._unmoved(REVERSED.get(quantity, quantity) if sign < 0 else quantity, arguments)

    def _onto_atoms(self, values: Floats, sign: int) -> tuple[Floats, Flags]:
        """The farthest atom in this direction that only rounding parts from each value, if any."""
        rounding = sign * self._rounding(values)
        atoms = self._towards(sign, Quantity.last_atom, values + rounding)
        found = np.isfinite(atoms) & (sign * atoms >= sign * (values - rounding))
        return np.where(found, atoms, values), found

    def _mass(self, values: Floats) -> Floats:
        last, found = self._onto_atoms(values, 1)
        mass = self._unmoved(Quantity.pmf, last)
        # A large shift rounds several atoms to one value.
        if found.any() and (merged := (first := self._onto_atoms(values, -1)[0]) < last).any():
            through = self._unmoved(Quantity.cdf, last)
            return np.where(merged, through - self._unmoved(Quantity.reversed_ccdf, first), mass)
        return mass


class OnCircle(OnLine):
    """Levels count from the new zero, which lies part of the way round the unmoved circle."""

    def read(self, quantity: core.Quantity, arguments: Floats) -> Floats:
        match quantity:
            case Quantity.cdf:
                return self._cdf(arguments)
            case Quantity.ccdf:
                return 1 - self._cdf(arguments)
            case Quantity.logcdf:
                return np.log(self._cdf(arguments))
            case Quantity.logccdf:
                return np.log1p(-self._cdf(arguments))
            case Quantity.icdf:
                return self._icdf(arguments)
            case Quantity.iccdf:
                return self._icdf(1 - arguments)
        return super().read(quantity, arguments)

    @property
    def _period(self) -> Floats:
        return self._axis.period * self._size

    def moved(self, values: Floats) -> Floats:
        y = super().moved(values) % self._period
        return np.where(y >= self._period - self._rounding(values) * self._size, 0.0, y)

    def undone(self, y: Floats) -> Floats:
        values, period = self._moves.undo(y), self._axis.period
        wrapped = wrap(values, period)
        wrapped[wrapped >= period - self._rounding(values)] = 0
        return np.where(np.isinf(values), values, wrapped)

    def _zero(self) -> tuple[Floats, Floats]:
        """Where the new zero was, and the mass that came before it."""
        zero = self.undone(np.zeros((1, 1)))
        first, is_atom = self._onto_atoms(zero, -self._sign)
        last = np.where(is_atom, np.nextafter(first, -self._sign * np.inf), zero)
        # From the same sums as `_cdf` uses, so that an arc of no mass gets exactly none.
        before = self._towards(self._sign, Quantity.cdf, last)
        return zero, np.where(last < 0, float(self._sign < 0), before)

    def _cdf(self, y: Floats) -> Floats:
        zero, before = self._zero()
        values = self.undone_onto_atoms(y)
        arc = y % self._period / self._size
        laps = np.round((arc - self._sign * (values - zero)) / self._axis.period)
        found = self._towards(self._sign, Quantity.cdf, values) - before + laps
        return np.where(np.isinf(y) | (y == self._period), y > 0, found.clip(0, 1))

    def _icdf(self, p: Floats) -> Floats:
        zero, before = self._zero()
        # Just short, so that the rounding of this sum does not step off an atom.
        levels = before + np.maximum(p, _LEAST_LEVEL) - 1e-15
        laps = levels > 1 + 1e-12
        values = self._towards(self._sign, Quantity.icdf, np.minimum(levels - laps, 1.0))
        arc = (self._sign * (values - zero) + laps * self._axis.period) * self._size
        y = self.moved(values)
        y = np.where(np.abs(y - arc) > self._period / 2, arc.clip(0, self._period), y)
        if (is_end := (p == 0) | (p == 1)).any():
            # A law with a density has some all the way round.
            is_smooth = self._unmoved(Quantity.pdf, values) > 0
            return np.where(is_end & is_smooth, p * self._period, y)
        return y


def point_at_zero(laws: int) -> Reader:
    """Reads what a scale of zero leaves."""

    def read(quantity: core.Quantity, y: Floats) -> Floats:
        answers: dict[core.Quantity, Callable[[], Floats | Flags | float]] = {
            Quantity.cdf: lambda: y >= 0,
            Quantity.ccdf: lambda: y < 0,
            Quantity.logcdf: lambda: np.log(y >= 0),
            Quantity.logccdf: lambda: np.log(y < 0),
            Quantity.last_atom: lambda: np.where(y >= 0, 0, -np.inf),
            Quantity.reversed_last_atom: lambda: np.where(y <= 0, 0, np.inf),
            Quantity.logpdf: lambda: -np.inf,
            Quantity.pmf: lambda: y == 0,
            Quantity.crps: lambda: np.abs(y),
            Quantity.hdr_level: lambda: 1,
            Quantity.node_count: lambda: 1,
            Quantity.node_weight: lambda: np.arange(y.shape[1]) == 0,
        }
        return np.zeros((laws, y.shape[1])) + (answers[quantity]() if quantity in answers else 0)

    return read
