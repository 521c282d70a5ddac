"""Makes the means add up to the responses, on rows that their centres have not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base.checks import Floats
from ..._base.native import core
from ..model.shape import Donors
from .context import Context
from .folds import Fold, Law
from .held_out import HeldOutLaws, only_rest

# In normal scores at the median, whose level it moves by four points.
_MOST_SHIFT = 0.1
_SLIGHT = 0.015
_ROWS, _LOCAL_ROWS, _SLOPE_ROWS = 50_000, (200, 1000), 200


def balance(law: Law, everyone: Donors, folds: Sequence[Fold], context: Context) -> Law:
    """Shifts the responses in no mass. The masses balance already, as their odds do."""
    if (pooled := law.shape.pooled) is None or not context.recipe.balance:
        return law
    # Rounding to whole numbers leaves a mean as it is, and makes it slow to find.
    axis = law.transform.axis
    half = 0.5 * axis.whole
    unrounded = replace(
        axis,
        low=axis.low - half,
        high=axis.high + half,
        inner_low=axis.inner_low - half,
        inner_high=axis.inner_high + half,
        whole=False,
    )
    held_out = HeldOutLaws(law, [only_rest(fold) for fold in folds], context, unrounded)
    rest = only_rest(Fold(folds[0].donors, everyone.select(slice(_ROWS)))).queries
    if not len(rest.y) or not held_out.folds:
        return law

    def means(found: core.Laws, count: int) -> Floats:
        return found.read(
            np.arange(count), 0, core.Quantity.mean, np.zeros((1, 1)), context.threads
        )[:, 0]

    def pooled_means(rows: Donors, shift: float) -> Floats:
        tried = law.with_pooled(local_share=0.0, shift=shift).without_local_masses()
        return means(
            held_out.of(replace(tried, shape=replace(tried.shape, twin_rows=np.inf)), 0, rows, 0),
            len(rows.y),
        )

    unshifted = pooled_means(rest, 0.0)
    gap = np.average(rest.y[:, 0] - unshifted, weights=rest.weight)
    # A gap far too small to show in a total is not worth moving the quantiles for. The total
    # counts from the least response, so that an offset changes nothing.
    slight = _SLIGHT * np.average(rest.y[:, 0] - rest.y.min(), weights=rest.weight)
    if pooled.local_share:
        # The donors' effect is found on as few rows as it needs, each compared with itself.
        for count in _LOCAL_ROWS:
            pairs = held_out.batches(law.without_local_masses(), context.scaled(count), 0)
            changes = np.concatenate(
                [means(laws, len(rows.y)) - pooled_means(rows, 0.0) for laws, rows in pairs]
            )
            shares = np.concatenate([rows.weight for _, rows in pairs])
            shares /= shares.sum()
            if np.sqrt(((shares * changes) ** 2).sum()) < slight / 3:
                break
        gap -= (shares * changes).sum()
    some = rest.select(slice(_SLOPE_ROWS))
    slope = (
        np.average(pooled_means(some, 0.05) - unshifted[:_SLOPE_ROWS], weights=some.weight) / 0.05
    )
    middle, half = len(pooled.errors) // 2, round(0.5 / core.SCORE_STEP)
    most = _MOST_SHIFT * (pooled.errors[middle + half] - pooled.errors[middle - half])
    shift = float(gap / slope) if slope > 0 else 0.0
    # A gap far too large for a shift to close is the noise of a tail that has no mean.
    shift = float(np.clip(shift, -most, most)) * min(2 * most / (abs(shift) + 1e-300), 1)
    shift *= float(1 / (1 + (slight / (abs(gap) + 1e-300)).clip(max=1e9) ** 2))
    # Donors that keep their own responses balance already, and a shift would displace their modes.
    shift *= 1 - pooled.local_share * (1 - float(law.shape.shift[0]))
    return law.with_pooled(shift=round(shift, 7))
