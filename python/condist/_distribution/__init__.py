"""The distribution object that every estimator returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks as check
from .._base.checks import Flags, Floats, Indices, Seed
from .._base.native import core
from .._input.response import Axis, gap
from .._saving import restore, store
from .bands import quantile_band
from .batch import Batch, Request
from .circle import value_at
from .cubature import scattered_rule
from .given import GivenFit, leading_values

Quantity, JointQuantity = core.Quantity, core.JointQuantity
_NO_ARGUMENT = np.zeros((1, 1))
_UNIFORMS_PER_BLOCK = 2**22
_SUMMARY_BLOCK = 2**11
# With these, correlations were within about 0.01 of many draws' for a chain, and 0.03 for kernels.
_COVARIANCE_POINTS = 1024


class Distribution:
    """The conditional laws at m queries, from an estimator's `predict_distribution`.

    Arguments broadcast against the batch shape (m,): a `y` of shape (m,) pairs with the queries,
    and one of shape (k, 1) gives (k, m). Points of a vector response have a further last axis of
    length q. `law[i]` is one law, of shape (); slices, masks and index arrays select several.

    Every method describes the same law: `cdf` is the integral of `pdf` plus the atoms in `pmf`,
    `icdf` inverts it, and `sample` follows it. A periodic response lives on [0, period).
    """

    __module__ = "condist"  # which is what pickles then name

    def __init__(self, batch: Batch, queries: Indices, coordinate: int | None) -> None:
        self._batch = batch
        self._queries = queries
        self._coordinate = coordinate  # None for the joint law of a vector

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch: (m,), or () for a single law."""
        return self._queries.shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one draw: (), or (q,) for a vector response."""
        return (len(self._batch.fit.axes),) if self._coordinate is None else ()

    @property
    def period(self) -> float | None:
        """The period of a scalar response, or None on the line."""
        return self._axis("period").period or None

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single law has no length")
        return len(self._queries)

    def __getitem__(self, key: Any) -> "Distribution":
        queries = np.asarray(self._queries[key])
        if queries.ndim > 1:
            raise IndexError("laws are selected along one axis only")
        return Distribution(self._batch, queries, self._coordinate)

    def __iter__(self) -> Iterator["Distribution"]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Distribution(shape={self.shape}, event_shape={self.event_shape})"

    def __getstate__(self) -> dict[str, Any]:
        return store(self._request())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = _answering(restore(state)).__dict__

    def _request(self) -> Request:
        batch = self._batch
        own = None if batch.own is None else batch.own[self._queries.reshape(-1)]
        return Request(batch.fit, batch.x[self._queries], own, self._coordinate, batch.n_jobs)

    def marginal(self, column: int | str) -> "Distribution":
        """The laws of one coordinate of a vector response, by index or by column name."""
        names = self._batch.fit.layout.response_names or ()
        own = self._coordinates()
        if isinstance(column, str) and column in names and names.index(column) in own:
            return Distribution(self._batch, self._queries, names.index(column))
        if isinstance(column, int | np.integer) and -len(own) <= column < len(own):
            return Distribution(self._batch, self._queries, own[column])
        named = f" or one of {list(names)}" if names else ""
        raise ValueError(f"column must be an index below {len(own)}{named}, not {column!r}")

    def given(self, values: Mapping[Any, ArrayLike]) -> "Distribution":
        """The laws of a vector's other coordinates, once its leading ones are known.

        `values` maps the first coordinates, by name or index, to a number or one per law. A single
        law takes any number of values, and gives a law for each. If one coordinate remains, the
        laws are scalar. `LocalPolynomialCDF` learns only from values that it gives some mass; at
        others, `supported` is False.
        """
        if self._coordinate is not None:
            raise ValueError("given needs the joint law of a vector response, not a scalar law")
        fit = self._batch.fit
        leading = leading_values(values, fit, self.shape)
        if not leading.shape[-1]:
            return self
        queries = np.broadcast_to(self._queries, leading.shape[:-1])
        request = Distribution(self._batch, queries, None)._request()
        rest = GivenFit(fit, leading.shape[-1])
        x = np.concatenate([request.x, leading], axis=-1)
        return _answering(replace(request, fit=rest, x=x, coordinate=None if rest.axes[1:] else 0))

    def pdf(self, y: ArrayLike) -> Floats:
        """The density of the law's smooth part; for whole numbers, the mass per unit."""
        if self._coordinate is None:
            return np.exp(self.logpdf(y))
        return self._at(Quantity.pdf, y)

    def logpdf(self, y: ArrayLike) -> Floats:
        """The logarithm of `pdf`. For a smooth law it is finite throughout the support."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.logpdf, check.not_nan(y, "y"), "y")
        return self._at(Quantity.logpdf, y)

    def pmf(self, y: ArrayLike) -> Floats:
        """The probability of exactly `y`."""
        if self._coordinate is None:
            return np.exp(self._joint_at(JointQuantity.log_pmf, check.not_nan(y, "y"), "y"))
        return self._at(Quantity.pmf, y)

    def log_likelihood(self, y: ArrayLike) -> Floats:
        """The logarithm of `pmf` where `y` is an atom, and of `pdf` elsewhere."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.log_likelihood, check.not_nan(y, "y"), "y")
        return self._at(Quantity.log_likelihood, y)

    def cdf(self, y: ArrayLike) -> Floats:
        """The probability of at most `y`; on a circle, of the arc from 0 to `y`."""
        self._axis("cdf", "law.to_uniform(y)")
        return self._at(Quantity.cdf, y)

    def ccdf(self, y: ArrayLike) -> Floats:
        """The probability of more than `y`, which keeps its precision far into the tail."""
        self._axis("ccdf")
        return self._at(Quantity.ccdf, y)

    def icdf(self, p: ArrayLike) -> Floats:
        """The least value at which `cdf` reaches `p`. Levels 0 and 1 give the support's ends."""
        self._axis("icdf", "law.from_uniform(u)")
        return self._broadcast(Quantity.icdf, check.probabilities(p, "p"), "p")

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Every law's `icdf` at every level, of shape (m, len(levels))."""
        self._axis("quantiles")
        asked = check.flat(check.probabilities(levels, "levels"), "levels")
        check.output_size("levels", self._queries.size, len(asked))
        return self._read(Quantity.icdf, asked[None]).reshape(*self.shape, len(asked))

    def mean(self) -> Floats:
        """The mean; for an angle, the circular mean."""
        return self._summary(Quantity.mean)

    def median(self) -> Floats:
        """The median; for an angle, on the circle cut opposite its mean."""
        self._axis("median")
        return self._central(np.array([0.5]))[0]

    def mode(self) -> Floats:
        """The density's highest point, or an atom that outweighs it."""
        self._axis("mode")
        return self._summary(Quantity.mode)

    def variance(self) -> Floats:
        """The mean squared distance from `mean`; for an angle, along the shorter arc."""
        return self._summary(Quantity.variance)

    def covariance(self) -> Floats:
        """The covariances of a vector's coordinates, of shape (m, q, q).

        The diagonal is `variance`. The correlations come from a fixed set of points, and are
        usually right to 0.03. An angle deviates from its mean along the shorter arc.
        """
        if self._coordinate is not None:
            raise ValueError("covariance needs a vector response; for a scalar, call variance")
        axes, queries = self._batch.fit.axes, self._queries.reshape(-1)
        q = len(axes)
        check.output_size("covariance", len(queries), q, q)
        levels, weights = scattered_rule(q, max(_COVARIANCE_POINTS, 4 * q))
        found, step = np.empty((len(queries), q, q)), max(_UNIFORMS_PER_BLOCK // levels.size, 1)
        for start in range(0, len(queries), step):
            block = Distribution(self._batch, queries[start : start + step], None)
            points, deviation = block.from_uniform(levels[:, None]), block.standard_deviation()
            for j, axis in enumerate(axes):
                centre = block.marginal(j).mean() if axis.period else points[0, :, j]
                points[..., j] = gap(points[..., j], centre, axis.period)
            points /= np.where(deviation > 0, deviation, 1.0)
            points -= (weights[:, None, None] * points).sum(axis=0)
            scaled = np.ascontiguousarray(points.transpose(1, 2, 0)) * np.sqrt(weights)
            size = np.linalg.norm(scaled, axis=2)
            scaled *= (deviation / np.where(size > 0, size, 1.0))[..., None]
            found[start : start + step] = scaled @ scaled.swapaxes(1, 2)
            found[start : start + step, range(q), range(q)] = deviation**2
        return found.reshape(*self.shape, q, q)

    def standard_deviation(self) -> Floats:
        """The square root of `variance`."""
        return np.sqrt(self.variance())

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The ends of the central interval of this probability.

        For an angle it runs upwards from low to high, and crosses the seam where low > high.
        """
        axis = self._axis("interval")
        level = check.probability(level, "level")
        if axis.period and level == 1:
            return np.zeros(self.shape), np.full(self.shape, axis.period)
        low, high = self._central(np.array([(1 - level) / 2, (1 + level) / 2]))
        return low, high

    def hdr(self, level: float) -> list[Floats] | Floats:
        """Per law, the highest-density region of this probability, as rows of (low, high).

        An atom outside the intervals is a row with low = high. For an angle, a row with
        low > high crosses the seam.
        """
        self._axis("hdr", "Conformal(model).predict_region")
        level = check.probability(level, "level")
        regions = self._batch.regions(self._queries.reshape(-1), self._coordinates()[0], level)
        return regions if self.shape else regions[0]

    def hdr_level(self, y: ArrayLike) -> Floats:
        """The mass of the smallest `hdr` that holds `y`: near 1 for a surprising value."""
        self._axis("hdr_level", "law.logpdf(y)")
        return self._at(Quantity.hdr_level, y)

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score; for an angle, with distance along the circle."""
        self._axis("crps", "condist.metrics.energy")
        return self._at(Quantity.crps, y)

    def sample(self, size: int | tuple[int, ...] = (), rng: Seed = None) -> Floats:
        """Independent draws, of shape (size, m), or (size, m, q) for a vector response.

        A vector is drawn by `from_uniform`. `rng` is a seed or a NumPy Generator.
        """
        shape = tuple(check.whole(n, "size") for n in (size if isinstance(size, tuple) else [size]))
        check.output_size("size", *shape, *self.shape, *self.event_shape)
        generator = check.generator(rng)
        queries, count = self._queries.reshape(-1), math.prod(shape)
        uniforms = np.empty((len(queries), count * math.prod(self.event_shape)))
        # In blocks, because NumPy does not look for Ctrl-C while it fills an array.
        for start in range(0, uniforms.size, _UNIFORMS_PER_BLOCK):
            generator.random(out=uniforms.reshape(-1)[start : start + _UNIFORMS_PER_BLOCK])
        if self._coordinate is None:
            np.maximum(uniforms, 2.0**-54, out=uniforms)
            draws = self._batch.read_joint(queries, JointQuantity.from_uniform, uniforms)
        else:
            draws = self._read(Quantity.draw, uniforms)
        draws = draws.reshape(len(queries), count, *self.event_shape).swapaxes(0, 1)
        return draws.reshape(shape + self.shape + self.event_shape)[()]

    def from_uniform(self, u: ArrayLike) -> Floats:
        """The Knothe-Rosenblatt map: each coordinate's `icdf`, given the ones before it."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.from_uniform, check.probabilities(u, "u"), "u")
        return self._broadcast(Quantity.icdf, check.probabilities(u, "u"), "u")

    def to_uniform(self, y: ArrayLike) -> Floats:
        """The inverse of `from_uniform`: each coordinate's `cdf`, given the ones before it."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.to_uniform, check.not_nan(y, "y"), "y")
        return self.cdf(y)

    @property
    def supported(self) -> Flags:
        """False where the data did not reach the query, or one of its categories is new."""
        found = self.marginal(0)._summary(Quantity.supported)
        return (found > 0) & self._batch.reached[self._queries]

    @property
    def effective_size(self) -> Floats:
        """How many equally weighted rows would give an estimate as precise as each law."""
        return self.marginal(0)._summary(Quantity.effective_size)

    def confidence_band(self, levels: ArrayLike, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise limits for the true quantiles at `levels`, each of shape (m, len(levels)).

        They allow for sampling noise and for the usual smoothing bias, and are approximate. An
        end that too few rows bound is the end of the support. For an angle, levels count from
        opposite the mean, as in `median` and `interval`, and low > high crosses the seam.
        """
        axis = self._axis("confidence_band")
        asked = check.flat(check.probabilities(levels, "levels"), "levels")
        check.output_size("levels", self._queries.size, len(asked))
        confidence = check.probability(confidence, "confidence")
        return quantile_band(
            self, self._with_slopes(), axis, asked, confidence, self._batch.fit.tail_rows
        )

    def _with_slopes(self) -> "Distribution | None":
        fit = self._batch.fit.with_slopes()
        return None if fit is None else _answering(replace(self._request(), fit=fit))

    def _coordinates(self) -> list[int]:
        return list(range(self.event_shape[0])) if self._coordinate is None else [self._coordinate]

    def _axis(self, method: str, instead: str = "") -> Axis:
        if self._coordinate is None:
            raise ValueError(
                f"{method} is not defined for a vector response; call law.marginal(j).{method} for "
                "one coordinate" + (f", or {instead} for all of them" if instead else "")
            )
        return self._batch.fit.axes[self._coordinate]

    def _read(self, quantity: core.Quantity, arguments: Floats) -> Floats:
        return self._batch.read(
            self._queries.reshape(-1), self._coordinate or 0, quantity, arguments
        )

    def _summary(self, quantity: core.Quantity) -> Floats:
        if self._coordinate is None:
            # Block by block, so that the coordinates share the work that is kept for a block.
            queries, q = self._queries.reshape(-1), self.event_shape[0]
            found, step = np.empty((len(queries), q)), _SUMMARY_BLOCK // q + 1
            for start in range(0, len(queries), step):
                block = slice(start, start + step)
                for j in range(q):
                    found[block, j] = self._batch.read(queries[block], j, quantity, _NO_ARGUMENT)[
                        :, 0
                    ]
            return found.reshape(*self.shape, q)
        return self._read(quantity, _NO_ARGUMENT).reshape(self.shape)[()]

    def _central(self, levels: Floats) -> Floats:
        """Quantiles, with the levels first; on a circle, counted from opposite the mean."""
        if self.period:
            return value_at(self, levels.reshape(-1, *[1] * len(self.shape)))
        return self._read(Quantity.icdf, levels[None]).T.reshape(len(levels), *self.shape)

    def _at(self, quantity: core.Quantity, y: ArrayLike) -> Floats:
        return self._broadcast(quantity, check.not_nan(y, "y"), "y")

    def _broadcast(self, quantity: core.Quantity, values: Floats, name: str) -> Floats:
        arguments, shape = self._per_law(values[..., None], name)
        return self._read(quantity, arguments).T.reshape(shape)[()]

    def _joint_at(self, quantity: core.JointQuantity, points: Floats, name: str) -> Floats:
        if points.shape[-1:] != self.event_shape:
            raise ValueError(
                f"{name} must have a last axis of length {self.event_shape[0]}, one per response, "
                f"not shape {points.shape}"
            )
        arguments, shape = self._per_law(points, name)
        found = self._batch.read_joint(self._queries.reshape(-1), quantity, arguments)
        maps = quantity in (JointQuantity.from_uniform, JointQuantity.to_uniform)
        event = self.event_shape if maps else ()
        found = found.reshape(len(found), arguments.shape[1] // points.shape[-1], *event)
        return found.swapaxes(0, 1).reshape(shape + event)[()]

    def _per_law(self, points: Floats, name: str) -> tuple[Floats, tuple[int, ...]]:
        """Points as one row for all laws or one row each, and the broadcast shape."""
        given = points.shape[:-1]
        try:
            shape = np.broadcast_shapes(given, self.shape)
        except ValueError:
            raise ValueError(
                f"{name} must broadcast with the laws' shape {self.shape}, not have shape "
                f"{given}; a column of shape (k, 1) evaluates every law at k points"
            ) from None
        check.output_size(name, *shape, *self.event_shape)
        if self._queries.size == 1 or given[-1:] in ((), (1,)):
            return points.reshape(1, -1), shape
        width = math.prod(given[:-1]) * points.shape[-1]
        return np.moveaxis(points, -2, 0).reshape(given[-1], width), shape


def _answering(request: Request) -> Distribution:
    batch = Batch(request.fit, np.atleast_2d(request.x), request.n_jobs, own=request.own)
    queries = np.arange(len(batch.x)).reshape(request.x.shape[:-1])
    return Distribution(batch, queries, request.coordinate)


def marginals(law: Distribution) -> list[Distribution]:
    return [law.marginal(j) for j in range(max(law.event_shape, default=1))]
