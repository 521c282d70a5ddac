"""A fitted `DistributionRegressor`: what is saved, and how it answers queries."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._base.native import core
from .._input.response import Axis
from .._input.table import Layout
from .model.blanks import Fillers
from .model.centres import Blend, Estimate, Known, Predictor
from .model.features import FeatureMap
from .model.points import DistinctPoints
from .model.shape import Donors, Positions, Shape
from .model.transform import Transform, targets

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class StoredRows:
    """The training rows, shuffled.

    Attributes:
        order: The distinct row of the table that each is.
        centres: The held-out centres of the first rows, which are the donors.
    """

    x: Floats
    y: Floats
    weight: Floats
    order: NDArray[np.int32]
    centres: Floats


@dataclass(frozen=True)
class Parameters:
    """What was learned. Its size does not grow with the rows."""

    transforms: tuple[Transform, ...]
    features: FeatureMap
    blend: Blend
    shape: Shape
    fillers: Fillers


class _Searchable(NamedTuple):
    centre: Predictor
    donors: core.Donors
    donor_rows: Indices
    axes: list[core.Axis]


@dataclass(frozen=True)
class RegressorFit:
    layout: Layout
    rows: StoredRows
    parameters: Parameters

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(transform.axis for transform in self.parameters.transforms)

    def prepare(self, threads: int) -> _Searchable:
        """Build the search trees, which are never saved."""
        if "_searchable" not in self.__dict__:
            rows, p = self.rows, self.parameters
            features = p.features(rows.x, threads)
            points, wanted = DistinctPoints(features.coordinates), targets(p.transforms, rows.y)
            known = Known(points, rows.weight, wanted, features.trend, features.level_part)
            donors = Donors.of(
                p.shape, p.transforms, points, rows.weight, rows.y, rows.centres, features.log_scale
            ).thinned(p.shape.most_ties)
            self.__dict__["_searchable"] = _Searchable(
                p.blend.predictor(known, threads),
                donors.native(p.shape, p.transforms, threads),
                donors.row,
                [axis.native() for axis in self.axes],
            )
        return self.__dict__["_searchable"]

    def _locate(self, x: Floats, threads: int) -> tuple[Positions, Estimate]:
        p = self.parameters
        features = p.features(x, threads)
        centre = self.prepare(threads).centre(features, threads)
        coordinates = features.coordinates.take(p.shape.coordinates, axis=1)
        return Positions.of(coordinates, centre.values, features.log_scale, p.transforms), centre

    def laws(self, x: Floats, cache_bytes: int, threads: int) -> core.Laws:
        searchable = self.prepare(threads)
        rows, starts = self.parameters.fillers.completed(x)
        positions, centre = self._locate(rows, threads)
        variance, distance = centre.variance, centre.distance
        if not np.ndim(variance):
            variance = distance = np.zeros(len(rows))
        shape = self.parameters.shape.native
        source = searchable.donors.laws(shape, positions.native(), variance, distance, starts)
        return core.Laws(source, searchable.axes, core.Kernel.epanechnikov, cache_bytes)

    def with_slopes(self) -> None:
        return None

    def weights(self, x: Floats, threads: int) -> "csr_array":
        from scipy.sparse import csr_array

        searchable, shape = self.prepare(threads), self.parameters.shape
        rows, starts = self.parameters.fillers.completed(x)
        check.output_size("X", len(rows), 2 * shape.neighbours)
        points = self._locate(rows, threads)[0].points
        found, weights = searchable.donors.weights(shape.native, points, threads)
        starts = np.arange(len(x) + 1) if starts is None else starts
        weights /= np.repeat(np.diff(starts), np.diff(starts))[:, None]
        distinct = self.rows.order[searchable.donor_rows[found.ravel()]]
        parts = weights.ravel(), distinct, starts * found.shape[1]
        return csr_array(parts, shape=(len(x), len(self.rows.x)))
