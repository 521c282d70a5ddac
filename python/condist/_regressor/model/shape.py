"""The rows that lend their responses to a query's law, and how those are moved and smoothed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._holdout import Plan
from .points import DistinctPoints
from .pooled import Pooled, mass_numbers, standardised
from .transform import Transform, response_centres


@dataclass(frozen=True)
class Shape:
    """How a law is made from donors.

    Attributes:
        coordinates: Those of the fit's that it uses. The centres, log scales and first logit
            follow them.
        scales: The diagonal of its metric.
        shift: Per response, as are `stretch` and `scaling`. See `Adjustment` in the core.
        smoothness: Scales the kernels' widths.
        tail_rows: The weight of the broad component, in rows.
        twin_rows: See `Shape` in the core.
    """

    coordinates: Indices
    neighbours: int
    scales: Floats
    decay: float
    spike: float
    shift: Floats
    stretch: Floats
    scaling: Floats
    smoothness: float
    tail_rows: float
    twin_rows: float
    pooled: Pooled | None

    @property
    def most_ties(self) -> int:
        """How many donors may share a point, so that a window always reaches past them."""
        return self.neighbours * 3 // 4

    def native(self, correlation: float = 0.0) -> core.Shape:
        parts = zip(self.shift.tolist(), self.stretch.tolist(), self.scaling.tolist(), strict=True)
        derived = len(self.scales) - len(self.coordinates)
        metric = core.Metric(self.scales, self.decay, self.spike, derived)
        adjustments = [core.Adjustment(*part) for part in parts]
        return core.Shape(
            metric,
            self.neighbours,
            adjustments,
            self.smoothness,
            self.tail_rows,
            self.twin_rows,
            correlation,
            self.pooled.native if self.pooled else None,
        )


class Traits(NamedTuple):
    """Those of the `Features` that say how a law lies about its centre."""

    log_scale: Floats
    skew: Floats
    logits: Floats


class Positions(NamedTuple):
    """Rows or queries: their points in a shape's space, and each response's centre and scale.

    A query with a `block` does not see the donors of that block.
    """

    points: Floats
    centre: Floats
    log_scale: Floats
    skew: Floats
    logits: Floats
    block: Indices | None = None

    @staticmethod
    def of(
        coordinates: Floats, centres: Floats, traits: Traits, transforms: Sequence[Transform]
    ) -> "Positions":
        points = np.concatenate(
            [coordinates, centres, traits.log_scale, traits.logits[:, :1]], axis=1
        )
        return Positions(points, response_centres(centres, transforms), *traits)

    def select(self, rows: Indices | slice) -> "Positions":
        return Positions._make(None if part is None else part[rows] for part in self)

    def native(self) -> core.Positions:
        return core.Positions(
            self.points, self.centre, self.log_scale, self.block, self.skew, self.logits
        )


@dataclass(frozen=True)
class Donors:
    """Rows with centres that have not seen their own responses.

    Attributes:
        row: Each one's place among the stored rows.
        tie: A number shared by those at the same coordinates.
        mass: See `Responses` in the core.
    """

    row: Indices
    tie: Indices
    positions: Positions
    plan: Plan
    weight: Floats
    y: Floats
    transformed: Floats
    mass: Floats

    @staticmethod
    def of(
        shape: Shape,
        transforms: Sequence[Transform],
        points: DistinctPoints,
        plan: Plan,
        weight: Floats,
        y: Floats,
        centres: Floats,
        traits: Traits,
    ) -> "Donors":
        """The first len(centres) rows."""
        rows = slice(len(centres))
        tie, y = points.of_row[rows], y[rows]
        # Tied rows share one point, or a window would pick among them by their own errors.
        count = np.maximum(np.bincount(tie), 1)
        shared = np.column_stack([(np.bincount(tie, column) / count)[tie] for column in centres.T])
        positions = Positions.of(
            points.of(rows, shape.coordinates),
            shared,
            Traits(*(part[rows] for part in traits)),
            transforms,
        )
        centre, block = response_centres(centres, transforms), plan.block[rows].astype(np.intp)
        positions = positions._replace(centre=centre, block=block)
        columns = list(zip(transforms, y.T, strict=True))
        transformed = np.column_stack([t.forward(column) for t, column in columns])
        mass = np.column_stack([np.isin(column, t.atoms) for t, column in columns]).astype(float)
        if shape.pooled:
            mass = mass_numbers(shape.pooled.masses, y[:, 0])[:, None].astype(float)
            transformed = np.where(mass > 0, transforms[0].placed(y), transformed)
        return Donors(
            np.arange(len(y)),
            tie,
            positions,
            plan.select(rows),
            weight[rows],
            y,
            transformed,
            mass,
        )

    def select(self, rows: Indices | slice) -> "Donors":
        responses = self.y[rows], self.transformed[rows], self.mass[rows]
        positions = self.positions.select(rows)
        return Donors(
            self.row[rows],
            self.tie[rows],
            positions,
            self.plan.select(rows),
            self.weight[rows],
            *responses,
        )

    def lenders(self, shape: Shape) -> "Donors":
        """Those with weight, whose errors are not left to the fitted tails, and not too many ties.

        A window cannot hold all rows of a crowded point, so evenly spaced quantiles stand in.
        """
        tie, weight, most = self.tie, self.weight.copy(), shape.most_ties
        if (pooled := shape.pooled) and pooled.follows_centre:
            where = self.positions
            errors = standardised(self.transformed, where.centre, where.log_scale, follows=True)
            unusual = ((errors < pooled.usual[0]) | (errors > pooled.usual[1])) & (self.mass == 0)
            weight[unusual[:, 0]] = 0
        crowded = np.flatnonzero((np.bincount(tie, weight > 0) > most)[tie] & (weight > 0))
        ordered = crowded[np.lexsort([self.y[crowded, 0], tie[crowded]])]
        starts = np.flatnonzero(np.diff(tie[ordered])) + 1
        for rows in np.split(ordered, starts) if len(ordered) else ():
            cumulative = np.cumsum(weight[rows])
            step = cumulative[-1] / most
            picked = np.searchsorted(cumulative, (np.arange(most) + 0.5) * step)
            weight[rows] = step * np.bincount(picked, minlength=len(rows))
        # A row that stands in for others is still only one observation of them.
        leaving = self.plan.leaving * np.minimum(self.weight / np.maximum(weight, 1e-300), 1)
        thinned = replace(self, weight=weight, plan=replace(self.plan, leaving=leaving))
        return thinned.select(np.flatnonzero(weight > 0))

    def native(self, shape: Shape, transforms: Sequence[Transform], threads: int) -> core.Donors:
        return core.Donors(
            positions=self.positions.native(),
            weight=self.weight,
            leaving=self.plan.leaving,
            buffer=self.plan.buffer,
            y=self.y,
            transformed=self.transformed,
            mass=self.mass,
            transforms=[transform.native for transform in transforms],
            metric=shape.scales,
            threads=threads,
        )
