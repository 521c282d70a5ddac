"""The distribution object that every estimator returns."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks as check
from .._base.checks import Flags, Floats, Seed
from .._base.native import core
from .arithmetic import Arithmetic
from .bands import quantile_band
from .circle import value_at
from .expectation import covariances, means_of
from .given import check_bounds, given_batch, leading_values
from .moved.batch import MovedBatch
from .selection import numbered

Quantity, JointQuantity = core.Quantity, core.JointQuantity
_UNIFORMS_PER_BLOCK = 2**22
# The names of SciPy's older frozen distributions, and what to call in their place.
_INSTEAD = {
    "ppf": "icdf(p)",
    "isf": "iccdf(p)",
    "sf": "ccdf(y)",
    "logsf": "logccdf(y)",
    "logpmf": "log_likelihood(y), which is the logarithm of pmf at an atom",
    "std": "standard_deviation()",
    "var": "variance()",
    "cov": "covariance()",
    "rvs": "sample(size, rng)",
    "stats": "mean() and variance()",
    "moment": "expect(lambda y: y**order)",
    "quantile": "icdf(p), or quantiles(levels)",
}


class Distribution(Arithmetic):
    """The conditional laws at m queries, from an estimator's `predict_distribution`.

    Arguments broadcast against the batch shape (m,): a `y` of shape (m,) pairs with the queries,
    and one of shape (k, 1) gives (k, m). Points of a vector response have a further last axis of
    length q. `law[i]` is one law, of shape (); slices, masks and index arrays select several.
    A data frame of responses is read by its column names, and its rows pair with the queries.

    Every method describes the same law: `cdf` is the integral of `pdf` plus the atoms in `pmf`,
    `icdf` inverts it, and `sample` follows it. A periodic response lives on [0, period).

    `law + a`, `law - a`, `a - law`, `law * b`, `law / b` and `-law` are the laws of the shifted or
    scaled response, with all these methods. `a` and `b` are finite, and broadcast against `mean()`.
    A factor of 0 leaves a point mass. An angle is turned, and its period scales with it.
    """

    __module__ = "condist"  # which is what pickles then name

    if not TYPE_CHECKING:  # which would then accept any attribute

        def __getattr__(self, name: str) -> Any:
            hint = f"; call {_INSTEAD[name]}" if name in _INSTEAD else ""
            raise AttributeError(f"'Distribution' object has no attribute {name!r}{hint}")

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
        batch = self._batch
        leading = leading_values(values, batch.fit, self.shape)
        shape, known = leading.shape[:-1], leading.shape[-1]
        if not known:
            return self
        queries = np.broadcast_to(self._queries, shape).reshape(-1)
        leading = leading.reshape(-1, known)
        check_bounds(leading, batch.fit, [batch.bounds(queries, j) for j in range(known)])
        rest = (
            batch.given(queries, leading)
            if isinstance(batch, MovedBatch)
            else given_batch(batch, queries, leading)
        )
        return Distribution(rest, numbered(shape), None if rest.axes[1:] else 0)

    def pdf(self, y: ArrayLike) -> Floats:
        """The density of the law's smooth part; for whole numbers, the mass per unit."""
        if self._coordinate is None:
            return np.exp(self.logpdf(y))
        return self._at(Quantity.pdf, y)

    def logpdf(self, y: ArrayLike) -> Floats:
        """The logarithm of `pdf`. For a smooth law it is finite throughout the support."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.logpdf, self._responses(y), "y")
        return self._at(Quantity.logpdf, y)

    def pmf(self, y: ArrayLike) -> Floats:
        """The probability of exactly `y`."""
        if self._coordinate is None:
            return np.exp(self._joint_at(JointQuantity.log_pmf, self._responses(y), "y"))
        return self._at(Quantity.pmf, y)

    def log_likelihood(self, y: ArrayLike) -> Floats:
        """The logarithm of `pmf` where `y` is an atom, and of `pdf` elsewhere."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.log_likelihood, self._responses(y), "y")
        return self._at(Quantity.log_likelihood, y)

    def cdf(self, y: ArrayLike) -> Floats:
        """The probability of at most `y`; on a circle, of the arc from 0 to `y`."""
        self._axis("cdf", "law.to_uniform(y)")
        return self._at(Quantity.cdf, y)

    def ccdf(self, y: ArrayLike) -> Floats:
        """The probability of more than `y`, which keeps its precision far into the tail."""
        self._axis("ccdf")
        return self._at(Quantity.ccdf, y)

    def logcdf(self, y: ArrayLike) -> Floats:
        """The logarithm of `cdf`, which keeps its precision far into both tails."""
        self._axis("logcdf")
        return self._at(Quantity.logcdf, y)

    def logccdf(self, y: ArrayLike) -> Floats:
        """The logarithm of `ccdf`, which keeps its precision far into both tails."""
        self._axis("logccdf")
        return self._at(Quantity.logccdf, y)

    def zscore(self, y: ArrayLike) -> Floats:
        """The normal score of `cdf(y)`, which keeps its precision far into both tails.

        It is infinite where `cdf` is 0 or 1, as at the last value of a discrete law. For an angle
        it counts from 0 as `cdf` does, so `hdr_level` is the measure of surprise.
        """
        from scipy.special import ndtri_exp

        self._axis("zscore")
        values = self._responses(y)
        below = self.logcdf(values)
        scores = ndtri_exp(below)
        # Near 1, `logcdf` is minus the mass above, until that underflows.
        if (is_far := below > -1e-300).any():
            return np.where(is_far, -ndtri_exp(self.logccdf(values)), scores)[()]
        return scores

    def icdf(self, p: ArrayLike) -> Floats:
        """The least value at which `cdf` reaches `p`. Levels 0 and 1 give the support's ends."""
        self._axis("icdf", "law.from_uniform(u)")
        return self._broadcast(Quantity.icdf, check.probabilities(p, "p"), "p")

    def iccdf(self, p: ArrayLike) -> Floats:
        """The least value at which `ccdf` is at most `p`, even where `1 - p` would round to 1."""
        self._axis("iccdf")
        return self._broadcast(Quantity.iccdf, check.probabilities(p, "p"), "p")

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Every law's `icdf` at every level, of shape (m, len(levels))."""
        self._axis("quantiles")
        asked = self._levels(levels, "levels")
        return self._read(Quantity.icdf, asked[None]).reshape(*self.shape, len(asked))

    def mean(self) -> Floats:
        """The mean; for an angle, the circular mean."""
        return self._summary(Quantity.mean)

    def median(self) -> Floats:
        """The median; for an angle, on the circle cut opposite its mean."""
        self._axis("median")
        return self._central(np.array([0.5])).reshape(self.shape)[()]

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
        q = self.event_shape[0]
        check.output_size("covariance", self._queries.size, q, q)
        return covariances(self._batch, self._flat).reshape(*self.shape, q, q)

    def standard_deviation(self) -> Floats:
        """The square root of `variance`."""
        return np.sqrt(self.variance())

    def expect(self, f: Callable[..., ArrayLike], *args: ArrayLike) -> Floats:
        """The mean of `f(Y, *args)` under each law, by integration.

        `f` works on each element of an array with a column per law. It is called on a block of
        laws at a time, so values that go with the laws, one per law, must come through `args`.

        Atoms count exactly. The error is about 1e-6 of the spread of `f(Y)` if `f` is smooth, and
        up to 0.002 of any step in it, for which `cdf` is exact. A smooth law's tails fall as
        1 / y**4 unless `y_bounds` ends them, so an `f` that grows as fast, such as `exp`, has no
        mean. A `RuntimeWarning` says when the farthest tail carries the answer.

        For a vector, `f` reduces a last axis of length q. The points are those of `covariance`,
        and are good to a few percent of the spread.
        """
        if not callable(f):
            raise TypeError(f"f must be a function of an array, not {type(f).__name__}")
        given = [np.asarray(arg) for arg in args]
        for arg in given:
            if arg.ndim and arg.shape[:1] != (self._queries.size,):
                raise ValueError(
                    f"each of args must be a number or have one row per law "
                    f"({self._queries.size}), not shape {arg.shape}"
                )
        found = means_of(self._batch, self._flat, self._coordinate, f, given)
        return found.reshape(self.shape)[()]

    def expected_shortfall(self, level: ArrayLike) -> Floats:
        """The mean of the quantiles above `level`: (m,), or (m, k) for a list of levels.

        An atom counts for the part of its step above the level. Level 0 gives the mean, and 1 the
        support's end. For the worst 1% of the lower tail, call `-(-law).expected_shortfall(0.99)`.
        """
        if self._axis("expected_shortfall").period:
            raise ValueError("expected_shortfall is not defined for an angle, which has no tail")
        asked, shape = self._one_or_several(level)
        return self._read(Quantity.upper_mean, asked[None]).reshape(self.shape + shape)[()]

    def support(self) -> tuple[Floats, Floats]:
        """The least and greatest possible values. For a vector, each has shape (m, q)."""
        ends = np.stack([law.quantiles([0.0, 1.0]) for law in marginals(self)], axis=-1)
        low, high = np.moveaxis(ends, -2, 0).reshape(2, *self.shape, *self.event_shape)
        return low, high

    def interval(self, level: ArrayLike) -> tuple[Floats, Floats]:
        """The ends of the central interval of this probability: (m,), or (m, k) for a list.

        For an angle it runs upwards from low to high, and crosses the seam where low > high.
        """
        axis = self._axis("interval")
        asked, shape = self._one_or_several(level)
        ends = self._central(np.concatenate([(1 - asked) / 2, (1 + asked) / 2]))
        low, high = ends[..., : len(asked)], ends[..., len(asked) :]
        if axis.period:
            low[..., asked == 1], high[..., asked == 1] = 0, axis.period
        return low.reshape(self.shape + shape)[()], high.reshape(self.shape + shape)[()]

    def hdr(self, level: float) -> list[Floats] | Floats:
        """Per law, the highest-density region of this probability, as rows of (low, high).

        An atom outside the intervals is a row with low = high. For an angle, a row with
        low > high crosses the seam.
        """
        self._axis("hdr", "Conformal(model).predict_region")
        level = check.probability(level, "level")
        regions = self._batch.regions(self._flat, self._coordinates()[0], level)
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

        A vector is drawn a coordinate at a time. `rng` is a seed or a NumPy Generator.
        """
        shape = tuple(check.whole(n, "size") for n in (size if isinstance(size, tuple) else [size]))
        check.output_size("size", *shape, *self.shape, *self.event_shape)
        generator = check.generator(rng)
        queries, count = self._flat, math.prod(shape)
        uniforms = np.empty((len(queries), count * math.prod(self.event_shape)))
        # In blocks, because NumPy does not look for Ctrl-C while it fills an array.
        for start in range(0, uniforms.size, _UNIFORMS_PER_BLOCK):
            generator.random(out=uniforms.reshape(-1)[start : start + _UNIFORMS_PER_BLOCK])
        if self._coordinate is None:
            np.maximum(uniforms, 2.0**-54, out=uniforms)
            draws = self._batch.draw_joint(queries, uniforms)
        else:
            draws = self._read(Quantity.draw, uniforms)
        draws = draws.reshape(len(queries), count, *self.event_shape).swapaxes(0, 1)
        return draws.reshape(shape + self.shape + self.event_shape)[()]

    def from_uniform(self, u: ArrayLike) -> Floats:
        """The Knothe-Rosenblatt map: each coordinate's `icdf`, given the ones before it."""
        levels = check.probabilities(self._by_name(u, "u"), "u")
        if self._coordinate is None:
            return self._joint_at(JointQuantity.from_uniform, levels, "u")
        return self._broadcast(Quantity.icdf, levels, "u")

    def to_uniform(self, y: ArrayLike) -> Floats:
        """The inverse of `from_uniform`: each coordinate's `cdf`, given the ones before it."""
        if self._coordinate is None:
            return self._joint_at(JointQuantity.to_uniform, self._responses(y), "y")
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
        self._axis("confidence_band")
        asked = self._levels(levels, "levels")
        confidence = check.probability(confidence, "confidence")
        bounds = self._batch.bounds(self._queries, self._coordinates()[0])
        return quantile_band(
            self, self._with_slopes(), bounds, asked, confidence, self._batch.fit.tail_rows
        )

    def _with_slopes(self) -> "Distribution | None":
        if (fit := self._batch.fit.with_slopes()) is None:
            return None
        sloped = self._batch.with_fit(self._flat, fit)
        return Distribution(sloped, numbered(self.shape), self._coordinate)

    def _one_or_several(self, level: Any) -> tuple[Floats, tuple[int, ...]]:
        """The levels, and the axes that they add to an answer."""
        if isinstance(level, str) or not hasattr(level, "__len__"):
            return np.array([check.probability(level, "level")]), ()
        return self._levels(level, "level"), np.shape(level)

    def _central(self, levels: Floats) -> Floats:
        """Quantiles, with the levels last; on a circle, counted from opposite the mean."""
        if self.period:
            return value_at(self, levels.reshape(-1, *[1] * len(self.shape))).T
        return self._read(Quantity.icdf, levels[None]).reshape(*self.shape, len(levels))


def marginals(law: Distribution) -> list[Distribution]:
    return [law.marginal(j) for j in range(max(law.event_shape, default=1))]
