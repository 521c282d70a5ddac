"""Trains the candidate centres, and blends those that earn their place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats
from ..._input.response import gap
from ..model.centres import Blend, Centre, Estimate, LocalCentre, TrendCentre
from ..model.extrapolation import FAR
from ..model.transform import response_centres
from . import local
from .blending import Candidate, Judge
from .context import Context
from .sample import Sample
from .scale import Scale, fit_scale
from .trend import Space, Trend, scale_targets

_BLENDING_ROWS = 3000
# No query is far within this share of the rows' spread, however dense they are.
_LEAST_REACH = 0.05
# The costlier local fits are tried if the line takes this share (less on fewer rows), or if its
# error is within these factors of the trend's and of the least. From bench/constants.py.
_FAIR_SHARE, _FAIR_ROWS = 0.3, 5000
_AHEAD, _CLOSE = 0.8, 1.25
# The share of the error that a search must save on this many rows. On fewer it costs less, and
# steadies the blend. From bench/constants.py.
_LEAST_GAIN, _COSTLY_ROWS = 0.005, 100_000


class Searcher(NamedTuple):
    """A local centre, with its held-out estimates at the first rows."""

    centre: LocalCentre
    held_out: Estimate


@dataclass(frozen=True)
class Centring:
    """The blend, and what follows from it at the training rows.

    Attributes:
        held_out: Each row's centre without that row.
        scale: Of those centres' errors.
        far_share: The distance at which a query is far, over the rows' own spread.
        optimism: Roughly the share by which training has flattered those errors.
        pessimism: See `Judge`.
        searcher: The best local centre, whether or not it has a share.
    """

    blend: Blend
    held_out: Floats
    scale: Scale
    far_share: float
    optimism: float
    pessimism: float
    searcher: Searcher | None


def fit_centre(
    sample: Sample, trend: Trend, space: Space, network: Centre | None, context: Context
) -> Centring:
    n, asked = sample.size, slice(min(sample.size, _BLENDING_ROWS))
    weight, spread = sample.tuning_weight[asked] + 1e-300, np.exp(trend.scale.fitted[asked])
    judge = Judge(trend.targets[asked], weight, spread, sample.plan.block[asked], space.evidence)
    tried = _candidates(sample, trend, space, network, judge, context)
    candidates, shares = _earning(tried, judge, sample, trend, context)
    optimism = judge.optimism(candidates, shares)
    pessimism = judge.pessimism(candidates, shares, judge.blended(candidates, shares))

    ranked = sorted(tried, key=lambda candidate: judge.error(candidate.errors))
    searchers = (Searcher(c, found) for c, found, _ in ranked if isinstance(c, LocalCentre))
    searcher = next(searchers, None)
    blend, far_share = _blend(candidates, shares, searcher, space)
    held_out = blend.contributing().combine([candidate.held_out for candidate in candidates])
    if n > len(held_out.values):
        rows = np.arange(len(held_out.values), n)
        rest = blend.contributing().held_out(space.known, space.held_out, rows, context.threads)
        held_out = Estimate._make(map(np.concatenate, zip(held_out, rest, strict=True)))
    blend, scale = _with_scale(blend, held_out, sample, trend, context)
    return Centring(blend, held_out.values, scale, far_share, optimism, pessimism, searcher)


def _blend(
    candidates: Sequence[Candidate], shares: Floats, searcher: Searcher | None, space: Space
) -> tuple[Blend, float]:
    """One that can tell how far a query is, and its `far_share`."""
    parts = [(candidate.centre, candidate.held_out) for candidate in candidates]
    if searcher and not any(centre.searches for centre, _ in parts):
        parts.append((local.distance_only(searcher.centre), searcher.held_out))
        shares = np.append(shares, 0.0)
    reaches = [_reach(centre, held_out, space) for centre, held_out in parts]
    searches = sum(centre.searches for centre, _ in parts)
    scales = tuple(1 / (searches * far) if far else 0.0 for far, _ in reaches)
    blend = Blend(tuple(centre for centre, _ in parts), tuple(shares.tolist()), scales)
    return blend, max(share for _, share in reaches)


def _with_scale(
    blend: Blend, held_out: Estimate, sample: Sample, trend: Trend, context: Context
) -> tuple[Blend, Scale]:
    """Errors may follow the networks' own scale, and grow with the distance to the nearest row."""
    usual = np.average(np.sqrt(np.minimum(held_out.distance, 1)), weights=sample.weight) ** 2
    blend = replace(blend, usual_distance=float(usual) or 1.0)
    offers = np.column_stack(
        [held_out.log_scale, blend.remoteness(held_out.distance) * (usual > 0)]
    )
    errors = scale_targets(sample, trend.transform, held_out.values, trend.scale.fitted, context)
    scale = fit_scale(sample, trend, errors, offers * context.recipe.scale)
    share, slope = scale.slopes
    return replace(blend, scale_share=share, remoteness_slope=slope), scale


def centre_errors(sample: Sample, trend: Trend, centre: Centring) -> Floats:
    """How far each held-out centre is from its response, in the response's units."""
    found = trend.transform.backward(response_centres(centre.held_out, [trend.transform]))
    return np.abs(gap(found, sample.rows.y[sample.training], trend.transform.axis.period))[:, 0]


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
    sample: Sample,
    trend: Trend,
    space: Space,
    network: Centre | None,
    judge: Judge,
    context: Context,
) -> list[Candidate]:
    recipe, asked = context.recipe, np.arange(len(judge.weight))

    def tried(centre: Centre) -> Candidate:
        found = centre.held_out(space.known, space.held_out, asked, context.threads)
        return Candidate(centre, found, judge.errors(found.values))

    additive = tried(TrendCentre())
    if not (sample.can_hold_out and trend.additive.profiles):
        return [additive]
    found = [additive] * recipe.trend + ([tried(network)] if network else [])
    line = local.first_line(space.coordinates, sample, recipe)
    line = local.train(line, sample, space, context)
    linear = tried(line)
    starts = []
    if _is_promising(linear, found, additive, judge):
        if recipe.quadratic:
            starts.append(local.quadratic_from(line, space.coordinates.count))
        if recipe.kriging:
            starts.append(local.kriging_from(line, judge.error(additive.errors) ** 2))
    others = [tried(local.train(start, sample, space, context)) for start in starts]
    return found + [linear] * (recipe.linear or not others) + others


def _is_promising(
    line: Candidate, rivals: Sequence[Candidate], additive: Candidate, judge: Judge
) -> bool:
    """A line that is far ahead of the trend and close to the networks may pass them if it bends."""
    error, trend_error, *others = (judge.error(c.errors) for c in (line, additive, *rivals))
    if error < min(_AHEAD * trend_error, _CLOSE * min(others, default=trend_error)):
        return True
    fair = _FAIR_SHARE * min(judge.evidence / _FAIR_ROWS, 1) ** 0.3
    return bool(judge.shares([*rivals, line])[-1] > fair)


def _earning(
    tried: Sequence[Candidate], judge: Judge, sample: Sample, trend: Trend, context: Context
) -> tuple[list[Candidate], Floats]:
    """The candidates that have a share, and their shares. A search per query must pay its way."""
    least = _LEAST_GAIN * min(sample.size / _COSTLY_ROWS, 1) ** 0.5
    kept, shares = list(tried), judge.shares(tried)
    error = judge.promise(kept, shares)
    while len(kept) > 1 and any(searches := [c.centre.searches for c in kept]):
        weakest = int(np.argmin(np.where(searches, shares, np.inf)))
        rest = kept[:weakest] + kept[weakest + 1 :]
        their_shares = judge.shares(rest)
        if (their_error := judge.promise(rest, their_shares)) > (1 + least) * error:
            break
        kept, shares, error = rest, their_shares, their_error
    if context.recipe.trend and context.recipe.pooling:
        # The trend, which is first, is smooth. Others keep a share as far as they clearly gain.
        trust = judge.trust(kept, shares, trend.sufficiency, sample.weight.sum())
        shares = trust * shares + (1 - trust) * (np.arange(len(shares)) == 0)
    return [kept[k] for k in np.flatnonzero(shares)], shares[shares > 0]
