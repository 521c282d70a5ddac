"""The estimates of where a law is centred, and their blend.

A new kind follows `Centre`, gets a tag in `_saving`, and joins the candidates in training.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._holdout import Plan
from .features import Features
from .points import DistinctPoints, WeightedPoints

#: A full metric mixes at most this many coordinates.
MAX_SHEARED = 12
# Within this share of the usual squared distance, coming nearer to a row tells little more.
_NEAR = 0.3


@dataclass(frozen=True)
class Known:
    """The rows that centres rest on. `trend` and `level_part` are as in `Features`."""

    points: DistinctPoints
    weight: Floats
    targets: Floats
    trend: Floats
    level_part: Floats


class Estimate(NamedTuple):
    """Of the targets at some queries.

    Attributes:
        variance: The estimate's, over one row's.
        distance: Squared, to the nearest row that it rests on; 0 if it rests on all of them.
        log_scale: What it adds to the additive model of the log error.
    """

    values: Floats
    variance: Floats
    distance: Floats
    log_scale: Floats

    @staticmethod
    def of_all_rows(values: Floats) -> "Estimate":
        none = np.zeros(len(values))
        return Estimate(values, none, none, none)


@dataclass(frozen=True)
class HeldOut:
    """How each known row is estimated without its block.

    Attributes:
        version: Per row, the version of the trend that lacks its block.
        trend: Of shape (rows, versions, targets), as is `level_part`.
        leverage: What is left of the row's own pull on that version.
        network: Per training row, from the network that lacks its block.
    """

    plan: Plan
    version: Indices
    trend: Floats
    level_part: Floats
    leverage: Floats
    network: Estimate | None = None

    @staticmethod
    def with_fixed_trend(known: Known, plan: Plan) -> "HeldOut":
        none = np.zeros(len(known.weight))
        return HeldOut(
            plan, none.astype(np.intp), known.trend[:, None], known.level_part[:, None], none
        )

    def native(self, rows: Indices) -> core.HeldOutQueries:
        return core.HeldOutQueries(self.plan.block[rows], self.version[rows], self.trend.shape[1])

    def without_trend_pull(self, known: Known, rows: Indices, fitted: Floats) -> Floats:
        targets = known.targets[rows]
        return targets - (targets - fitted) / (1 - self.leverage[rows, None])


Predictor: TypeAlias = Callable[[Features, int], Estimate]


class Centre(Protocol):
    @property
    def searches(self) -> bool:
        """Whether each query costs a search for neighbours."""

    @property
    def freedom(self) -> float:
        """Roughly how many parameters were tuned on its held-out errors."""

    def predictor(self, known: Known, threads: int) -> Predictor: ...

    def held_out(
        self, known: Known, held_out: HeldOut, rows: Indices, threads: int
    ) -> Estimate: ...


@dataclass(frozen=True)
class TrendCentre:
    """The additive trend alone."""

    searches = False
    freedom = 0.0

    def predictor(self, known: Known, threads: int) -> Predictor:
        return lambda features, threads: Estimate.of_all_rows(features.trend)

    def held_out(self, known: Known, held_out: HeldOut, rows: Indices, threads: int) -> Estimate:
        fitted = held_out.trend[rows, held_out.version[rows]]
        return Estimate.of_all_rows(held_out.without_trend_pull(known, rows, fitted))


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

    def scaled(self, points: Floats) -> Floats:
        """Points in its coordinates, mapped so that its metric is the plain distance."""
        matrix = self.matrix
        return points * matrix if matrix.ndim == 1 else np.einsum("ib,ab->ia", points, matrix)

    def base(self, rows: Known | Features | HeldOut) -> Floats:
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
            return _local_estimate(found.values + self.base(features), found)

        return predict

    def held_out_points(self, known: Known, held_out: HeldOut, count: int) -> WeightedPoints:
        """The first `count` rows, with what each version of the trend leaves to fit."""
        values = (known.targets[:count, None] - self.base(held_out)[:count]).reshape(count, -1)
        return known.points.weighted(self.coordinates, known.weight[:count], values, held_out.plan)

    def held_out(self, known: Known, held_out: HeldOut, rows: Indices, threads: int) -> Estimate:
        points = self.held_out_points(known, held_out, len(known.weight))
        index, queries = points.index(self.matrix, threads), known.points.of(rows, self.coordinates)
        found = self.native.predict(index, queries, held_out.native(rows), threads)
        fitted = self.base(held_out)[rows, held_out.version[rows]] + found.values
        if self.on_trend or known.level_part.any():
            fitted = held_out.without_trend_pull(known, rows, fitted)
        return _local_estimate(fitted, found)


def _local_estimate(values: Floats, found: core.LocalEstimates) -> Estimate:
    return Estimate(values, found.variance, found.nearest, np.zeros(len(values)))


@dataclass(frozen=True)
class Blend:
    """A weighted mean of centres. The `distance` of its estimates is above 1 for a far query.

    Attributes:
        distance_scales: Per centre, the factor on its `distance`.
        scale_share: How far the centres' own `log_scale` is believed.
        usual_distance: That of a held-out row.
        remoteness_slope: What the log scale gains per unit of `remoteness`.
    """

    centres: tuple[Centre, ...]
    shares: tuple[float, ...]
    distance_scales: tuple[float, ...]
    scale_share: float = 1.0
    usual_distance: float = 1.0
    remoteness_slope: float = 0.0

    @property
    def smooth_share(self) -> float:
        """That of the centres which rest on all the rows."""
        pairs = zip(self.shares, self.centres, strict=True)
        return sum(share for share, centre in pairs if not centre.searches)

    @property
    def trend_share(self) -> float:
        pairs = zip(self.shares, self.centres, strict=True)
        return sum(share for share, centre in pairs if isinstance(centre, TrendCentre))

    def contributing(self) -> "Blend":
        """Without the centres that only tell how far a query is."""
        terms = zip(self.centres, self.shares, self.distance_scales, strict=True)
        centres, shares, scales = zip(*(term for term in terms if term[1]), strict=True)
        return replace(self, centres=centres, shares=shares, distance_scales=scales)

    def remoteness(self, distance: Floats) -> Floats:
        """About 0 at the usual distance. It stops growing where a query is far."""
        return np.log((np.minimum(distance, 1) / self.usual_distance + _NEAR) / (1 + _NEAR))

    def combine(self, estimates: Sequence[Estimate]) -> Estimate:
        values, variances, distances, log_scales = map(np.array, zip(*estimates, strict=True))
        distance = np.einsum("m,mi->i", self.distance_scales, distances)
        log_scale = self.scale_share * log_scales.sum(axis=0)
        if self.remoteness_slope:
            log_scale += self.remoteness_slope * self.remoteness(distance)
        return Estimate(
            np.einsum("m,mic->ic", self.shares, values),
            np.einsum("m,mi->i", self.shares, variances),
            distance,
            log_scale,
        )

    def predictor(self, known: Known, threads: int) -> Predictor:
        parts = [centre.predictor(known, threads) for centre in self.centres]
        return lambda features, threads: self.combine([part(features, threads) for part in parts])

    def held_out(self, known: Known, held_out: HeldOut, rows: Indices, threads: int) -> Estimate:
        return self.combine(
            [centre.held_out(known, held_out, rows, threads) for centre in self.centres]
        )
