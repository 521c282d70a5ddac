"""The estimates of where a law is centred, and their blend.

A new kind follows `Centre`, gets a tag in `_saving`, and joins the candidates in training.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from ..._additive.model import AdditiveFit
from ..._base.checks import Floats, Indices
from ..._base.native import core
from .features import Features
from .points import DistinctPoints

#: A full metric mixes at most this many coordinates.
MAX_SHEARED = 12


@dataclass(frozen=True)
class Known:
    """The rows that centres rest on. `trend` and `level_part` are as in `Features`."""

    points: DistinctPoints
    weight: Floats
    targets: Floats
    trend: Floats
    level_part: Floats

    def with_trend(self, fit: AdditiveFit) -> "Known":
        """With the trend of the first rows taken from a fit to them."""
        rest = slice(len(fit.fitted), None)
        trend = np.vstack([fit.fitted, self.trend[rest]])
        return replace(
            self, trend=trend, level_part=np.vstack([fit.level_part, self.level_part[rest]])
        )


@dataclass(frozen=True)
class HeldOut:
    """The first of the known rows, each to be estimated without itself.

    Attributes:
        leaving: The weight that each takes away.
        leverage: The share of that weight in the trend at the row.
    """

    leaving: Floats
    leverage: Floats

    @staticmethod
    def of(trend: AdditiveFit, weight: Floats, leaving: Floats) -> "HeldOut":
        return HeldOut(leaving, trend.leverage * leaving / np.maximum(weight, 1e-300))

    def first(self, count: int) -> "HeldOut":
        return HeldOut(self.leaving[:count], self.leverage[:count])

    @property
    def rows(self) -> slice:
        return slice(len(self.leaving))

    def without_trend_pull(self, known: Known, fitted: Floats) -> Floats:
        targets = known.targets[self.rows]
        return targets - (targets - fitted) / (1 - self.leverage[:, None])


class Estimate(NamedTuple):
    """Of the targets at some queries.

    Attributes:
        variance: The estimate's, over one row's.
        distance: Squared, to the nearest row that it rests on; 0 if it rests on all of them.
    """

    values: Floats
    variance: Floats | float = 0.0
    distance: Floats | float = 0.0


Predictor: TypeAlias = Callable[[Features, int], Estimate]


class Centre(Protocol):
    @property
    def searches(self) -> bool:
        """Whether each query costs a search for neighbours."""

    @property
    def freedom(self) -> float:
        """Roughly how many parameters were tuned on its held-out errors."""

    def predictor(self, known: Known, threads: int) -> Predictor: ...

    def held_out(self, known: Known, asked: HeldOut, threads: int) -> Estimate: ...


@dataclass(frozen=True)
class TrendCentre:
    """The additive trend alone."""

    searches = False
    freedom = 0.0

    def predictor(self, known: Known, threads: int) -> Predictor:
        return lambda features, threads: Estimate(features.trend)

    def held_out(self, known: Known, asked: HeldOut, threads: int) -> Estimate:
        return Estimate(asked.without_trend_pull(known, known.trend[asked.rows]))


@dataclass(frozen=True)
class LocalCentre:
    """A local line, quadratic or kriging. See `LocalRegression` in the core.

    Attributes:
        coordinates: Those it uses: first the `curved` ones, then the rest of the `linear` ones.
        on_trend: Whether it fits what the whole trend leaves, or only what large categories leave.
        matrix: Its metric's matrix, or just the diagonal.
    """

    coordinates: Indices
    linear: int
    curved: int
    neighbours: int
    on_trend: bool
    kriging: bool
    matrix: Floats
    decay: float
    spike: float
    ridge: Floats

    searches = True

    @property
    def scales(self) -> Floats:
        return self.matrix if self.matrix.ndim == 1 else self.matrix.diagonal()

    @property
    def freedom(self) -> float:
        shears = min(self.linear, MAX_SHEARED) ** 2 if self.matrix.ndim == 2 else 0
        return len(self.coordinates) + 0.5 * (self.linear + self.curved) + 0.1 * shears

    @cached_property
    def native(self) -> core.LocalRegression:
        metric = core.Metric(self.matrix, self.decay, self.spike)
        return core.LocalRegression(
            metric, self.neighbours, self.linear, self.curved, self.ridge, self.kriging
        )

    def base(self, rows: Known | Features) -> Floats:
        """What the local fit is added to."""
        return rows.trend if self.on_trend else rows.level_part

    def predictor(self, known: Known, threads: int) -> Predictor:
        points = known.points.weighted(
            self.coordinates, known.weight, known.targets - self.base(known)
        )
        index = points.index(self.matrix, threads)

        def predict(features: Features, threads: int) -> Estimate:
            queries = features.coordinates.take(self.coordinates, axis=1)
            found = self.native.predict(index, queries, None, threads)
            return Estimate(found.values + self.base(features), found.variance, found.nearest)

        return predict

    def held_out(self, known: Known, asked: HeldOut, threads: int) -> Estimate:
        rows, values = asked.rows, known.targets - self.base(known)
        points = known.points.weighted(self.coordinates, known.weight, values)
        own = core.OwnRows(row=points.of_row[rows], weight=asked.leaving, values=values[rows])
        queries = known.points.of(rows, self.coordinates)
        found = self.native.predict(points.index(self.matrix, threads), queries, own, threads)
        fitted = self.base(known)[rows] + found.values
        if self.on_trend or known.level_part.any():
            fitted = asked.without_trend_pull(known, fitted)
        return Estimate(fitted, found.variance, found.nearest)


@dataclass(frozen=True)
class Blend:
    """A weighted mean of centres. The `distance` of its estimates is above 1 for a far query.

    Attributes:
        distance_scales: Per centre, the factor on its `distance`.
    """

    centres: tuple[Centre, ...]
    shares: tuple[float, ...]
    distance_scales: tuple[float, ...]

    def combine(self, estimates: Sequence[Estimate]) -> Estimate:
        values: Floats | float = 0.0
        variance: Floats | float = 0.0
        distance: Floats | float = 0.0
        for found, share, scale in zip(estimates, self.shares, self.distance_scales, strict=True):
            values = values + share * found.values
            variance = variance + share * found.variance
            distance = distance + scale * found.distance
        return Estimate(np.asarray(values), variance, distance)

    def predictor(self, known: Known, threads: int) -> Predictor:
        parts = [centre.predictor(known, threads) for centre in self.centres]
        return lambda features, threads: self.combine([part(features, threads) for part in parts])

    def held_out(self, known: Known, asked: HeldOut, threads: int) -> Estimate:
        return self.combine([centre.held_out(known, asked, threads) for centre in self.centres])
