"""Held-out queries for the shape, each with donors whose centres have not seen it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..model.shape import Donors, Shape, Traits
from ..model.transform import Transform
from .additive import CrossFit
from .centre import Centring
from .context import Context
from .odds import Odds
from .pooling import Pooling
from .sample import HELD_OUT_ROWS, Sample
from .trend import Space, Trend, scale_targets

# Each fold solves every row again, so there are only as many as give about this many queries.
# From bench/constants.py.
_FOLD_QUERIES = 1000


@dataclass(frozen=True)
class Law:
    """The shape as trained so far, and the transform that it works through.

    Attributes:
        least_shift: A limit on the shape's shift.
        correlation: As in `Plan`.
    """

    shape: Shape
    transform: Transform
    least_shift: float
    trainable: bool
    correlation: float = 0.0

    def native_donors(self, donors: Donors, threads: int) -> core.Donors:
        return donors.native(self.shape, [self.transform], threads)

    def with_pooled(self, **changes: Any) -> "Law":
        pooled = self.shape.pooled and replace(self.shape.pooled, **changes)
        return replace(self, shape=replace(self.shape, pooled=pooled))

    def without_local_masses(self) -> "Law":
        masses = self.shape.pooled.masses if self.shape.pooled else ()
        return self.with_pooled(masses=tuple(replace(mass, local_share=0.0) for mass in masses))


@dataclass(frozen=True)
class Fold:
    donors: Donors
    queries: Donors


@dataclass(frozen=True)
class Stages:
    """All that is fitted before the shape."""

    trend: Trend
    odds: Odds
    space: Space
    centre: Centring
    pooling: Pooling

    def rows(
        self, sample: Sample, law: Law, centres: Floats, log_scale: Floats, logits: Floats
    ) -> Donors:
        traits = Traits(log_scale, self.pooling.skew.fitted, logits)
        points, weight, y = self.space.known.points, sample.rows.weight, sample.rows.y
        return Donors.of(
            law.shape, [law.transform], points, sample.plan, weight, y, centres, traits
        )

    def held_out_rows(self, sample: Sample, law: Law) -> Donors:
        centre = self.centre
        return self.rows(sample, law, centre.held_out, centre.scale.held_out, self.odds.held_out)


def cross_fit(sample: Sample, stages: Stages, law: Law, context: Context) -> list[Fold]:
    n, plan, trend, centre = sample.size, sample.plan, stages.trend, stages.centre
    if plan.has_blocks:
        # No one row has much pull on a centre from another block, so the search can hold it out.
        donors = stages.rows(sample, law, centre.held_out, centre.scale.fitted, stages.odds.fitted)
        queries = stages.held_out_rows(sample, law).select(slice(2 * HELD_OUT_ROWS))
        return [Fold(donors.lenders(law.shape), queries)]

    centred = sample.centred()

    def fold(queries: Indices) -> Fold:
        """Refit without these rows. A neighbour's centre would otherwise reveal their responses."""
        gone, leaving = np.zeros(len(plan.leaving)), plan.leaving.copy()
        gone[queries], leaving[queries] = leaving[queries], 0
        additive, known = trend.additive, stages.space.known
        left = additive.without(trend.rows, trend.rows.weight * gone[:n])
        refit = additive.fit(trend.targets, left, trend.fit.variances)
        known = replace(known, weight=known.weight * (1 - gone))
        without = CrossFit(refit, (refit,), trend.cross_fit.version, refit.fitted)
        held_out = without.for_centres(known, replace(plan, leaving=leaving))
        held_out = replace(held_out, network=stages.space.held_out.network)
        found = centre.blend.contributing().held_out(known, held_out, np.arange(n), context.threads)
        centres = found.values
        errors = scale_targets(centred, trend.transform, centres, trend.scale.fitted, context)
        left = additive.without(trend.fitter.rows, centred.weight * (gone[:n] > 0))
        added, variances = found.log_scale[:, None], centre.scale.additive.fit.variances
        scale = additive.fit(errors - added, left, variances, leverage=False).fitted + added
        logits = np.where(gone[:n, None] > 0, stages.odds.held_out, stages.odds.fitted)
        everyone = stages.rows(sample, law, centres, scale, logits)
        donors = replace(everyone, weight=sample.weight * (1 - gone[:n])).lenders(law.shape)
        asked = everyone.select(queries)
        return Fold(donors, replace(asked, positions=asked.positions._replace(block=None)))

    size = min(n // 5, HELD_OUT_ROWS)
    count = min(max(round(_FOLD_QUERIES / size), 1), 5)
    return [fold(k * size + np.arange(size)) for k in range(count)]
