"""The part of a scalar law that rests on all the rows. See `Pooled` in the core."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._base.checks import Flags, Floats, Indices
from ..._base.native import core
from ..._input.response import Axis


@dataclass(frozen=True)
class Mass:
    """The responses from `low` to `high`, which no centre moves: an atom, or wild values."""

    low: float
    high: float
    is_wild: bool
    values: Floats
    widths: Floats
    weights: Floats
    local_share: float = 0.0


def mass_numbers(masses: Sequence[Mass], y: Floats) -> Indices:
    """Each response's mass, counted from 1, or 0 if it is in none."""
    found = np.zeros(len(y), np.intp)
    for number, mass in enumerate(masses, 1):
        found[(mass.low <= y) & (y <= mass.high)] = number
    return found


def centred_rows(masses: Sequence[Mass], follows_centre: bool, y: Floats) -> Flags:
    """The rows that the centre rests on. If the rest are too few to follow it, atoms count too."""
    return mass_numbers([mass for mass in masses if follows_centre or mass.is_wild], y) == 0


def standardised(transformed: Floats, centre: Floats, log_scale: Floats, follows: bool) -> Floats:
    return (transformed - centre) * np.exp(-log_scale.clip(-100, 100)) if follows else transformed


@dataclass(frozen=True)
class Pooled:
    """`usual` bounds the standardised errors of donors. Beyond it, the fitted tails stand in."""

    errors: Floats
    lower_tail: Floats
    upper_tail: Floats
    usual: tuple[float, float]
    follows_centre: bool
    broad_share: float
    axis: Axis
    masses: tuple[Mass, ...]
    support: Floats
    stretch: float = 0.0
    shift: float = 0.0
    local_share: float = 0.0

    @cached_property
    def native(self) -> core.Pooled:
        return core.Pooled(
            errors=self.errors,
            lower_tail=self.lower_tail,
            upper_tail=self.upper_tail,
            follows_centre=self.follows_centre,
            stretch=self.stretch,
            shift=self.shift,
            local_share=self.local_share,
            broad_share=self.broad_share,
            axis=self.axis.native(),
            masses=[core.Mass(m.values, m.widths, m.weights, m.local_share) for m in self.masses],
            support=self.support,
        )
