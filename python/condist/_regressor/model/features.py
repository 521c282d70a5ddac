"""The functions of a row that are sums of curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._additive.curves import Curve, compiled
from ..._base.checks import Floats
from ..._base.native import core


class Features(NamedTuple):
    """Each has a row per row of the table.

    Attributes:
        coordinates: Those in which neighbours are found.
        level_part: The part of `trend` that comes from categories with many levels.
        trend: The additive model of the targets.
        log_scale: The additive model of each response's error.
        skew: With `logits`, the core's `Traits`.
        log_variance: Of the trend's part in the centre, over one row's.
    """

    coordinates: Floats
    level_part: Floats
    trend: Floats
    log_scale: Floats
    skew: Floats
    logits: Floats
    log_variance: Floats


@dataclass(frozen=True)
class FeatureMap:
    """The sums of `curves`, plus `offsets`, are a row's `Features` side by side."""

    curves: tuple[Curve, ...]
    offsets: Floats
    widths: tuple[int, ...]
    columns: int

    @cached_property
    def _native(self) -> tuple[core.Curves, list[slice]]:
        ends = np.cumsum([0, *self.widths]).tolist()
        return compiled(self.curves, self.columns, ends[-1]), list(map(slice, ends[:-1], ends[1:]))

    def __call__(self, x: Floats, threads: int) -> Features:
        curves, parts = self._native
        found = curves.apply(x, threads)
        found += self.offsets
        return Features(*[found[:, part] for part in parts])
