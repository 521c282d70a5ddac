"""The additive stages: each response's transform, its trend and scale, and the space they span."""

from dataclasses import dataclass

import numpy as np

from ..._additive.model import Additive, AdditiveFit
from ..._additive.profiles import profiles
from ..._additive.screening import knots_per_column
from ..._base.checks import Floats
from ..._input.response import gap
from ..model.centres import Known
from ..model.features import FeatureMap
from ..model.points import DistinctPoints
from ..model.transform import Transform, response_centres, targets
from .context import Context
from .coordinates import Coordinates, choose_coordinates
from .sample import Sample
from .transforms import candidates


@dataclass(frozen=True)
class Trend:
    """The additive model of `targets`, which are those of the training rows."""

    additive: Additive
    transforms: tuple[Transform, ...]
    targets: Floats
    fit: AdditiveFit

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
    """The coordinates of neighbours, the scale model that helped choose them, and all the rows."""

    coordinates: Coordinates
    scale: AdditiveFit
    known: Known


def fit_trend(sample: Sample, context: Context) -> Trend:
    """Choose each response's transform by the additive model's error in the response's units."""
    table, y, weight = sample.table, sample.y[sample.training], sample.weight[sample.training]
    most = int(np.clip(1.5 * sample.size**0.4, 4, 48))
    knots = knots_per_column(sample.x, sample.y, table.layout.is_category, most)
    described = profiles(sample.x, table.layout, knots)
    additive = Additive(described, sample.x[sample.training], context.threads)

    options = [candidates(table.y[:, j], table.weight, a) for j, a in enumerate(table.axes)]
    if not context.recipe.response_warp:
        options = [found[:1] for found in options]
    tried = [option.targets(y[:, j]) for j, found in enumerate(options) for option in found]
    every = np.column_stack(tried)
    trial = additive.fit(every, weight, updates=3)
    guesses = iter(np.split(trial.left_out(every), np.cumsum([t.shape[1] for t in tried]), 1))
    transforms = []
    for column, found in zip(y.T, options, strict=True):
        misses = [np.abs(option.backward(next(guesses)[:, 0]) - column) for option in found]
        errors = (np.minimum(misses, 10 * found[0].spread) * weight).sum(axis=1)
        errors[0] *= 0.995
        transforms.append(found[np.argmin(errors)])
    wanted = targets(transforms, y)
    fit = additive.fit(wanted, weight, trial.variances, updates=3)
    return Trend(additive, tuple(transforms), wanted, fit)


def log_errors(sample: Sample, trend: Trend, centres: Floats, context: Context) -> Floats:
    """What the scale is fitted to: the logarithm of each response's absolute error."""
    columns = []
    for j, centre in enumerate(response_centres(centres, trend.transforms).T):
        transform = trend.transforms[j]
        miss = np.abs(
            gap(transform.forward(sample.y[sample.training, j]), centre, transform.period)
        )
        columns.append(np.log(miss + 0.3 * np.minimum(miss, 5).mean() + 1e-12))
    return np.column_stack(columns) * context.recipe.scale


def choose_space(sample: Sample, trend: Trend, context: Context) -> Space:
    additive, fit = trend.additive, trend.fit
    errors = log_errors(sample, trend, fit.left_out(trend.targets), context)
    scale = additive.fit(errors, sample.weight[sample.training], updates=2)
    noise = ((trend.targets - fit.fitted) ** 2).mean()
    strengths = additive.strengths(fit) + noise * additive.strengths(scale)
    coordinates = choose_coordinates(
        additive.profiles, fit.effects, strengths, sample.size, context.rng
    )
    features = trend.feature_map(coordinates, scale)(sample.x, context.threads)
    known = Known(
        DistinctPoints(features.coordinates),
        sample.weight,
        targets(trend.transforms, sample.y),
        features.trend.copy(),
        features.level_part.copy(),
    )
    return Space(coordinates, scale, known.with_trend(fit))
