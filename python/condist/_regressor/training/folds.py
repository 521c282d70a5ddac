"""Held-out queries for the shape, each with donors whose centres have not seen it."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Indices
from ..model.centres import HeldOut
from ..model.shape import Donors, Shape
from ..model.transform import Transform
from .centre import Centring
from .context import Context
from .sample import Sample
from .trend import Space, Trend, log_errors

_HELD_OUT_ROWS = 3500


@dataclass(frozen=True)
class Law:
    """The shape as trained so far, and the transforms that it works through.

    Attributes:
        least_shift: Per response, a limit on the shape's shift.
    """

    shape: Shape
    transforms: tuple[Transform, ...]
    least_shift: tuple[float, ...]
    trainable: bool


@dataclass(frozen=True)
class Fold:
    donors: Donors
    queries: Donors


def cross_fit(
    sample: Sample, trend: Trend, space: Space, centre: Centring, law: Law, context: Context
) -> list[Fold]:
    def fold(queries: Indices) -> Fold:
        """Refit without these rows. A neighbour's centre would otherwise reveal their responses."""
        all_weight, leaving = sample.weight.copy(), sample.leaving
        all_weight[queries] -= leaving[queries]
        leaving[queries] = 0
        weight = all_weight[sample.training]
        refit = trend.additive.fit(trend.targets, weight, trend.fit.variances)
        known = replace(space.known, weight=all_weight).with_trend(refit)
        asked = HeldOut.of(refit, weight, leaving)
        centres = centre.blend.held_out(known, asked, context.threads).values
        errors = log_errors(sample, trend, centres, context)
        scale = trend.additive.fit(errors, weight * np.sign(leaving), centre.scale.variances)
        rows = Donors.of(
            law.shape, law.transforms, known.points, sample.weight, sample.y, centres, scale.fitted
        )
        return Fold(replace(rows, weight=weight).thinned(law.shape.most_ties), rows.select(queries))

    return [fold(queries) for queries in sample.plan.folds(_HELD_OUT_ROWS)]
