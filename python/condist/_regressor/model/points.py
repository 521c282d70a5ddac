"""The distinct points among some rows, so that a window is never spent on ties."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._holdout import Plan


@dataclass(frozen=True)
class WeightedPoints:
    """Points with their rows' total weight and mean values."""

    points: Floats
    weight: Floats
    values: Floats
    exclusions: core.Exclusions | None

    def index(self, metric: Floats, threads: int) -> core.NeighbourIndex:
        return core.NeighbourIndex(
            self.points, self.weight, self.values, metric, threads, self.exclusions
        )


def identifying(coordinates: NDArray[np.floating]) -> NDArray[np.floating]:
    """The first half, of which the second is a monotone map."""
    return coordinates[:, : coordinates.shape[1] // 2]


class DistinctPoints:
    def __init__(self, coordinates: Floats) -> None:
        single = coordinates.astype(np.float32)
        self.of_row, first = core.group_rows(identifying(single))
        self._points = single[first]

    def every(self, coordinates: Indices) -> Floats:
        return self._points[:, coordinates].astype(np.float64, order="C")

    def of(self, rows: Indices | slice, coordinates: Indices) -> Floats:
        return self._points[self.of_row[rows]][:, coordinates].astype(np.float64, order="C")

    def weighted(
        self, coordinates: Indices, weight: Floats, values: Floats, plan: Plan | None = None
    ) -> WeightedPoints:
        """The points of the first len(weight) rows. With a plan, its blocks can be held out."""
        count, rows = len(self._points), slice(len(weight))
        point = self.of_row[rows]
        total = np.bincount(point, weight, count).astype(np.float64, copy=False)
        present = total > 0
        sums = np.column_stack([np.bincount(point, weight * v, count)[present] for v in values.T])
        exclusions = (
            None
            if plan is None
            else core.Exclusions(
                point=np.where(weight > 0, np.cumsum(present)[point] - 1, -1),
                block=plan.block[rows],
                leaving=weight * plan.leaving[rows],
                values=values,
                point_weight=total[present],
                buffer=plan.buffer,
            )
        )
        points = self._points[:, coordinates][present].astype(np.float64, order="C")
        return WeightedPoints(points, total[present], sums / total[present, None], exclusions)
