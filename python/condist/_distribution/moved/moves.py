"""The shifts and scalings of some laws, as maps of their values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._base import checks as check
from ..._base.checks import Floats
from ..._input.response import Axis

_OPERATIONS = {"add": np.add, "multiply": np.multiply, "divide": np.divide}


@dataclass(frozen=True)
class Moves:
    """Operations in the order given, so that a value rounds as it would in the user's own sums.

    Attributes:
        operands: Per operation, an array with a row per law and a column per coordinate.
    """

    operations: tuple[str, ...]
    operands: Floats

    def select(self, laws: Any, coordinates: slice = slice(None)) -> "Moves":
        return Moves(self.operations, self.operands[:, laws, coordinates])

    def then(self, later: "Moves") -> "Moves":
        operands = np.concatenate([self.operands, later.operands])
        return Moves(self.operations + later.operations, operands)

    def apply(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            for operation, operand in zip(self.operations, self.operands, strict=True):
                values = _OPERATIONS[operation](values, operand)
        return values

    @cached_property
    def shift(self) -> Floats:
        return self.apply(np.zeros(self.operands.shape[1:]))

    @cached_property
    def scale(self) -> Floats:
        kept = [k for k, operation in enumerate(self.operations) if operation != "add"]
        scalings = Moves(tuple(self.operations[k] for k in kept), self.operands[kept])
        return scalings.apply(np.ones(self.operands.shape[1:]))

    def undo(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (values - self.shift) / self.scale

    def rounding(self, unmoved: Floats) -> Floats:
        """How far from these values rounding could have taken those that `undo` should give."""
        with np.errstate(over="ignore"):
            size = np.abs(unmoved) + np.abs(self._shifts / self.scale)
        # Each operation rounds the value, `shift` and `scale` by half a unit in the last place.
        units = 2 * (len(self.operations) + 1)
        return np.where(np.isfinite(size), units * np.finfo(float).eps * size, 0.0)

    @cached_property
    def _shifts(self) -> Floats:
        """What `shift` would be if no part of it cancelled."""
        return Moves(self.operations, np.abs(self.operands)).shift

    def check(self, axes: tuple[Axis, ...], is_joint: bool) -> None:
        """Refuse moves that do not give a law."""
        if not set(self.operations) <= set(_OPERATIONS):
            raise ValueError(f"a law's operations must be among {list(_OPERATIONS)}")
        if not self.operands[[operation == "divide" for operation in self.operations]].all():
            raise ValueError("a law cannot be divided by zero")
        with np.errstate(invalid="ignore"):
            check.finite(self.shift, "the law's total shift")
            size = np.abs(check.finite(self.scale, "the law's total scale"))
        for axis, column in zip(axes, size.T, strict=True):
            if axis.period and not ((column > 0) & (column == column[:1])).all():
                raise ValueError(
                    "scaling an angle changes its period, so the factor must not be zero, and "
                    "must have the same size for every law"
                )
        if is_joint and (size.all(axis=1) != size.any(axis=1)).any():
            raise ValueError(
                "a vector's factor must be zero for all of its coordinates or for none; scale "
                "law.marginal(j) for one coordinate"
            )
