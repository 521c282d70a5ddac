"""The additive stages: each response's transform, its trend and scale, and the space they span."""

from dataclasses import dataclass

import numpy as np

from ..._additive.model import Additive, AdditiveFit
from ..._additive.profiles import profiles
from ..._additive.screening import knots_per_column, ranked
from ..._base.checks import Flags, Floats
from ..._base.native import core
from ..._input.response import gap
from ..model.centres import HeldOut, Known
from ..model.features import FeatureMap
from ..model.points import DistinctPoints
from ..model.transform import Transform, response_centres, targets
from .additive import CrossFit, CrossFitter
from .context import Context
from .coordinates import Coordinates, choose_coordinates
from .sample import Sample
from .transforms import candidates

#: A false effect on the scale spoils coverage, and a missed one costs little.
SCALE_DOUBT = 2.0


@dataclass(frozen=True)
class Trend:
    """The additive model of `targets`, which are those of the training rows."""

    fitter: CrossFitter
    transforms: tuple[Transform, ...]
    targets: Floats
    cross_fit: CrossFit

    @property
    def additive(self) -> Additive:
        return self.fitter.additive

    @property
    def fit(self) -> AdditiveFit:
        return self.cross_fit.fit

    def feature_map(self, coordinates: Coordinates, scale: AdditiveFit) -> FeatureMap:
        d, c = 2 * coordinates.count, self.targets.shape[1]
        curves = (
            *coordinates.curves,
            *self.additive.curves(self.fit, d, large_only=True),
            *self.additive.curves(self.fit, d + c),
            *self.additive.curves(scale, d + 2 * c),
        )
        offsets = np.concatenate([np.zeros(d + c), self.fit.intercept, scale.intercept])
        return FeatureMap(curves, offsets, (d, c, c, len(self.transforms)), self.additive.columns)


@dataclass(frozen=True)
class Space:
    """The coordinates of neighbours, the scale model that helped choose them, and all the rows.

    `evidence` is how many independent rows the training rows are worth, given their blocks' errors.
    """

    coordinates: Coordinates
    scale: AdditiveFit
    known: Known
    held_out: HeldOut
    evidence: float


def fit_trend(sample: Sample, context: Context) -> Trend:
    """Choose each response's transform by the additive model's error in the response's units."""
    table, rows, weight = sample.table, sample.rows, sample.tuning_weight
    y, tuning = rows.y[sample.training], np.flatnonzero(weight)[:5000]
    knots = knots_per_column(rows.x[tuning], y[tuning], table.layout.is_category, sample.size)
    described = profiles(rows.x, table.layout, knots * ~_names_blocks(sample))
    fitter = CrossFitter(Additive(described, rows.x[sample.training], context.threads), sample)

    options = [candidates(table.y[:, j], table.weight, a) for j, a in enumerate(table.axes)]
    if not context.recipe.response_warp:
        options = [found[:1] for found in options]
    tried = [option.targets(y[:, j]) for j, found in enumerate(options) for option in found]
    trial = fitter.tune(np.column_stack(tried), None, updates=3)
    guesses = iter(np.split(trial.held_out, np.cumsum([t.shape[1] for t in tried]), 1))
    transforms, chosen = [], []
    for column, found in zip(y.T, options, strict=True):
        guessed = [next(guesses)[:, 0] for _ in found]
        misses = [
            np.abs(t.backward(guess) - column) for t, guess in zip(found, guessed, strict=True)
        ]
        errors = (np.minimum(misses, 10 * found[0].spread) * weight).sum(axis=1)
        errors[0] *= 0.995
        transforms.append(found[np.argmin(errors)])
        chosen.append(guessed[np.argmin(errors)])
    wanted = targets(transforms, y)
    cross_fit = fitter.tune(wanted, trial.fit.variances, 3, wanted[:, 0] - chosen[0])
    return Trend(fitter, tuple(transforms), wanted, cross_fit)


def _names_blocks(sample: Sample) -> Flags:
    """The categories whose levels mostly lie in one block, and so say nothing of a new block."""
    found = sample.table.layout.is_category & sample.plan.has_blocks
    for j in np.flatnonzero(found):
        level = sample.rows.x[:, j].astype(np.intp)
        pairs = core.group_rows(np.column_stack([level, sample.plan.block]))[1]
        found[j] = (np.bincount(level[pairs]) == 1)[level].mean() > 0.5
    return found


def log_errors(sample: Sample, trend: Trend, centres: Floats, context: Context) -> Floats:
    """What the scale is fitted to: the logarithm of each response's absolute error."""
    columns, y = [], sample.rows.y[sample.training]
    for j, centre in enumerate(response_centres(centres, trend.transforms).T):
        transform = trend.transforms[j]
        miss = np.abs(gap(transform.forward(y[:, j]), centre, transform.period))
        columns.append(np.log(miss + 0.3 * np.minimum(miss, 5).mean() + 1e-12))
    return np.column_stack(columns) * context.recipe.scale


def choose_space(sample: Sample, trend: Trend, context: Context) -> Space:
    additive, fit, rows = trend.additive, trend.fit, sample.rows
    errors = log_errors(sample, trend, trend.cross_fit.held_out, context)
    scale = trend.fitter.tune(errors, None, updates=2, doubt=SCALE_DOUBT).fit
    noise = ((trend.targets - fit.fitted) ** 2).mean()
    strengths = additive.strengths(fit) + noise * additive.strengths(scale)
    coordinates = choose_coordinates(
        additive.profiles, fit.effects, strengths, rows.x[sample.training], context.rng
    )
    features = trend.feature_map(coordinates, scale)(rows.x, context.threads)
    points, wanted = DistinctPoints(features.coordinates), targets(trend.transforms, rows.y)
    known = Known(points, rows.weight, wanted, features.trend.copy(), features.level_part.copy())
    held_out = trend.cross_fit.for_centres(known, sample.plan)
    return Space(coordinates, scale, known, held_out, _evidence(sample, trend))


def _evidence(sample: Sample, trend: Trend) -> float:
    total = float(sample.weight.sum())
    if not sample.plan.has_blocks:
        return total
    scores = ranked(trend.targets - trend.cross_fit.held_out)[:, 0] * sample.weight
    shared = (np.bincount(sample.plan.block[sample.training], scores) ** 2).sum()
    return float(np.clip(total * (scores**2).sum() / (shared + 1e-300), sample.units, total))
