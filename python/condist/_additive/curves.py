"""Piecewise-linear functions of single columns: the form of every feature of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats, Indices
from .._base.native import core


@dataclass(frozen=True)
class Knots:
    """Where a column's functions are pinned. They have a slot per knot, then one for a blank."""

    column: int
    at: Floats
    period: float
    discrete: bool

    @property
    def slots(self) -> int:
        return len(self.at) + 1

    def native(self) -> core.Knots:
        return core.Knots(self.column, self.at, self.period, self.discrete)


@dataclass(frozen=True)
class Curve:
    """Adds `values`, of shape (slots, len(outputs)), to those features."""

    knots: Knots
    outputs: Indices
    values: Floats


def curve(knots: Knots, first_output: int, values: Floats) -> Curve:
    return Curve(knots, first_output + np.arange(values.shape[1]), values)


def compiled(curves: Sequence[Curve], columns: int, width: int) -> core.Curves:
    native = [core.Curve(c.knots.native(), c.outputs, c.values) for c in curves]
    return core.Curves(native, columns, width)
