"""Trains the candidate centres, and blends those that earn their place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ..._base.checks import Floats, Indices
from ..._input.response import gap
from ..model.centres import Blend, Centre, Estimate, LocalCentre, TrendCentre
from ..model.extrapolation import FAR
from ..model.transform import response_centres
from . import local
from .additive import CrossFit
from .context import Context
from .mixing import stands_out
from .sample import Sample
from .trend import SCALE_DOUBT, Space, Trend, scale_targets

_BLENDING_ROWS = 5000
# No query is far within this share of the rows' spread, however dense they are.
_LEAST_REACH = 0.05


@dataclass(frozen=True)
class Centring:
    """The blend, and what follows from it at the training rows.

    Attributes:
        held_out: Each row's centre without that row.
        scale: The additive model of those centres' errors.
        far_share: The distance at which a query is far, over the rows' own spread.
        optimism: Roughly the share by which training has flattered those errors.
    """

    blend: Blend
    held_out: Floats
    scale: CrossFit
    far_share: float
    optimism: float


def fit_centre(sample: Sample, trend: Trend, space: Space, context: Context) -> Centring:
    n, asked = sample.size, np.arange(min(sample.size, _BLENDING_ROWS))
    centres, estimates = zip(*_candidates(sample, trend, space, asked, context), strict=True)
    errors = np.array([trend.targets[asked] - found.values for found in estimates])
    tuned = np.array([centre.freedom for centre in centres]) / space.evidence
    # As in Akaike's criterion, tuning flatters a squared error by about e to twice this.
    shares = _best_shares(
        errors, sample.tuning_weight[asked], np.expm1(2 * np.minimum(tuned, 3)) / 2
    )
    optimisms = tuned / (1 + 2 * tuned)

    if context.recipe.trend and context.recipe.pooling:
        by_row = optimisms * space.evidence / sample.weight.sum()
        shares = _earned(shares, errors, sample.tuning_weight[asked], by_row, trend)
    kept = _worth_keeping(centres, shares, n)
    shares = shares[kept] / shares[kept].sum()
    reaches = [_reach(centres[k], estimates[k], space) for k in kept]
    searches = sum(centres[k].searches for k in kept)
    scales = tuple(1 / (searches * far) if far else 0.0 for far, _ in reaches)
    blend = Blend(tuple(centres[k] for k in kept), tuple(shares.tolist()), scales)
    held_out = blend.combine([estimates[k] for k in kept]).values
    if n > len(asked):
        rest = blend.held_out(
            space.known, space.held_out, np.arange(len(asked), n), context.threads
        )
        held_out = np.vstack([held_out, rest.values])
    errors = scale_targets(sample, trend.transform, held_out, trend.scale.fitted, context)
    scale = trend.fitter.tune(errors, trend.scale.variances, updates=2, doubt=SCALE_DOUBT)
    far_share = max(share for _, share in reaches)
    return Centring(blend, held_out, scale, far_share, float((shares * optimisms[kept]).sum()))


def centre_errors(sample: Sample, trend: Trend, centre: Centring) -> Floats:
    """How far each held-out centre is from its response, in the response's units."""
    found = trend.transform.backward(response_centres(centre.held_out, [trend.transform]))
    return np.abs(gap(found, sample.rows.y[sample.training], trend.transform.axis.period))[:, 0]


def _earned(
    shares: Floats, errors: Floats, weight: Floats, optimisms: Floats, trend: Trend
) -> Floats:
    """The trend, which is first, is smooth. Others keep a share as far as they clearly gain."""
    alone, blended = (
        np.abs(errors[0]).sum(axis=1),
        np.abs(np.einsum("m,mic->ic", shares, errors)).sum(axis=1),
    )
    gains = weight * (alone - blended * (1 + 0.5 * (shares * optimisms).sum()))
    trust = stands_out(gains.sum(), trend.sufficiency * math.sqrt((gains**2).sum()))
    return trust * shares + (1 - trust) * (np.arange(len(shares)) == 0)


def _reach(centre: Centre, held_out: Estimate, space: Space) -> tuple[float, float]:
    """The squared distance at which a query is far, and that distance over the rows' spread."""
    if not isinstance(centre, LocalCentre):
        return 0.0, 0.0
    points = centre.scaled(space.known.points.of(slice(_BLENDING_ROWS), centre.coordinates))
    spread = float(points.var(axis=0).sum()) + 1e-30
    # A few strays must not stretch it. Where rows are tied, the gaps between their points count.
    distances = np.sort(held_out.distance)
    usual = distances[max(len(distances) - 3 - len(distances) // 100, len(distances) // 2)]
    gaps = spread * len(np.unique(space.known.points.of_row[:_BLENDING_ROWS])) ** (
        -2 / points.shape[1]
    )
    far = max(FAR * float(usual), _LEAST_REACH**2 * spread, 0.0 if usual else FAR * gaps)
    return far, (far / spread) ** 0.5


def _candidates(
    sample: Sample, trend: Trend, space: Space, asked: Indices, context: Context
) -> list[tuple[Centre, Estimate]]:
    """Each trained centre, with its held-out estimates."""
    recipe = context.recipe

    def tried(centre: Centre) -> tuple[Centre, Estimate]:
        return centre, centre.held_out(space.known, space.held_out, asked, context.threads)

    def error(candidate: tuple[Centre, Estimate]) -> float:
        return float(
            np.average(
                np.abs(trend.targets[asked] - candidate[1].values).mean(axis=1),
                weights=sample.weight[asked] + 1e-300,
            )
        )

    additive = tried(TrendCentre())
    if not (sample.can_hold_out and trend.additive.profiles):
        return [additive]
    line = local.first_line(space.coordinates, sample, recipe)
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
