"""The rows that lend their responses to a query's law, and how those are moved and smoothed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .._saving import saved
from .warp import Warp, places


@saved
@dataclass(frozen=True)
class Shape:
    """How a law is made from the pool.

    Attributes:
        coordinates: Those of the fit's that it uses. The centres and log scales follow them.
        scales: The diagonal of its metric.
        transports: Per response: its shift, stretch and scaling. See `Transport` in the core.
        smoothness: Scales the kernels' widths.
        tail_rows: The weight of the broad component, in rows.
    """

    coordinates: Indices
    neighbours: int
    scales: Floats
    decay: float
    spike: float
    transports: Floats
    smoothness: float
    tail_rows: float

    def native(self, warped_axes: Sequence[core.Axis]) -> core.LocalShape:
        rows = zip(self.transports.tolist(), warped_axes, strict=True)
        transports = [core.Transport(row[0], row[1], row[2], axis) for row, axis in rows]
        derived = len(self.scales) - len(self.coordinates)
        metric = core.Metric(self.scales, self.decay, self.spike, derived)
        return core.LocalShape(metric, self.neighbours, transports)


@dataclass(frozen=True)
class Pool:
    """Rows with centres that have not seen their own responses.

    Attributes:
        points: In the shape's coordinates.
        places: Per response: its centre on the warped scale, and the log of its scale.
    """

    points: Floats
    weight: Floats
    y: Floats
    places: Floats

    @staticmethod
    def of(
        coordinates: NDArray[np.floating],
        site: Indices,
        weight: Floats,
        y: Floats,
        centres: Floats,
        log_scales: Floats,
        warps: Sequence[Warp],
    ) -> "Pool":
        # Tied rows share one point, or a window would pick among them by their own errors.
        count = np.maximum(np.bincount(site), 1)
        shared = [(np.bincount(site, column) / count)[site] for column in centres.T]
        points = np.column_stack([coordinates, *shared, log_scales])
        return Pool(points, weight, y, places(centres, log_scales, warps))

    def select(self, rows: Indices | Flags | slice, weight: Floats | None = None) -> "Pool":
        weight = self.weight[rows] if weight is None else weight
        return Pool(self.points[rows], weight, self.y[rows], self.places[rows])

    def values(self, warps: Sequence[Warp]) -> Floats:
        """The columns that the core's cloud carries."""
        columns = []
        for j, warp in enumerate(warps):
            y, place = self.y[:, j], self.places[:, 2 * j : 2 * j + 2]
            columns += [warp.forward(y), *place.T, np.isin(y, warp.atoms)]
        return np.column_stack(columns)

    def model(self, shape: Shape, warps: Sequence[Warp], threads: int) -> core.ShapeModel:
        cloud = core.NeighbourIndex(
            self.points, self.weight, self.values(warps), shape.scales, threads
        )
        native = shape.native([warp.warped_axis.native() for warp in warps])
        return core.ShapeModel(cloud, native, [warp.native() for warp in warps], self.y)


def thin_ties(site: Indices, weight: Floats, y: Floats, most: int) -> tuple[Indices, Floats]:
    """The rows of positive weight to keep, and their weights, with at most `most` at each site.

    A window cannot hold all rows of a crowded site, so evenly spaced quantiles stand in for them.
    """
    weight = weight.copy()
    crowded = np.flatnonzero((np.bincount(site, weight > 0) > most)[site] & (weight > 0))
    ordered = crowded[np.lexsort([y[crowded, 0], site[crowded]])]
    for rows in (
        np.split(ordered, np.flatnonzero(np.diff(site[ordered])) + 1) if len(ordered) else ()
    ):
        cumulative = np.cumsum(weight[rows])
        step = cumulative[-1] / most
        picked = np.searchsorted(cumulative, (np.arange(most) + 0.5) * step)
        weight[rows] = step * np.bincount(picked, minlength=len(rows))
    kept = np.flatnonzero(weight > 0)
    return kept, weight[kept]
