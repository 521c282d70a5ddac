"""The distinct points among some rows, so that a window is never spent on ties."""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core


@dataclass(frozen=True)
class WeightedPoints:
    """Points with their rows' total weight and mean values. `of_row` is -1 without weight."""

    of_row: Indices
    points: Floats
    weight: Floats
    values: Floats

    def index(self, metric: Floats, threads: int) -> core.NeighbourIndex:
        return core.NeighbourIndex(self.points, self.weight, self.values, metric, threads)


class DistinctPoints:
    def __init__(self, coordinates: Floats) -> None:
        single = coordinates.astype(np.float32)
        # The second half of the coordinates is a monotone map of the first.
        self.of_row, first = core.group_rows(single[:, : coordinates.shape[1] // 2])
        self._points = single[first]

    def of(self, rows: Indices | slice, coordinates: Indices) -> Floats:
        return self._points[:, coordinates][self.of_row[rows]].astype(np.float64)

    def weighted(self, coordinates: Indices, weight: Floats, values: Floats) -> WeightedPoints:
        """The points of the first len(weight) rows."""
        count, point = len(self._points), self.of_row[: len(weight)]
        total = np.bincount(point, weight, count).astype(np.float64, copy=False)
        present = total > 0
        sums = np.column_stack([np.bincount(point, weight * v, count)[present] for v in values.T])
        return WeightedPoints(
            np.where(present, np.cumsum(present) - 1, -1)[point],
            self._points[:, coordinates][present].astype(np.float64, order="C"),
            total[present],
            sums / total[present, None],
        )
