"""Sets the law's smoothness and width on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..._base.checks import Floats
from ..._base.native import core
from ..model.shape import Donors, Shape
from .context import Context
from .folds import Fold, Law
from .sample import HELD_OUT_ROWS, Sample

# For a standard normal Z: the mean of min(|Z|, cap), and its elasticity to Z's scale.
_CAP, _CAPPED_MEAN, _ELASTICITY = 1.25, 0.6967, 0.621


def held_out_laws(law: Law, donors: core.Donors, queries: Donors, cache_bytes: int) -> core.Laws:
    source = donors.laws(law.shape.native(law.correlation), queries.positions.native())
    axes = [transform.axis.native() for transform in law.transforms]
    return core.Laws(source, axes, core.Kernel.epanechnikov, cache_bytes)


def calibrate(
    law: Law, sample: Sample, folds: Sequence[Fold], guess: float, context: Context
) -> Law:
    """Choose the smoothness by likelihood, then the stretch that makes intervals cover.

    `guess` is a prior for the share by which tuning has flattered the errors.
    """
    if not context.recipe.calibration:
        return law
    donors = [fold.donors.native(law.shape, law.transforms, context.threads) for fold in folds]

    def held_out(tried: Law, most: int, cache_bytes: int) -> list[tuple[core.Laws, Donors]]:
        asked = [fold.queries.select(slice(most // len(folds))) for fold in folds]
        pairs = zip(donors, asked, strict=True)
        return [(held_out_laws(tried, lenders, rows, cache_bytes), rows) for lenders, rows in pairs]

    def smoothed(factor: float) -> Law:
        return replace(law, shape=replace(law.shape, smoothness=law.shape.smoothness * factor))

    def likelihood(tried: Law) -> float:
        total = weight = 0.0
        for laws, rows in held_out(tried, 400, 0):
            quantity = core.JointQuantity.log_likelihood
            found = laws.read_joint(np.arange(len(rows.y)), quantity, rows.y, context.threads)[:, 0]
            total += (np.where(np.isfinite(found), found, 0.0) * rows.weight).sum()
            weight += rows.weight.sum()
        # Kernels add independent noise, so a vector's dependence is worth a little likelihood.
        penalty = 0.06 * (len(law.transforms) > 1) * math.log(tried.shape.smoothness)
        return round(total / weight - penalty, 6)

    start, best = law, likelihood(law)
    for factor in (0.6, 1.5):
        for _ in range(3):
            if (found := likelihood(tried := smoothed(factor))) < best + 0.003:
                break
            law, best = tried, found
        if law is not start:
            break

    batches = held_out(law, HELD_OUT_ROWS, 2**28)
    found_out = np.concatenate([deviations(laws, rows.y, context) for laws, rows in batches])
    row = np.concatenate([rows.row for _, rows in batches])
    weight, reserved = sample.weight[row], sample.reserved[row]
    excess, error = log_excess(found_out[~reserved], weight[~reserved])
    flattery = np.full(len(excess), guess)
    if reserved.any():
        unseen, unseen_error = log_excess(found_out[reserved], weight[reserved])
        flattery += (unseen - excess - guess) / (1 + (unseen_error / (guess + 0.02)) ** 2)
    excess = excess.clip(-0.3, 0.3) / (1 + (error / 0.13) ** 2)
    lines = [not transform.period for transform in law.transforms]
    return replace(law, shape=stretched(law.shape, np.where(lines, excess + flattery, guess)))


def stretched(shape: Shape, excess: Floats) -> Shape:
    # Responses that are not shifted may have several modes, which a stretch would displace.
    return replace(shape, stretch=shape.stretch + excess * shape.shift)


def deviations(laws: core.Laws, y: Floats, context: Context) -> Floats:
    """How far out in its law each response lies, in normal deviations."""
    chosen, found = np.arange(len(y)), np.empty(y.shape)
    for j, column in enumerate(y.T):
        cdf, pmf = (
            laws.read(chosen, j, quantity, column[:, None], context.threads)[:, 0]
            for quantity in (core.Quantity.cdf, core.Quantity.pmf)
        )
        found[:, j] = np.abs(ndtri((cdf - pmf * context.rng.random(len(cdf))).clip(1e-9, 1 - 1e-9)))
    return found


def log_excess(found: Floats, weight: Floats) -> tuple[Floats, float]:
    """Per response, the log of the factor by which deviations are too large, and its error."""
    excess = np.zeros(found.shape[1])
    for _ in range(3):
        mean = np.average(np.minimum(found * np.exp(-excess), _CAP), axis=0, weights=weight)
        excess += np.log(mean / _CAPPED_MEAN + 1e-9).clip(-0.5) / _ELASTICITY
    return excess.round(9), math.sqrt((weight**2).sum()) / weight.sum()
