"""Trains the candidate centres, and blends those that earn their place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ..._additive.model import AdditiveFit
from ..._base.checks import Floats
from ..model.centres import Blend, Centre, Estimate, HeldOut, TrendCentre
from . import local
from .context import Context
from .sample import Sample
from .trend import Space, Trend, log_errors

_BLENDING_ROWS = 5000
# A query is far if its squared distance to the rows is this many times any held-out row's.
_FAR = 6.0


@dataclass(frozen=True)
class Centring:
    """The blend, and what follows from it at the training rows.

    Attributes:
        held_out: Each row's centre without that row.
        scale: The additive model of those centres' errors.
        optimism: Roughly the share by which training has flattered those errors.
    """

    blend: Blend
    held_out: Floats
    scale: AdditiveFit
    optimism: float


def fit_centre(sample: Sample, trend: Trend, space: Space, context: Context) -> Centring:
    n, weight = sample.size, sample.weight[sample.training]
    everyone = HeldOut.of(trend.fit, weight, sample.leaving)
    asked = everyone.first(_BLENDING_ROWS)
    centres, estimates = zip(*_candidates(sample, trend, space, asked, context), strict=True)
    errors = np.array([trend.targets[asked.rows] - found.values for found in estimates])
    optimisms = np.array([centre.freedom / (n + 2 * centre.freedom) for centre in centres])
    shares = _best_shares(errors, weight[asked.rows], optimisms)

    kept = _worth_keeping(centres, shares, n)
    shares = shares[kept] / shares[kept].sum()
    searches = sum(centres[k].searches for k in kept)
    scales = [
        1 / (searches * (_FAR * np.max(estimates[k].distance) + 1e-30))
        if centres[k].searches
        else 0
        for k in kept
    ]
    blend = Blend(
        tuple(centres[k] for k in kept), tuple(shares.tolist()), tuple(map(float, scales))
    )
    if n > _BLENDING_ROWS:
        held_out = blend.held_out(space.known, everyone, context.threads).values
    else:
        held_out = blend.combine([estimates[k] for k in kept]).values
    errors = log_errors(sample, trend, held_out, context)
    scale = trend.additive.fit(errors, weight, space.scale.variances, updates=2)
    return Centring(blend, held_out, scale, float((shares * optimisms[kept]).sum()))


def _candidates(
    sample: Sample, trend: Trend, space: Space, asked: HeldOut, context: Context
) -> list[tuple[Centre, Estimate]]:
    """Each trained centre, with its held-out estimates."""
    recipe = context.recipe

    def tried(centre: Centre) -> tuple[Centre, Estimate]:
        return centre, centre.held_out(space.known, asked, context.threads)

    def error(candidate: tuple[Centre, Estimate]) -> float:
        return float(np.abs(trend.targets[asked.rows] - candidate[1].values).mean())

    additive = tried(TrendCentre())
    if not (sample.can_hold_out and trend.additive.profiles):
        return [additive]
    line = local.first_line(space.coordinates, sample.size, recipe)
    line = local.train(line, sample, space, local.STEPS, context)
    linear = tried(line)
    # Where a local line adds nothing to the trend, the costlier fits need little training.
    steps = local.STEPS if error(linear) < 0.98 * error(additive) else local.STEPS // 3
    starts = [local.quadratic_from(line, space.coordinates.count)] * recipe.quadratic
    starts += [local.kriging_from(line, error(additive) ** 2)] * recipe.kriging
    others = [tried(local.train(start, sample, space, steps, context)) for start in starts]
    return [additive] * recipe.trend + [linear] * recipe.linear + others


def _worth_keeping(centres: Sequence[Centre], shares: Floats, rows: int) -> list[int]:
    """A search per query needs a fair share. The best one stays, to tell which queries are far."""
    searching = [k for k, centre in enumerate(centres) if centre.searches]
    best = max(searching, key=shares.__getitem__, default=None)
    least = 0.08 if rows < 50_000 else 0.15
    return [
        k for k, share in enumerate(shares) if k not in searching or k == best or share >= least
    ]


def _best_shares(errors: Floats, importance: Floats, optimisms: Floats) -> Floats:
    """Shares with sum 1 that minimise the absolute error, from errors of (fits, rows, outputs)."""
    count, rows = errors.shape[:2]
    shares, identity = np.full(count, 1 / count), np.eye(count)
    for _ in range(4):
        square = (np.einsum("m,mic->ic", shares, errors) ** 2).sum(axis=1)
        weight = importance / np.sqrt(square + 0.1 * np.sqrt(square).mean() ** 2 + 1e-30)
        gram = np.einsum("aic,bic->ab", errors * weight[:, None], errors) + 1e-20 * identity
        gram = gram / gram.diagonal().min() + 0.8 * (optimisms + optimisms[:, None])
        gram += max(0, -1.01 * np.linalg.eigvalsh(gram)[0]) * identity
        gram += np.diag(5 / rows + 1e-9 * gram.diagonal())
        # On the simplex, the least of s'Gs is the direction that best solves Gs = 1 with s >= 0.
        factor = np.linalg.cholesky(gram)
        shares = nnls(factor.T, np.linalg.solve(factor, np.ones(count)))[0]
        shares /= shares.sum()
    return shares
