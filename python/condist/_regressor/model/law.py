"""One learned law of y given x: its parameters, and the search structures that answer for it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._holdout import Plan
from .blanks import Fillers
from .centres import Blend, HeldOut, Known
from .extrapolation import Departure, Extrapolation
from .features import FeatureMap, Features
from .points import DistinctPoints
from .pooled import centred_rows
from .shape import Donors, Positions, Shape, Traits
from .transform import Transform, targets
from .twins import TwinFinder


@dataclass(frozen=True)
class StoredRows:
    """The training rows, shuffled. `order` is the distinct row of the table that each is."""

    x: Floats
    y: Floats
    weight: Floats
    order: NDArray[np.int32]


@dataclass(frozen=True)
class Parameters:
    """What was learned. Its size does not grow with the rows."""

    transforms: tuple[Transform, ...]
    features: FeatureMap
    blend: Blend
    shape: Shape
    fillers: Fillers
    extrapolation: Extrapolation | None


@dataclass(frozen=True)
class FittedLaw:
    """With the blend's held-out `Estimate` at the first stored rows, which are the donors."""

    parameters: Parameters
    centres: Floats
    log_scales: Floats


class Located(NamedTuple):
    """Queries placed in a law's space. One with unknown cells has several completions.

    Attributes:
        starts: Where each query's completions begin, or None if each has one.
        distance: Above 1 for a completion that is far from the rows.
    """

    starts: Indices | None
    positions: Positions
    variance: Floats
    distance: Floats
    departure: Departure


def _traits(features: Features, log_scale: Floats) -> Traits:
    """Of the first rows, for which a centre adds `log_scale`."""
    rows = slice(len(log_scale))
    return Traits(
        features.log_scale[rows] + log_scale[:, None], features.skew[rows], features.logits[rows]
    )


class SearchableLaw:
    """A fitted law with its search trees, which are never saved. `plan` is for the stored rows."""

    def __init__(self, law: FittedLaw, rows: StoredRows, plan: Plan, threads: int) -> None:
        self.law, self.rows, self.plan = law, rows, plan
        p = self.parameters = law.parameters
        features, known = self._known(threads)
        self._centre = p.blend.predictor(known, threads)
        donors = Donors.of(
            p.shape,
            p.transforms,
            known.points,
            plan,
            rows.weight,
            rows.y,
            law.centres,
            _traits(features, law.log_scales),
        ).lenders(p.shape)
        self._donors, self._donor_rows = donors.native(p.shape, p.transforms, threads), donors.row
        self._twins = None
        if p.shape.twin_rows < np.inf:
            self._twins = TwinFinder(features.coordinates[donors.row], donors.positions)
        self._axes = [transform.axis.native() for transform in p.transforms]
        self._shape = p.shape.native(plan.correlation)

    def _known(self, threads: int) -> tuple[Features, Known]:
        features = self.parameters.features(self.rows.x, threads)
        wanted = targets(self.parameters.transforms, self.rows.y)
        points, weight = DistinctPoints(features.coordinates), self.rows.weight
        if pooled := self.parameters.shape.pooled:
            weight = weight * centred_rows(pooled.masses, pooled.follows_centre, self.rows.y[:, 0])
        return features, Known(points, weight, wanted, features.trend, features.level_part)

    def locate(self, x: Floats, threads: int) -> Located:
        p = self.parameters
        x, starts = p.fillers.completed(x)
        inside = p.extrapolation.inside(x) if p.extrapolation else x
        features = p.features(inside, threads)
        centres, variance, distance, log_scale = self._centre(features, threads)
        positions = self._positions(features, centres, log_scale)
        if self._twins and not distance.all():
            self._twins.move_onto_twins(features.coordinates, positions)
        departure = Departure()
        if p.extrapolation:
            departure = p.extrapolation.departure(
                x, inside, distance, positions.centre[:, 0], p.transforms[0]
            )
        variance = variance + np.exp(features.log_variance[:, 0])
        return Located(starts, positions, variance, distance, departure)

    def locate_held_out(
        self, stored: Indices, threads: int, held_out: HeldOut | None = None
    ) -> Located:
        """Some of the stored rows, each without its block. Training can say how the trend moves."""
        features, known = self._known(threads)
        centres, variance, distance, log_scale = self.parameters.blend.held_out(
            known, held_out or HeldOut.with_fixed_trend(known, self.plan), stored, threads
        )
        if held_out is None:
            # The trend has seen the rows that trained it, so their centres are those from training.
            trained = stored < len(self.law.centres)
            centres[trained] = self.law.centres[stored[trained]]
            log_scale[trained] = self.law.log_scales[stored[trained]]
        own = Features(*(part[stored] for part in features))
        positions = self._positions(own, centres, log_scale)
        variance = variance + np.exp(features.log_variance[stored, 0])
        block = self.plan.block[stored].astype(np.intp)
        return Located(None, positions._replace(block=block), variance, distance, Departure())

    def _positions(self, features: Features, centres: Floats, log_scale: Floats) -> Positions:
        p = self.parameters
        coordinates = features.coordinates.take(p.shape.coordinates, axis=1)
        return Positions.of(coordinates, centres, _traits(features, log_scale), p.transforms)

    def source(self, found: Located) -> core.LawSource:
        """A law per completion."""
        positions = found.positions.native()
        return self._donors.laws(
            self._shape, positions, found.variance, found.distance, *found.departure
        )

    def laws(self, source: core.LawSource, cache_bytes: int) -> core.Laws:
        return core.Laws(source, self._axes, core.Kernel.epanechnikov, cache_bytes)

    def weights(self, found: Located, threads: int) -> tuple[Indices, Floats]:
        """Per completion, its donors as distinct rows of the table, and their weights."""
        donors, weights = self._donors.weights(self._shape, found.positions.points, threads)
        return self.rows.order[self._donor_rows[donors]].astype(np.intp), weights
