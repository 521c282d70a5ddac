"""Held-out queries for the shape, each with donors whose centres have not seen it."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Floats, Indices
from ..model.shape import Donors, Shape
from ..model.transform import Transform
from .additive import CrossFit
from .centre import Centring
from .context import Context
from .sample import HELD_OUT_ROWS, Sample
from .trend import Space, Trend, log_errors


@dataclass(frozen=True)
class Law:
    """The shape as trained so far, and the transforms that it works through.

    Attributes:
        least_shift: Per response, a limit on the shape's shift.
        correlation: As in `Plan`.
    """

    shape: Shape
    transforms: tuple[Transform, ...]
    least_shift: tuple[float, ...]
    trainable: bool
    correlation: float = 0.0


@dataclass(frozen=True)
class Fold:
    donors: Donors
    queries: Donors


def cross_fit(
    sample: Sample, trend: Trend, space: Space, centre: Centring, law: Law, context: Context
) -> list[Fold]:
    n, plan, rows, additive = sample.size, sample.plan, sample.rows, trend.additive

    def donors(centres: Floats, log_scale: Floats) -> Donors:
        points, weight = space.known.points, rows.weight
        return Donors.of(
            law.shape, law.transforms, points, plan, weight, rows.y, centres, log_scale
        )

    if plan.has_blocks:
        # No one row has much pull on a centre from another block, so the search can hold it out.
        queries = donors(centre.held_out, centre.scale.held_out).select(slice(2 * HELD_OUT_ROWS))
        lenders = donors(centre.held_out, centre.scale.fit.fitted)
        return [Fold(lenders.thinned(law.shape.most_ties), queries)]

    def fold(queries: Indices) -> Fold:
        """Refit without these rows. A neighbour's centre would otherwise reveal their responses."""
        gone, leaving = np.zeros(len(rows.weight)), plan.leaving.copy()
        gone[queries], leaving[queries] = (rows.weight * leaving)[queries], 0
        left = additive.without(trend.fitter.rows, gone[:n])
        refit = additive.fit(trend.targets, left, trend.fit.variances)
        known = replace(space.known, weight=rows.weight - gone)
        without = CrossFit(refit, (refit,), trend.cross_fit.version, refit.fitted)
        held_out = without.for_centres(known, replace(plan, leaving=leaving))
        centres = centre.blend.held_out(known, held_out, np.arange(n), context.threads).values
        errors = log_errors(sample, trend, centres, context)
        if (stayed := left.weight * (leaving[:n] == 0)).any():
            left = additive.without(left, stayed)
        scale = additive.fit(errors, left, centre.scale.fit.variances, leverage=False)
        everyone = donors(centres, scale.fitted)
        lenders = replace(everyone, weight=known.weight[:n]).thinned(law.shape.most_ties)
        asked = everyone.select(queries)
        return Fold(lenders, replace(asked, positions=asked.positions._replace(block=None)))

    size = min(n // 5, HELD_OUT_ROWS)
    firsts = range(0, min(5 * size, HELD_OUT_ROWS - size // 2), size)
    return [fold(first + np.arange(size)) for first in firsts]
