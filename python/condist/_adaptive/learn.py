"""Fits a `DistributionRegressor`, stage by stage."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._checks import Floats, Indices
from .._native import core
from .._response import gap
from .._table import Table
from . import coordinates, location, shape
from .additive import Additive, Trend
from .curves import compiled
from .fit import AdaptiveFit, places
from .knobs import k
from .location import Examples, Member, Sites
from .profile import profiles
from .shape import Fold, Pool, Shape
from .warp import Warp, candidates


class Learner:
    def __init__(self, table: Table, rng: np.random.Generator, threads: int, tick: Callable[[], object]) -> None:
        self.table, self.rng, self.threads, self.tick = table, rng, threads, tick
        self.order = rng.permutation(len(table.x))
        self.x, self.y = table.x[self.order], table.y[self.order]
        weight = table.weight[self.order]
        self.n = n = len(weight)
        copies = np.bincount(table.layout.distinct_row[table.layout.distinct_row >= 0])
        kept = table.kept_share
        if (copies > 1).mean() < 0.35:
            kept = np.maximum(kept, 1 - 1 / copies)
        self.weight = weight / weight.mean() * copies.mean()
        self.own = self.weight * (1 - kept[self.order])
        knots = int(np.clip(min(k("knots", 1.0) * n**0.4, 800 / self.x.shape[1]), 4, 40))
        self.profiles = profiles(self.x[:200_000], table.layout, knots)
        self.additive = Additive(self.profiles, self.x, threads)

    def choose_warps(self) -> None:
        options = [candidates(y, self.weight, axis) for y, axis in zip(self.y.T, self.table.axes, strict=True)]
        flat = [(warp, y) for found, y in zip(options, self.y.T, strict=True) for warp in found]
        targets = np.column_stack([self.embed(warp, y) for warp, y in flat])
        trend = self.additive.fit(targets, self.weight, updates=k("up1", 4))
        left_out = iter(trend.left_out(targets).T)
        self.warps = []
        for found, y in zip(options, self.y.T, strict=True):
            errors = []
            for warp in found:
                guess = next(left_out)
                if warp.axis.period:
                    next(left_out)
                miss = np.minimum(np.abs(warp.backward(guess) - y), 10 * warp.spread)
                errors.append((miss * self.weight).sum() * (k("wmargin", 0.995) if warp is found[0] else 1))
            self.warps.append(found[k("warp", int(np.argmin(errors))) if len(found) > 1 else 0])
            self.chosen = int(np.argmin(errors))
        self.targets = np.column_stack([self.embed(w, y) for w, y in zip(self.warps, self.y.T, strict=True)])
        self.trend = self.additive.fit(self.targets, self.weight, trend.variances, updates=k("up2", 4))
        self.fit_weight = self.weight
        if c := k("huber", 0):
            miss = np.sqrt(((self.targets - self.trend.left_out(self.targets)) ** 2).sum(axis=1))
            cap = c * miss.mean() + 1e-12
            self.fit_weight = self.weight * cap / np.maximum(miss, cap)
            self.trend = self.additive.fit(self.targets, self.fit_weight, self.trend.variances, updates=2)
        self.importance = self.weight.copy()
        if len(self.warps) == 1 and not self.warps[0].axis.period:
            slope = self.warps[0].slope(self.trend.fitted[:, 0])
            self.importance *= (slope / slope.mean()) ** k("slopepow", 1.0)

    @staticmethod
    def embed(warp: Warp, y: Floats) -> Floats:
        t = warp.forward(y)
        if warp.axis.period:
            return np.column_stack([np.cos(t), np.sin(t)])
        edge = len(t) // 100 + 1
        low, high = np.partition(t, [edge, -1 - edge])[[edge, -1 - edge]] if len(t) > 10 else (t.min(), t.max())
        reach = k("winsor", 1.0) * (high - low) or math.inf
        return t.clip(low - reach, high + reach)[:, None]

    def log_errors(self, centres: Floats) -> Floats:
        found = places(centres, np.zeros(1), self.warps)[:, ::2]
        columns = []
        for warp, y, centre in zip(self.warps, self.y.T, found.T, strict=True):
            miss = np.abs(gap(warp.forward(y), centre, warp.warped_axis.period))
            columns.append(np.log(miss + k("logfloor", 0.3) * np.minimum(miss, 5).mean() + 1e-12))
        return np.column_stack(columns)

    def choose_coordinates(self) -> None:
        errors = self.log_errors(self.trend.left_out(self.targets))
        self.scale_trend = self.additive.fit(errors, self.weight, updates=k("up3", 4))
        noise = ((self.targets - self.trend.fitted) ** 2).mean()
        strengths = self.additive.strengths(self.trend) + noise * self.additive.strengths(self.scale_trend)
        self.coordinates = coordinates.choose(self.profiles, self.trend.effects, strengths, self.n, self.rng)
        curves = compiled(self.coordinates.curves, self.x.shape[1], len(self.coordinates.column))
        self.points = curves.apply(self.x, self.threads).astype(np.float32).astype(np.float64)
        site, first = core.group_rows(self.points)
        self.site, self.site_points = site, self.points[first]

    def sites(self, trend: Trend, on_trend: bool, weight: Floats) -> tuple[Sites, Floats, Floats]:
        base = trend.fitted if on_trend else trend.level_part
        values = self.targets - base
        return Sites(self.site_points, self.site, weight, values), base, values

    def train_members(self) -> None:
        n, c = self.n, self.coordinates
        steps = k("steps", 50)
        batch = int(np.clip(k("batch", 2.5) * math.sqrt(n), 32, 256))
        neighbours = int(np.clip(k("K", 2.0) * math.sqrt(n), k("Kmin", 70), k("Kmax", 200)))
        scales = (c.strength / (c.strength.mean() + 1e-300) + k("init", 0.3)) ** k("initpow", 0.25)
        first_scales = scales
        self.members = []
        for on_trend, sheared, curved, more, warm in k("members", [(1, 0, 0, 1, 0), (0, 12, 8, 1.5, 1), (0, 12, -1, 1, 1)]):
            kriging, curved = curved < 0, max(curved, 0)
            scales, slopes = first_scales, np.full(len(scales), k("ridge0", 3.0))
            decay, spike = k("decay0", 3.0), k("spike0", 0.02)
            if warm:
                last = self.members[-warm]
                scales = scales.copy()
                scales[last.coordinates] = last.matrix if last.matrix.ndim == 1 else last.matrix.diagonal()
                if not last.kriging:
                    slopes[last.coordinates[: last.linear]] = last.ridge[: last.linear]
                    decay, spike = last.decay, last.spike
            count = int(neighbours * more)
            if kriging:
                scales = scales / np.sqrt((scales**2).sum()) * k("kscale", 0.7)
                noise = float(np.abs(self.targets - self.trend.fitted).mean()) ** 2
                slopes, decay, spike, count = np.full(len(scales), k("kridge", 100.0)), k("kdecay", 0.1), k("knug", 0.3) * noise + 1e-7, int(k("kK", 47) * more)
            order = np.lexsort([-scales, ~c.has_slope])
            linear = int(c.has_slope.sum())
            curved = min(curved, linear)
            sheared = min(sheared, linear) if linear > 1 else 0
            ridge = np.append(slopes[order[:linear]], np.full(curved * (curved + 1) // 2, k("cridge0", 4.0)))
            start = Member(order, linear, curved, count, bool(on_trend), scales[order], decay, spike, ridge, kriging)
            sites, _, values = self.sites(self.trend, start.on_trend, self.weight)
            examples = Examples(self.points, sites.of_row, self.own, values, self.importance)
            self.members.append(location.train(start, sheared, c.group, sites, examples, steps, batch, self.rng, self.threads, self.tick))

    def member_fits(self, trend: Trend, weight: Floats, rows: Indices | slice) -> tuple[Floats, Floats]:
        """The trend's and each member's prediction of rows, each without what it has of `weight`."""
        own = np.minimum(self.own, weight)[rows]
        held_out = self.held_out[rows]
        own = np.where(held_out, 0.0, own)
        targets = self.targets[rows]
        leverage = np.where(held_out, 0.0, trend.leverage[rows] * own / np.maximum(weight[rows], 1e-300))[:, None]
        fits, nearest = [targets - (targets - trend.fitted[rows]) / (1 - leverage)], []
        for member in self.members:
            sites, base, values = self.sites(trend, member.on_trend, weight)
            found = member.native.leave_one_out(
                sites.cloud(member, self.threads), self.points[rows][:, member.coordinates],
                sites.of_row[rows], own, values[rows], self.threads,
            )
            error = values[rows] - found[:, :-2]
            inflate = member.on_trend or trend.level_part.any()
            fits.append(targets - error / (1 - leverage * inflate * k("inflate", 1.0)))
            nearest.append(found[:, -1].max())
        return np.array(fits), np.array(nearest)

    def blend_members(self) -> None:
        self.held_out = np.zeros(self.n, bool)
        fits, nearest = self.member_fits(self.trend, self.weight, slice(None))
        errors = fits - self.targets
        errors[0] *= 1 - k("optimism", 0.0) / math.sqrt(self.n)
        shares = location.blend(errors, self.importance)
        self.all_shares = shares
        self.member_errors = (np.abs(errors).mean(axis=2) * self.importance).mean(axis=1)
        keep = shares[1:] >= min(k("minshare", 0.05), shares[1:].max())
        keep &= (shares[1:] > 0) | (np.arange(len(keep)) == 0)
        self.members = [member for member, kept in zip(self.members, keep, strict=True) if kept]
        self.reaches = 4 * nearest[keep]
        keep = np.append(True, keep)
        self.shares = shares[keep] / shares[keep].sum()
        self.centres = np.einsum("m,mic->ic", self.shares, fits[keep])

    def pool(self, centres: Floats, weight: Floats, scale_trend: Trend) -> Pool:
        """Every row with its places. Tied rows share a point, or their own errors would sort them."""
        count = np.bincount(self.site)
        shared = np.column_stack([(np.bincount(self.site, c) / count)[self.site] for c in centres.T])
        points = np.column_stack([self.points, shared, scale_trend.fitted])
        return Pool(points, weight, self.y, places(centres, scale_trend.fitted, self.warps))

    def cross_fit(self) -> None:
        n = self.n
        self.scale_trend = self.additive.fit(self.log_errors(self.centres), self.weight, self.scale_trend.variances, updates=k("up4", 3))
        size = min(max(n // 5, 1), k("foldsize", 4000))
        self.folds = []
        for start in range(0, min(n, k("held", 4000), 5 * size), size):
            self.held_out = np.zeros(n, bool)
            self.held_out[start : start + size] = True
            weight = np.where(self.held_out, self.weight - self.own, self.weight)
            trend = self.additive.fit(self.targets, weight * self.fit_weight / self.weight, self.trend.variances)
            centres = np.einsum("m,mic->ic", self.shares, self.member_fits(trend, weight, slice(None))[0])
            scale_trend = self.additive.fit(self.log_errors(centres), np.where(self.held_out, 0, weight), self.scale_trend.variances)
            rows = self.pool(centres, weight, scale_trend)
            self.folds.append(Fold(_select(rows, weight > 0), _select(rows, self.held_out), self.importance[self.held_out]))

    def train_shape(self) -> None:
        n, c, q = self.n, self.coordinates, len(self.warps)
        outputs = self.targets.shape[1]
        scales = np.zeros(len(c.column))
        for member, share in zip(self.members, self.shares[1:] + 1e-6, strict=True):
            own = member.matrix if member.matrix.ndim == 1 else member.matrix.diagonal()
            scales[member.coordinates] += share * own / np.sqrt((own**2).sum())
        scales = scales / np.sqrt((scales**2).sum()) * k("hx", 1.0) + 1e-3
        scales = np.concatenate([scales, np.full(outputs, k("hmu", 1.0)), np.full(q, k("hsig", 1.0))])
        group = np.append(c.group, c.group.max() + 1 + np.arange(outputs + q))
        neighbours = int(np.clip(k("hK", 6.0) * n**0.55, k("hKmin", 100), k("hKmax", 600)))
        transports = np.tile(k("t0", (0.8, 0.0, 0.5)), (q, 1))
        start = Shape(np.arange(len(scales)), neighbours, scales, k("hdecay0", 2.0), k("hspike0", 0.01), transports, k("smooth", 5.0), k("tail", 1.0))
        batch = int(np.clip(k("hbatch", 2.5) * math.sqrt(n), 32, 256))
        self.shape = shape.train(start, group, scales, self.folds, self.warps, k("hsteps", 50), batch, self.rng, self.threads, self.tick)

    def finish(self) -> AdaptiveFit:
        d, c = len(self.coordinates.column), self.targets.shape[1]
        curves = [
            *self.coordinates.curves,
            *self.additive.curves(self.trend, d),
            *self.additive.curves(self.trend, d + c, large_only=True),
            *self.additive.curves(self.scale_trend, d + 2 * c),
        ]
        offsets = np.concatenate([np.zeros(d), self.trend.intercept, np.zeros(c), self.scale_trend.intercept])
        sites = [self.sites(self.trend, on_trend, self.weight)[0] for on_trend in (False, True)]
        zeros = np.zeros(self.x.shape[1])
        import condist; condist.LAST = self
        return AdaptiveFit(
            self.table.layout, tuple(self.warps), tuple(curves), offsets, tuple(self.members), self.shares,
            self.reaches, sites[0].points, sites[0].weight, (sites[0].values, sites[1].values), self.shape,
            self.pool(self.centres, self.weight, self.scale_trend), self.order, zeros, zeros, zeros,
        )


def _select(pool: Pool, rows: np.ndarray) -> Pool:
    return Pool(pool.points[rows], pool.weight[rows], pool.y[rows], pool.places[rows])


def learn(table: Table, rng: np.random.Generator, threads: int, tick: Callable[[], object]) -> AdaptiveFit:
    learner = Learner(table, rng, threads, tick)
    learner.choose_warps()
    learner.choose_coordinates()
    learner.train_members()
    learner.blend_members()
    learner.cross_fit()
    learner.train_shape()
    return learner.finish()
