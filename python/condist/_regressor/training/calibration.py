"""Sets the law's smoothness and width on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..._base.checks import Floats
from ..._base.native import core
from ..._input.response import quantiles
from . import sharing
from .centre import Centring
from .context import Context
from .folds import Fold, Law
from .held_out import HeldOutLaws, log_likelihoods, only_rest
from .sample import HELD_OUT_ROWS, Sample

# For a standard normal Z: the mean of min(|Z|, cap), and its elasticity to Z's scale.
_CAP, _CAPPED_MEAN, _ELASTICITY = 1.25, 0.6967, 0.621
# Beyond this, the middle of a law would pay too much for its tails.
_MOST_OUTER_EXCESS = 0.2
# However many the columns, a noisy local share spoils means. From bench/truth.py.
_LEAST_DOUBT = 0.6
# From bench/constants.py.
_SMOOTHING_ROWS = 300


def calibrate(
    law: Law,
    sample: Sample,
    folds: Sequence[Fold],
    centre: Centring,
    doubt: float,
    context: Context,
) -> Law:
    """Choose the smoothness by likelihood, then the stretch that makes intervals cover.

    Donors need `doubt` times the usual evidence to take a share from the pooled law.
    """
    held_out = HeldOutLaws(law, [only_rest(fold) for fold in folds], context)
    law = law.with_pooled(local_share=1.0 * bool(held_out.folds))
    if not (context.recipe.calibration and held_out.folds):
        return law
    law = _smoothed(law, held_out, context)
    # A thousand independent rows find a width to 3%, and a 90% interval's coverage to a point.
    most = sharing.ROWS if sample.is_ample else HELD_OUT_ROWS
    batches = held_out.batches(law, context.scaled(most), 2**28)
    found = np.concatenate([deviations(laws, rows.y, context) for laws, rows in batches])
    row = np.concatenate([rows.row for _, rows in batches])
    weight, reserved = sample.weight[row], sample.reserved[row]
    reserved &= not reserved.all()
    excess, error = log_excess(found[~reserved], weight[~reserved])
    # The share by which tuning has flattered the errors: a guess, which the reserve corrects.
    flattery = guess = centre.optimism
    if reserved.any():
        unseen, unseen_error = log_excess(found[reserved], weight[reserved])
        # With many rows per column little can have been flattered, and the reserve is mostly noise.
        room = guess + min(0.02, 20 * (1 + sample.rows.x.shape[1]) / sample.units)
        flattery += (unseen - excess - guess) / (1 + (unseen_error / room) ** 2)
        # A width from few blocks is known only roughly. This is about what Student's t adds.
        flattery += 1 / sample.units
    flattery -= centre.pessimism
    excess = min(max(excess, -0.3), 0.3) / (1 + (error / 0.13) ** 2)
    excess = max(excess, _outer_excess(found[~reserved], weight[~reserved], error))
    if law.shape.pooled and context.recipe.pooling:
        doubt = max(doubt, _LEAST_DOUBT)
        # Around a centre that is local already, there is no smoothness left to protect. The masses
        # have a smooth model of their own, whatever the centre.
        law = sharing.share_rest(law, held_out, batches, doubt * centre.blend.smooth_share, context)
        law = sharing.share_masses(law, folds, doubt, context)
    # Responses that are not shifted may have several modes, which a stretch would displace.
    stretch = (guess if law.transform.period else excess + flattery) * law.shape.shift
    shape = replace(law.shape, stretch=law.shape.stretch + stretch)
    return replace(law, shape=shape).with_pooled(stretch=flattery)


def _outer_excess(found: Floats, weight: Floats, error: float) -> float:
    """What the 90% interval clearly needs. It must not be narrowed to suit a law's middle."""
    reached = quantiles(found, weight, np.array([0.9]))[0]
    return round(min(math.log(reached / ndtri(0.95) + 1e-9) - error / 2, _MOST_OUTER_EXCESS), 9)


def _smoothed(start: Law, held_out: HeldOutLaws, context: Context) -> Law:
    def likelihood(tried: Law) -> float:
        total = weight = 0.0
        for laws, rows in held_out.batches(tried, context.scaled(_SMOOTHING_ROWS), 0):
            found = log_likelihoods(laws, rows.y, context)
            # Whether a gap between kernels catches one response must not decide.
            found = np.maximum(found, np.median(found) - 8)
            total += (np.where(np.isfinite(found), found, 0.0) * rows.weight).sum()
            weight += rows.weight.sum()
        return round(total / weight, 6)

    law, best = start, likelihood(start)
    for factor in (0.6, 1.5):
        for _ in range(6):
            tried = replace(law, shape=replace(law.shape, smoothness=law.shape.smoothness * factor))
            if (found := likelihood(tried)) < best + 0.003:
                break
            law, best = tried, found
        if law is not start:
            break
    return law


def deviations(laws: core.Laws, y: Floats, context: Context) -> Floats:
    """How far out in its law each response lies, in normal deviations."""
    cdf, pmf = (
        laws.read(np.arange(len(y)), 0, quantity, y, context.threads)[:, 0]
        for quantity in (core.Quantity.cdf, core.Quantity.pmf)
    )
    return np.abs(ndtri((cdf - pmf * context.rng.random(len(y))).clip(1e-9, 1 - 1e-9)))


def log_excess(found: Floats, weight: Floats) -> tuple[float, float]:
    """The log of the factor by which deviations are too large, and its standard error."""
    excess = 0.0
    for _ in range(3):
        mean = np.average(np.minimum(found * math.exp(-excess), _CAP), weights=weight)
        excess += max(math.log(mean / _CAPPED_MEAN + 1e-9), -0.5) / _ELASTICITY
    return round(excess, 9), math.sqrt((weight**2).sum()) / weight.sum()
