"""The additive stages: the response's transform, its trend and scale, and the space they span."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._additive.model import Additive, AdditiveFit, Weighted
from ..._additive.profiles import profiles
from ..._additive.screening import knots_per_column, ranked
from ..._base.checks import Flags, Floats
from ..._base.native import core
from ..._input.response import gap
from ..model.centres import Blend, HeldOut, Known
from ..model.features import FeatureMap, Features
from ..model.points import DistinctPoints
from ..model.transform import Transform, response_centres
from .additive import CrossFit, CrossFitter
from .context import Context
from .coordinates import Coordinates, choose_coordinates
from .interactions import pair_strengths
from .odds import Odds
from .sample import Sample
from .transforms import best_transform, candidates

#: A false effect on the scale spoils coverage, and a missed one costs little.
SCALE_DOUBT = 2.0
# Where log scales deviate by less, weighing the rows by them gains the trend under a tenth.
_UNEVEN_SCALE = 0.2
# See `Trend.sufficiency`. From bench/constants.py.
_DOUBT_DECAY = 1.0


@dataclass(frozen=True)
class Trend:
    """The additive model of `targets`, which are those of the training rows.

    Attributes:
        fitter: For fits that weigh the rows as the sample does.
        rows: The trend's own weights, which favour rows with little noise.
        scale: The additive model of its log errors.
    """

    fitter: CrossFitter
    rows: Weighted
    scale: AdditiveFit
    transform: Transform
    targets: Floats
    cross_fit: CrossFit

    @property
    def additive(self) -> Additive:
        return self.fitter.additive

    @property
    def fit(self) -> AdditiveFit:
        return self.cross_fit.fit

    @property
    def sufficiency(self) -> float:
        """How many times the usual evidence a local fit needs to beat it.

        The fewer the columns, the less an additive model can miss.
        """
        columns = len(self.additive.profiles)
        return 2.2 / columns**_DOUBT_DECAY if columns else 0.0

    def feature_map(self, coordinates: Coordinates, *others: Sequence[AdditiveFit]) -> FeatureMap:
        """`others` are the fits behind each of the `Features` after the trend, or the first few."""
        d, c = 2 * coordinates.count, self.targets.shape[1]
        curves = [*coordinates.curves, *self.additive.curves(self.fit, d, large_only=True)]
        offsets, widths = np.zeros(d + c), [d, c]
        for fits in ([self.fit], *others):
            widths.append(sum(len(fit.intercept) for fit in fits))
            for fit in fits:
                curves += self.additive.curves(fit, len(offsets))
                offsets = np.append(offsets, fit.intercept)
        widths += [0] * (len(Features._fields) - len(widths))
        return FeatureMap(tuple(curves), offsets, tuple(widths), self.additive.columns)


@dataclass(frozen=True)
class Space:
    """The coordinates of neighbours, and all the rows.

    `evidence` is how many independent rows the training rows are worth, given their blocks' errors.
    """

    coordinates: Coordinates
    known: Known
    held_out: HeldOut
    evidence: float


def fit_trend(sample: Sample, context: Context) -> Trend:
    """Choose the response's transform by the additive model's error in the response's units."""
    table, rows, weight = sample.table, sample.rows, sample.tuning_weight
    y, tuning = rows.y[sample.training], np.flatnonzero(~sample.reserved)[:5000]
    knots = knots_per_column(rows.x[tuning], y[tuning], table.layout.is_category, sample.size)
    described = profiles(rows.x, table.layout, knots * ~_names_blocks(sample))
    fitter = CrossFitter(Additive(described, rows.x[sample.training], context.threads), sample)

    kept = sample.response.centred(table.y[:, 0])
    options = candidates(table.y[kept, 0], table.weight[kept], sample.response)
    options = options if context.recipe.response_warp else options[:1]
    tried = np.column_stack([option.targets(y[:, 0]) for option in options])
    trial = fitter.tune(tried, None, updates=3)
    # Where blocks share their errors, a row's own noise says little: of how much it tells, or
    # of which transform is best.
    is_own = _evidence(sample, tried - trial.held_out) > sample.weight.sum() / 3
    best = best_transform(options, trial.held_out, y[:, 0], weight, fitter if is_own else None)
    transform, wanted = options[best], options[best].targets(y[:, 0])
    cross_fit = fitter.tune(wanted, trial.fit.variances, 3, (tried - trial.held_out)[:, best])
    errors = scale_targets(sample, transform, cross_fit.held_out, None, context)
    scale, precise = fitter.tune(errors, None, updates=2, doubt=SCALE_DOUBT).fit, fitter

    # Halfway between weights for absolute errors and for squared ones.
    logs = scale.fitted[:, 0] - np.average(scale.fitted[:, 0], weights=sample.weight)
    if is_own and np.average(logs**2, weights=sample.weight) > _UNEVEN_SCALE**2:
        weight = sample.weight * np.exp(-1.5 * logs.clip(-1.5, 1.5))
        weighted = fitter.additive.weighted(weight * (sample.weight.sum() / weight.sum()))
        precise = CrossFitter(fitter.additive, sample, weighted)
        errors = (wanted - cross_fit.held_out)[:, 0]
        cross_fit = precise.tune(wanted, cross_fit.fit.variances, 2, errors)
        errors = scale_targets(sample, transform, cross_fit.held_out, scale.fitted, context)
        scale = fitter.tune(errors, scale.variances, updates=1, doubt=SCALE_DOUBT).fit
    return Trend(fitter, precise.rows, scale, transform, wanted, cross_fit)


def _names_blocks(sample: Sample) -> Flags:
    """The categories whose levels mostly lie in one block, and so say nothing of a new block."""
    found = sample.table.layout.is_category & sample.plan.has_blocks
    for j in np.flatnonzero(found):
        level = sample.rows.x[:, j].astype(np.intp)
        pairs = core.group_rows(np.column_stack([level, sample.plan.block]))[1]
        found[j] = (np.bincount(level[pairs]) == 1)[level].mean() > 0.5
    return found


def scale_targets(
    sample: Sample,
    transform: Transform,
    centres: Floats,
    earlier: Floats | None,
    context: Context,
) -> Floats:
    """What the log scale is fitted to: a step from an `earlier` one towards the absolute errors.

    The logarithm of an error plus its scale loses little to maximum likelihood under normal
    errors, and no outlier can pull it far.
    """
    y, weight = sample.rows.y[sample.training], sample.weight[:, None]
    miss = np.abs(
        gap(transform.forward(y), response_centres(centres, [transform]), transform.period)
    )
    start = np.zeros_like(miss) if earlier is None else earlier
    ratio = miss * np.exp(-start)
    typical = np.average(np.minimum(ratio, 5), weights=weight) + 1e-12
    # The first step must reach scales far below the typical one.
    floor, least_slope = (0.3 * typical, 0.8) if earlier is None else (typical, 0.35)
    step, slope = np.log(ratio + floor), np.average(ratio / (ratio + floor), weights=weight)
    step -= np.average(step, weights=weight)
    return (start + np.log(typical) + step / max(slope, least_slope)) * context.recipe.scale


def choose_space(sample: Sample, trend: Trend, odds: Odds, context: Context) -> Space:
    additive, fit, rows = trend.additive, trend.fit, sample.rows
    noise = np.average(((trend.targets - fit.fitted) ** 2).mean(axis=1), weights=sample.weight)
    strengths = additive.strengths(fit) + noise * additive.strengths(trend.scale)
    # A unit of log odds moves a law about as much as a quarter of its spread.
    strengths += sum(additive.strengths(chances) for chances in odds.fits) / 16
    x, errors = rows.x[sample.training], None
    # Where rows share their errors, every new block looks like a jump or an interaction.
    if not (sample.plan.has_blocks or trend.transform.period):
        errors = np.where(sample.weight > 0, (trend.targets - fit.fitted)[:, 0], np.nan)
    if errors is not None and context.recipe.pairs:
        paired = pair_strengths(additive.profiles, fit.effects, strengths, x, errors)
        strengths = np.maximum(strengths, paired)
    coordinates = choose_coordinates(additive.profiles, fit.effects, strengths, x, errors, context)
    features = trend.feature_map(coordinates)(rows.x, context.threads)
    points, wanted = DistinctPoints(features.coordinates), trend.transform.targets(rows.y[:, 0])
    known = Known(points, rows.weight, wanted, features.trend.copy(), features.level_part.copy())
    held_out = trend.cross_fit.for_centres(known, sample.plan)
    return Space(
        coordinates, known, held_out, _evidence(sample, trend.targets - trend.cross_fit.held_out)
    )


def _evidence(sample: Sample, errors: Floats) -> float:
    total = float(sample.weight.sum())
    if not sample.plan.has_blocks:
        return total
    scores = ranked(errors)[:, 0] * sample.weight
    shared = (np.bincount(sample.plan.block[sample.training], scores) ** 2).sum()
    return float(np.clip(total * (scores**2).sum() / (shared + 1e-300), sample.units, total))


def fit_trend_variance(sample: Sample, trend: Trend, space: Space, blend: Blend) -> AdditiveFit:
    """The log of the variance that the trend gives a centre, over one row's."""
    additive, rows, total = trend.additive, trend.rows, sample.weight.sum()
    leverage = trend.fit.leverage
    if not leverage.any():
        leverage = additive.fit(trend.targets[:, :1], rows, trend.fit.variances).leverage
    variance = np.maximum(leverage / np.maximum(sample.weight, 1e-300), 1 / total)
    # Errors shared within blocks add to it, up to about one row's variance in every other block.
    variance += np.minimum(variance * (total / space.evidence - 1), 2 / sample.units)
    # The pooled errors' own noise is there whatever the centre.
    logs = np.log(blend.trend_share * variance + 1 / space.evidence)[:, None]
    return additive.fit(logs, rows, leverage=False)
