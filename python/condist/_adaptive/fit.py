"""A fitted `DistributionRegressor`: what is saved, and how it answers queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .. import _checks as check
from .._checks import Floats, Indices
from .._config import thread_count
from .._native import core
from .._response import Axis, wrap
from .._saving import saved
from .._table import Layout
from .curves import Curve, compiled
from .location import Member, Sites
from .shape import Pool, Shape
from .warp import Warp

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def places(centres: Floats, log_scales: Floats, warps: Sequence[Warp]) -> Floats:
    """Per response, its centre and log scale, from centres in which an angle is a unit vector."""
    found = np.empty((len(centres), 2 * len(warps)))
    found[:, 1::2] = log_scales
    c = 0
    for j, warp in enumerate(warps):
        if warp.axis.period:
            found[:, 2 * j] = wrap(np.arctan2(centres[:, c + 1], centres[:, c]), 2 * np.pi)
        else:
            found[:, 2 * j] = centres[:, c].clip(warp.first, warp.last)
        c += 2 if warp.axis.period else 1
    return found


@saved
@dataclass(frozen=True)
class AdaptiveFit:
    """Attributes:

    curves: With `offsets`, they map a row to its features: the coordinates, the additive trend,
        the part of that trend which comes from large categories, and the log scales.
    shares: In the centre: the trend's, then each member's.
    reaches: Per member, the squared distance beyond which a query is far from all rows.
    sites: Per member, the weights and values of the distinct `site_points`.
    pool_rows: The distinct training row behind each row of the pool.
    """

    layout: Layout
    warps: tuple[Warp, ...]
    curves: tuple[Curve, ...]
    offsets: Floats
    members: tuple[Member, ...]
    shares: Floats
    reaches: Floats
    site_points: Floats
    site_weight: Floats
    site_values: tuple[Floats, Floats]
    shape: Shape
    pool: Pool
    pool_rows: Indices
    location_importances: Floats
    shape_importances: Floats
    feature_importances: Floats

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(warp.axis for warp in self.warps)

    @cached_property
    def _native(self) -> tuple[core.Curves, list[core.Cloud], core.ShapeModel, list[core.Axis]]:
        threads = thread_count(None)
        clouds = [
            core.Cloud(self.site_points[:, m.coordinates], self.site_weight, self.site_values[m.on_trend], m.matrix, threads)
            for m in self.members
        ]
        curves = compiled(self.curves, len(self.layout.low), len(self.offsets))
        model = self.pool.model(self.shape, self.warps, threads)
        return curves, clouds, model, [axis.native() for axis in self.axes]

    def _locate(self, x: Floats, threads: int) -> tuple[Floats, Floats, Floats]:
        """Each query's point in the shape's metric, its places, and its doubts."""
        curves, clouds, _, _ = self._native
        features = curves.apply(x, threads) + self.offsets
        d, c = self.site_points.shape[1], self.site_values[0].shape[1]
        bases = features[:, d + c : d + 2 * c], features[:, d : d + c]
        centres = self.shares[0] * bases[True]
        doubts = np.zeros((len(x), 2))
        for member, cloud, share, reach in zip(self.members, clouds, self.shares[1:], self.reaches, strict=True):
            found = member.native.predict(cloud, features[:, member.coordinates], threads)
            centres += share * (bases[member.on_trend] + found[:, :c])
            doubts[:, 0] += share * found[:, c]
            doubts[:, 1] += found[:, c + 1] > reach
        log_scales = features[:, d + 2 * c :]
        points = np.concatenate([features[:, :d], centres, log_scales], axis=1)
        return points[:, self.shape.coordinates], places(centres, log_scales, self.warps), doubts

    def laws(self, x: Floats, cache_bytes: int, threads: int) -> core.Laws:
        _, _, model, axes = self._native
        source = model.laws(*self._locate(x, threads), self.shape.smoothness, self.shape.tail_rows)
        return core.Laws(source, axes, core.Kernel.epanechnikov, cache_bytes)

    def weights(self, x: Floats, threads: int) -> "csr_array":
        from scipy.sparse import csr_array

        check.output_size("X", len(x), 2 * self.shape.neighbours)
        rows, weights = self._native[2].weights(self._locate(x, threads)[0], threads)
        starts = rows.shape[1] * np.arange(len(x) + 1)
        shape = len(x), self.layout.distinct_row.max() + 1
        return csr_array((weights.ravel(), self.pool_rows[rows.ravel()], starts), shape=shape)
