"""Fits a `DistributionRegressor`, stage by stage."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._additive.model import Additive, Trend
from .._additive.profiles import profiles
from .._additive.screening import knots_per_column
from .._base.checks import Floats
from .._input.response import gap
from .._input.table import Table
from . import coordinates, location, shape
from .descent import Run
from .fit import AdaptiveFit, FeatureMap
from .members import Member, Sites
from .pool import Pool, Shape, thin_ties
from .recipe import Recipe
from .warp import Warp, candidates, places, targets

#: The most steps that a fit reports.
TICKS = 3 * location.STEPS + shape.STEPS

# Rows beyond these only serve as neighbours for the centre, which bounds the cost of a fit.
_TRAINING_ROWS = 150_000
_BLENDING_ROWS = 5000
_HELD_OUT_ROWS = 3500
_STAND_INS = 16
_LEAST_BLANKS = 10
# With fewer rows nothing can be held out, and the law is the response's own.
_LEAST_ROWS = 5


def _weights(table: Table) -> tuple[Floats, Floats]:
    """Each row's weight, and the part of it that leaves with one observation, which averages 1."""
    copies = np.bincount(table.layout.distinct_row[table.layout.distinct_row >= 0])
    kept = table.kept_share
    # Some repeated rows will recur in new data too. If most repeat, the table was resampled.
    if (copies > 1).mean() < 0.35:
        kept = np.maximum(kept, 1 - 1 / copies)
    own = table.weight * (1 - kept)
    weight = (table.weight / own.mean()).clip(1e-12, 1e12)
    return weight, weight * (1 - kept)


class _Learner:
    """The first `n` rows, in a random order, train everything."""

    def __init__(self, table: Table, recipe: Recipe, run: Run) -> None:
        self.table, self.recipe, self.run = table, recipe, run
        self.order = run.rng.permutation(len(table.x))
        self.x, self.y = table.x[self.order], table.y[self.order]
        self.all_weight, own = (part[self.order] for part in _weights(table))
        self.n = n = min(len(self.x), _TRAINING_ROWS)
        self.weight, self.own = self.all_weight[:n], own[:n]
        most = int(np.clip(1.5 * n**0.4, 4, 48))
        knots = knots_per_column(self.x, self.y, table.layout.is_category, most)
        self.profiles = profiles(self.x, table.layout, knots)
        self.additive = Additive(self.profiles, self.x[:n], run.threads)

    def fit_trend(self) -> None:
        """Choose each response's warp by the additive model's error in the response's units."""
        table, y = self.table, self.y[: self.n]
        options = [candidates(table.y[:, j], table.weight, a) for j, a in enumerate(table.axes)]
        if not self.recipe.response_warp:
            options = [found[:1] for found in options]
        tried = [warp.targets(y[:, j]) for j, found in enumerate(options) for warp in found]
        wanted = np.column_stack(tried)
        trend = self.additive.fit(wanted, self.weight, updates=3)
        guesses = iter(np.split(trend.left_out(wanted), np.cumsum([t.shape[1] for t in tried]), 1))
        self.warps: list[Warp] = []
        for column, found in zip(y.T, options, strict=True):
            misses = [np.abs(warp.backward(next(guesses)[:, 0]) - column) for warp in found]
            errors = (np.minimum(misses, 10 * found[0].spread) * self.weight).sum(axis=1)
            errors[0] *= 0.995
            self.warps.append(found[np.argmin(errors)])
        self.all_targets = targets(self.warps, self.y)
        self.targets = self.all_targets[: self.n]
        self.trend = self.additive.fit(self.targets, self.weight, trend.variances, updates=3)

    def fit_scale(self, centres: Floats, weight: Floats, like: Trend | None, updates: int) -> Trend:
        """An additive model of the logarithm of each response's absolute error."""
        columns = []
        for j, centre in enumerate(places(centres, np.zeros(1), self.warps)[:, ::2].T):
            warp = self.warps[j]
            miss = np.abs(gap(warp.forward(self.y[: self.n, j]), centre, warp.warped_axis.period))
            columns.append(np.log(miss + 0.3 * np.minimum(miss, 5).mean() + 1e-12))
        errors = np.column_stack(columns) * self.recipe.scale
        return self.additive.fit(errors, weight, like.variances if like else None, updates)

    def choose_coordinates(self) -> None:
        additive, trend = self.additive, self.trend
        self.scale = self.fit_scale(trend.left_out(self.targets), self.weight, None, 2)
        noise = ((self.targets - trend.fitted) ** 2).mean()
        strengths = additive.strengths(trend) + noise * additive.strengths(self.scale)
        self.coordinates = coordinates.choose(
            self.profiles, trend.effects, strengths, self.n, self.run.rng
        )
        features = self.feature_map()(self.x, self.run.threads)
        self.sites = Sites(features.coordinates)
        rest = self.all_targets[self.n :]
        self.later_values = rest - features.level_part[self.n :], rest - features.trend[self.n :]

    def feature_map(self) -> FeatureMap:
        d, c = 2 * self.coordinates.count, self.targets.shape[1]
        curves = (
            *self.coordinates.curves,
            *self.additive.curves(self.trend, d, large_only=True),
            *self.additive.curves(self.trend, d + c),
            *self.additive.curves(self.scale, d + 2 * c),
        )
        offsets = np.concatenate([np.zeros(d + c), self.trend.intercept, self.scale.intercept])
        return FeatureMap(curves, offsets, (d, c, c, len(self.warps)), self.x.shape[1])

    def values(self, member: Member, trend: Trend) -> Floats:
        return self.targets - (trend.fitted if member.on_trend else trend.level_part)

    def train(self, start: Member, steps: int) -> Member:
        values = self.values(start, self.trend)
        sites = self.sites.weighted(start, self.weight, values)
        # The less noise the trend leaves, the more a gain on these rows can be believed.
        caution = float(np.clip(4 * np.abs(self.targets - self.trend.fitted).mean(), 0.2, 1.5))
        examples = location.Examples(self.own, values, self.weight, caution)
        return location.train(start, self.coordinates.group, sites, examples, steps, self.run)

    def left_out(
        self, members: Sequence[Member], trend: Trend, weight: Floats, own: Floats, count: int
    ) -> tuple[Floats, Floats]:
        """The trend's and each member's errors on the first `count` rows, each without its `own`
        part of `weight`; and per member, the greatest distance from one of them to its nearest."""
        first, threads = slice(count), self.run.threads
        kept = 1 - (trend.leverage * own / np.maximum(weight, 1e-300))[first, None]
        errors, nearest = [(self.targets - trend.fitted)[first] / kept], []
        weight = np.append(weight, self.all_weight[self.n :])
        for member in members:
            values = np.vstack([self.values(member, trend), self.later_values[member.on_trend]])
            sites = self.sites.weighted(member, weight, values)
            queries, cloud = self.sites.of(first, member), sites.cloud(member, threads)
            found = member.native.leave_one_out(
                cloud, queries, sites.of_row[first], own[first], values[first], threads
            )
            # What the member fits has the row's own pull on the trend in it.
            saw_trend = member.on_trend or trend.level_part.any()
            errors.append((values[first] - found[:, :-2]) / (kept if saw_trend else 1.0))
            nearest.append(found[:, -1].max())
        return np.array(errors), np.array(nearest)

    def fit_location(self) -> None:
        recipe, n = self.recipe, self.n
        line = location.first_member(
            self.coordinates, n, stretched=recipe.column_warp, on_trend=recipe.trend
        )
        count, members = min(n, _BLENDING_ROWS), []
        errors, nearest = self.left_out([], self.trend, self.weight, self.own, count)
        if n >= _LEAST_ROWS and self.profiles:
            line = self.train(line, location.STEPS)
            errors, nearest = self.left_out([line], self.trend, self.weight, self.own, count)
            trend_error, line_error = np.abs(errors).mean(axis=(1, 2))
            # Where a local line adds nothing to the trend, the costlier fits need little training.
            steps = location.STEPS if line_error < 0.98 * trend_error else location.STEPS // 3
            if recipe.quadratic:
                members.append(
                    self.train(location.quadratic_from(line, self.coordinates.count), steps)
                )
            if recipe.kriging:
                members.append(self.train(location.kriging_from(line, trend_error**2), steps))
            more, farthest = self.left_out(members, self.trend, self.weight, self.own, count)
            members, errors = [line, *members], np.concatenate([errors, more[1:]])
            nearest = np.append(nearest, farthest)

        optimisms = np.array([0.0, *(location.optimism(member, n) for member in members)])
        allowed = np.flatnonzero([recipe.trend, recipe.linear, True, True][: len(errors)])
        shares = np.zeros(len(errors))
        shares[allowed] = location.blend(errors[allowed], self.weight[:count], optimisms[allowed])
        # A member costs a search per query, so a small share does not earn its place.
        kept = np.append(True, shares[1:] >= (0.08 if n < 50_000 else 0.15))
        kept[np.argmax(shares[1:]) + 1 if members else 0] = True
        self.members = [member for member, keep in zip(members, kept[1:], strict=True) if keep]
        self.shares, self.reaches = shares[kept] / shares[kept].sum(), 6 * nearest[kept[1:]] + 1e-30
        self.optimism = float((self.shares * optimisms[kept]).sum())
        if count < n:
            errors = self.left_out(self.members, self.trend, self.weight, self.own, n)[0]
        self.centres = self.blended(errors if count < n else errors[kept])
        self.scale = self.fit_scale(self.centres, self.weight, self.scale, 2)

    def blended(self, errors: Floats) -> Floats:
        return self.targets - np.einsum("m,mic->ic", self.shares, errors)

    def fold(self, held_out: slice, start: Shape) -> shape.Fold:
        """Refit without these rows. A neighbour's centre would otherwise reveal their responses."""
        weight, own = self.weight.copy(), self.own.copy()
        weight[held_out] -= own[held_out]
        own[held_out] = 0
        trend = self.additive.fit(self.targets, weight, self.trend.variances)
        centres = self.blended(self.left_out(self.members, trend, weight, own, self.n)[0])
        scale = self.fit_scale(centres, weight * (own > 0), self.scale, 0)
        site, y = self.sites.of_row[: self.n], self.y[: self.n]
        points = self.sites.points[:, start.coordinates][site]
        rows = Pool.of(points, site, self.weight, y, centres, scale.fitted, self.warps)
        pool = rows.select(*thin_ties(site, weight, y, start.neighbours * 3 // 4))
        return shape.Fold(pool, rows.select(held_out))

    def fit_shape(self) -> Shape:
        n, q, count = self.n, len(self.warps), self.coordinates.count
        scales = np.full(count, 1e-3)
        for member, share in zip(self.members, self.shares[1:] + 1e-6, strict=True):
            scales[member.coordinates % count] += (
                share * member.scales / np.linalg.norm(member.scales)
            )
        used = np.arange(count) + count * self.recipe.column_warp
        start = shape.first_shape(used, scales, self.targets.shape[1], q, n)
        if n < _LEAST_ROWS or not any(warp.spread for warp in self.warps):
            return replace(start, transports=np.zeros((q, 3)))

        # Where the centre is far finer than the response's grid, its errors are the whole law.
        found = places(self.centres, np.zeros(1), self.warps)[:, ::2]
        fine = [
            not w.axis.whole and np.abs(w.backward(centre) - y[:n]).mean() < w.least_width / 4
            for w, centre, y in zip(self.warps, found.T, self.y.T, strict=True)
        ]
        for j in np.flatnonzero(fine):
            self.warps[j] = replace(self.warps[j], least_width=1e-7 * self.warps[j].spread)

        size = min(n // 5, _HELD_OUT_ROWS)
        firsts = range(0, min(5 * size, _HELD_OUT_ROWS - size // 2), size)
        folds = [self.fold(slice(first, first + size), start) for first in firsts]
        group, learn_metric = self.coordinates.group, self.recipe.shape_metric
        trained = shape.train(
            start, group, fine, folds, self.warps, self.run, learn_metric=learn_metric
        )
        if not self.recipe.calibration:
            return trained
        return shape.calibrate(trained, folds, self.warps, self.optimism, self.run)

    def stand_ins(self) -> Floats:
        """Evenly spaced quantiles of each column, shuffled apart. Levels rank by their effect."""
        rows = self.run.rng.choice(self.n, 4096, p=self.weight / self.weight.sum())
        ranked, step = np.sort(self.x[rows], axis=0), len(rows) // _STAND_INS
        for profile, effect in zip(self.profiles, self.trend.effects, strict=True):
            if profile.kind == "category":
                codes = ranked[:, profile.knots.column]
                effects = effect[np.searchsorted(profile.knots.at, codes), 0]
                codes[:] = codes[np.argsort(effects.round(9), kind="stable")]
        return self.run.rng.permuted(ranked[step // 2 :: step], axis=0)


def learn(table: Table, recipe: Recipe, run: Run) -> AdaptiveFit:
    learner = _Learner(table, recipe, run)
    learner.fit_trend()
    learner.choose_coordinates()
    learner.fit_location()
    fitted_shape = learner.fit_shape()
    pooled = np.zeros(table.x.shape[1], bool)
    # A handful of blanks cannot show what a blank means.
    rare = min(_LEAST_BLANKS / len(table.x), 0.1)
    pooled[[p.knots.column for p in learner.profiles if p.mass[-1] < rare]] = True
    fit = AdaptiveFit(
        table.layout,
        learner.x,
        learner.y,
        learner.all_weight,
        learner.order.astype(np.int32),
        tuple(learner.warps),
        learner.feature_map(),
        tuple(learner.members),
        learner.shares,
        learner.reaches,
        learner.centres,
        fitted_shape,
        learner.stand_ins(),
        pooled,
    )
    del learner
    fit.prepare(run.threads)
    return fit
