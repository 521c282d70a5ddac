"""The local fits whose blend is the centre, and the rows that they read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.checks import Floats, Indices
from .._base.native import core
from .._saving import saved


@saved
@dataclass(frozen=True)
class Member:
    """One local fit. See `LocalRegression` in the core.

    Attributes:
        coordinates: Those it uses: first the `curved` ones, then the rest of the `linear` ones.
        on_trend: Whether it fits what the additive trend leaves, or the response itself.
        matrix: Its metric's matrix, or just the diagonal.
    """

    coordinates: Indices
    linear: int
    curved: int
    neighbours: int
    on_trend: bool
    kriging: bool
    matrix: Floats
    decay: float
    spike: float
    ridge: Floats

    @property
    def scales(self) -> Floats:
        return self.matrix if self.matrix.ndim == 1 else self.matrix.diagonal()

    @cached_property
    def native(self) -> core.LocalRegression:
        metric = core.Metric(self.matrix, self.decay, self.spike)
        return core.LocalRegression(
            metric, self.neighbours, self.linear, self.curved, self.ridge, self.kriging
        )


class Sites:
    """The distinct points among some rows, so that a window is never spent on ties."""

    def __init__(self, points: Floats) -> None:
        single = points.astype(np.float32)
        # The second half of the coordinates is a monotone map of the first.
        self.of_row, first = core.group_rows(single[:, : points.shape[1] // 2])
        self.points = single[first]

    def of(self, rows: Indices | slice, member: Member) -> Floats:
        return self.points[:, member.coordinates][self.of_row[rows]].astype(np.float64)

    def weighted(self, member: Member, weight: Floats, values: Floats) -> "WeightedSites":
        """The sites of the first len(weight) rows that have weight, with their mean values."""
        count, site = len(self.points), self.of_row[: len(weight)]
        total = np.bincount(site, weight, count).astype(np.float64, copy=False)
        present = total > 0
        sums = np.column_stack([np.bincount(site, weight * v, count)[present] for v in values.T])
        return WeightedSites(
            np.where(present, np.cumsum(present) - 1, -1)[site],
            self.points[:, member.coordinates][present].astype(np.float64, order="C"),
            total[present],
            sums / total[present, None],
        )


@dataclass(frozen=True)
class WeightedSites:
    of_row: Indices
    points: Floats
    weight: Floats
    values: Floats

    def cloud(self, member: Member, threads: int) -> core.NeighbourIndex:
        return core.NeighbourIndex(self.points, self.weight, self.values, member.matrix, threads)
