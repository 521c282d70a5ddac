"""Sets the law's smoothness and width on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..._base.checks import Floats
from ..._base.native import core
from ..model.shape import Donors
from .context import Context
from .folds import Fold, Law

# For a standard normal Z: the mean of min(|Z|, cap), and its elasticity to Z's scale.
_CAP, _CAPPED_MEAN, _ELASTICITY = 1.25, 0.6967, 0.621


def calibrate(law: Law, folds: Sequence[Fold], optimism: float, context: Context) -> Law:
    """Choose the smoothness by likelihood, then the stretch that makes intervals cover."""
    if not context.recipe.calibration:
        return law
    shape, transforms, threads = law.shape, law.transforms, context.threads
    axes = [transform.axis.native() for transform in transforms]
    donors = [fold.donors.native(shape, transforms, threads) for fold in folds]

    def held_out(smoothness: float, most: int, cache_bytes: int) -> list[tuple[core.Laws, Donors]]:
        found, tried = [], replace(shape, smoothness=smoothness).native
        for lenders, fold in zip(donors, folds, strict=True):
            rows = fold.queries.select(slice(most // len(folds)))
            none = np.zeros(len(rows.y))
            source = lenders.laws(tried, rows.positions.native(), none, none, None)
            found.append((core.Laws(source, axes, core.Kernel.epanechnikov, cache_bytes), rows))
        return found

    def likelihood(smoothness: float) -> float:
        total = weight = 0.0
        for laws, rows in held_out(smoothness, 400, 0):
            quantity = core.JointQuantity.log_likelihood
            found = laws.read_joint(np.arange(len(rows.y)), quantity, rows.y, threads)[:, 0]
            total += (np.where(np.isfinite(found), found, 0.0) * rows.weight).sum()
            weight += rows.weight.sum()
        # Kernels add independent noise, so a vector's dependence is worth a little likelihood.
        return round(total / weight - 0.06 * (len(transforms) > 1) * np.log(smoothness), 6)

    smoothness, best = shape.smoothness, likelihood(shape.smoothness)
    for factor in (0.6, 1.5):
        for _ in range(3):
            if (found := likelihood(smoothness * factor)) < best + 0.003:
                break
            smoothness, best = smoothness * factor, found
        if smoothness != shape.smoothness:
            break

    batches = held_out(smoothness, 4000, 2**28)
    weight = np.concatenate([rows.weight for _, rows in batches])
    excess = np.zeros(len(transforms))
    for j, transform in enumerate(transforms):
        if not transform.period:
            deviations = np.concatenate([_deviations(*pair, j, context) for pair in batches])
            ratio = np.average(deviations, weights=weight) / _CAPPED_MEAN
            excess[j] = np.clip(np.log(ratio + 1e-9) / _ELASTICITY, -0.3, 0.3)
    excess *= len(weight) / (len(weight) + 60)
    # Responses that are not shifted may have several modes, which a stretch would displace.
    stretch = shape.stretch + (excess + optimism) * shape.shift
    return replace(law, shape=replace(shape, smoothness=smoothness, stretch=stretch))


def _deviations(laws: core.Laws, rows: Donors, j: int, context: Context) -> Floats:
    """How far out in its law each response lies, in capped normal deviations."""
    chosen, y = np.arange(len(rows.y)), rows.y[:, j : j + 1]
    cdf, pmf = (
        laws.read(chosen, j, quantity, y, context.threads)[:, 0]
        for quantity in (core.Quantity.cdf, core.Quantity.pmf)
    )
    uniform = cdf - pmf * context.rng.random(len(cdf))
    return np.minimum(np.abs(ndtri(uniform.clip(1e-9, 1 - 1e-9))), _CAP)
