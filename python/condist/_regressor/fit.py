"""A fitted `DistributionRegressor`: what is saved, and how it answers queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._additive.curves import Curve, compiled
from .._base import checks as check
from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .._input.response import Axis
from .._input.table import Layout
from .._saving import saved
from .members import Member, Sites
from .pool import Pool, Shape, thin_ties
from .warp import Warp, places, targets

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Features(NamedTuple):
    """Functions of a row, all of them sums of curves."""

    coordinates: Floats
    level_part: Floats
    trend: Floats
    log_scales: Floats

    def base(self, member: Member) -> Floats:
        """What the member's fit is added to."""
        return self.trend if member.on_trend else self.level_part


@saved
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


class _Native(NamedTuple):
    clouds: list[core.NeighbourIndex]
    model: core.ShapeModel
    pool_rows: Indices
    axes: list[core.Axis]


@saved
@dataclass(frozen=True)
class AdaptiveFit:
    """The training rows, shuffled, and what was learned from them.

    Attributes:
        order: The distinct training row that each row is.
        shares: In the centre: the trend's, then each member's.
        reaches: Per member, the squared distance beyond which a query is far from all rows.
        centres: The leave-one-out centres of the first rows, which are the pool.
        stand_ins: Typical rows, whose cells take the place of unknown ones.
        pooled: Per column, whether a blank or a new level in it needs the stand-ins.
    """

    layout: Layout
    x: Floats
    y: Floats
    weight: Floats
    order: NDArray[np.int32]
    warps: tuple[Warp, ...]
    features: FeatureMap
    members: tuple[Member, ...]
    shares: Floats
    reaches: Floats
    centres: Floats
    shape: Shape
    stand_ins: Floats
    pooled: Flags

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(warp.axis for warp in self.warps)

    def prepare(self, threads: int) -> _Native:
        """Build the search trees, which are never saved."""
        if "_native" not in self.__dict__:
            features = self.features(self.x, threads)
            sites, wanted = Sites(features.coordinates), targets(self.warps, self.y)
            clouds = [
                sites.weighted(m, self.weight, wanted - features.base(m)).cloud(m, threads)
                for m in self.members
            ]
            first = slice(len(self.centres))
            site, weight, y = sites.of_row[first], self.weight[first], self.y[first]
            coordinates = features.coordinates[first, self.shape.coordinates]
            log_scales = features.log_scales[first]
            pool = Pool.of(coordinates, site, weight, y, self.centres, log_scales, self.warps)
            rows, thinned = thin_ties(site, weight, y, self.shape.neighbours * 3 // 4)
            model = pool.select(rows, thinned).model(self.shape, self.warps, threads)
            self.__dict__["_native"] = _Native(clouds, model, rows, [a.native() for a in self.axes])
        return self.__dict__["_native"]

    @cached_property
    def _least_known(self) -> Floats:
        return np.where(self.layout.is_category, 0.0, -np.inf)

    def _completed(self, x: Floats) -> tuple[Floats, Indices | None]:
        """Repeats a row with unknown cells once per stand-in. Also says where each row starts."""
        unknown = self.pooled > (x >= self._least_known)
        if not np.count_nonzero(unknown):
            return x, None
        counts = np.where(unknown.any(axis=1), len(self.stand_ins), 1)
        starts = np.append(0, np.cumsum(counts))
        row = np.repeat(np.arange(len(x)), counts)
        stand_in = self.stand_ins[np.arange(len(row)) - starts[row]]
        return np.where(unknown[row], stand_in, x[row]), starts

    @cached_property
    def _blend(self) -> tuple[float, float, list[Floats]]:
        """The shares of the trend and of its level part, and a factor for each member's output."""
        on_levels = float(self.shares[1:][[not m.on_trend for m in self.members]].sum())
        width, count = self.centres.shape[1] + 1, len(self.members)
        pairs = zip(self.shares[1:], self.reaches, strict=True)
        factors = [np.append(np.full(width, share), 1 / (count * far)) for share, far in pairs]
        return 1 - on_levels, on_levels, factors

    def _locate(
        self, x: Floats, clouds: Sequence[core.NeighbourIndex], threads: int
    ) -> tuple[Floats, Floats, Floats]:
        """Each query's point in the shape's metric, its places, and its doubts."""
        features = self.features(x, threads)
        on_trend, on_levels, factors = self._blend
        # Per query: the members' share of the centre, their noise, and their distance in reaches.
        total = np.zeros((len(x), self.centres.shape[1] + 2))
        for member, cloud, factor in zip(self.members, clouds, factors, strict=True):
            queries = features.coordinates.take(member.coordinates, axis=1)
            total += factor * member.native.predict(cloud, queries, threads)
        centres = total[:, :-2] + on_trend * features.trend + on_levels * features.level_part
        own = features.coordinates.take(self.shape.coordinates, axis=1)
        points = np.concatenate([own, centres, features.log_scales], axis=1)
        return points, places(centres, features.log_scales, self.warps), total[:, -2:]

    def laws(self, x: Floats, cache_bytes: int, threads: int) -> core.Laws:
        native, shape = self.prepare(threads), self.shape
        rows, starts = self._completed(x)
        located = self._locate(rows, native.clouds, threads)
        source = native.model.laws(*located, starts, shape.smoothness, shape.tail_rows)
        return core.Laws(source, native.axes, core.Kernel.epanechnikov, cache_bytes)

    def with_slopes(self) -> None:
        return None

    def weights(self, x: Floats, threads: int) -> "csr_array":
        from scipy.sparse import csr_array

        native = self.prepare(threads)
        rows, starts = self._completed(x)
        check.output_size("X", len(rows), 2 * self.shape.neighbours)
        found, weights = native.model.weights(
            self._locate(rows, native.clouds, threads)[0], threads
        )
        starts = np.arange(len(x) + 1) if starts is None else starts
        weights /= np.repeat(np.diff(starts), np.diff(starts))[:, None]
        parts = (
            weights.ravel(),
            self.order[native.pool_rows[found.ravel()]],
            starts * found.shape[1],
        )
        return csr_array(parts, shape=(len(x), len(self.x)))
