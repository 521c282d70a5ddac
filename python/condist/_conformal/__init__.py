"""Split conformal prediction around a fitted model."""

import copy
import math
import warnings
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from .._base import checks as check
from .._base.checks import Floats
from .._distribution import Distribution, marginals
from .._estimator import ConditionalEstimator
from .._estimator.wrappers import observed, predict_law, unwrap
from .._saving import restore, store
from . import nested_sets as sets


@dataclass(frozen=True)
class Calibration:
    """The calibration rows' scores, ascending.

    Attributes:
        region_scores: Infinite for a response that its law all but rules out.
        probes: The uniform points that set a vector law's typical likelihood.
    """

    interval_scores: Floats
    region_scores: Floats
    probes: Floats


class Conformal:
    """Intervals and regions that hold a new response with at least the stated probability.

    The guarantee holds for any model and any number of rows, if the calibration rows were not
    used in the fit and are exchangeable with the new ones. It is an average over X, not a promise
    at each x. `calibrate` keeps the fit as it is then: refitting the model changes no answer
    until `calibrate` is called again.

    Args:
        model: A fitted estimator, a Pipeline that ends in one, or a fitted search over either.
    """

    __module__ = "condist"  # which is what pickles then name

    def __init__(self, model: Any) -> None:
        unwrap(model)
        self.model = model
        self._calibrated: tuple[Any, Calibration] | None = None

    def __repr__(self) -> str:
        return f"Conformal({self.model!r})"

    def calibrate(self, X: Any, y: Any) -> Self:
        """Score held-out rows. One calibration serves every level."""
        model = _snapshot(self.model)
        law = predict_law(model, X)
        values = observed(law, y)
        columns = list(zip(marginals(law), values.reshape(len(law), -1).T, strict=True))
        for marginal, column in columns:
            axis = marginal._axis("calibrate")
            if outside := np.count_nonzero((column < axis.low) | (column > axis.high)):
                raise ValueError(f"y has {outside} values outside y_bounds {axis.low, axis.high}")
        interval = np.max([sets.interval_score(*column) for column in columns], axis=0)
        probes = sets.probes(len(columns))
        if law.event_shape:
            region = sets.typical_log_likelihood(law, probes) - law.log_likelihood(values)
        else:
            region = sets.hdr_score(law, values)
        region[(interval > 0) | np.isnan(region)] = np.inf
        self._calibrated = model, Calibration(np.sort(interval), np.sort(region), probes)
        return self

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The ends of the law's central interval, widened or narrowed to cover `level`.

        For an angle, low > high crosses the seam, and (0, period) is the whole circle. For a
        vector, the ends have shape (m, q), and the box holds all coordinates at once. With too
        few calibration rows, the answer is the whole support, with a warning.
        """
        law, calibration, rank = self._prepare(X, level)
        return _box(law, _ranked(calibration.interval_scores, rank))

    def predict_region(self, X: Any, level: float = 0.9) -> list[Floats] | sets.Region:
        """The law's highest-density region, grown or shrunk to cover `level`.

        If the laws rule out too many calibration responses for any such region to cover, as a
        discrete law of a continuous response does, the region is that of `predict_interval`.

        Returns:
            For a scalar, per query, rows of (low, high), as from `Distribution.hdr`. For a vector,
            an object whose `contains(y)` says whether each point is in its query's region.
        """
        law, calibration, rank = self._prepare(X, level)
        score = _ranked(calibration.region_scores, rank)
        if score < math.inf:
            if not law.event_shape:
                return list(sets.hdr_at(law, score))
            # The slack keeps a tie with the threshold inside, whatever the rounding.
            least = sets.typical_log_likelihood(law, calibration.probes) - score - 1e-9
            return sets.Region(law, least)
        score = _ranked(calibration.interval_scores, rank)
        # One row short of a density region, the new response decides which family applies. The
        # guarantee then needs all that either could give, which the law's whole range holds.
        if np.isfinite(calibration.region_scores).sum() == rank - 1:
            score = max(score, 0.0)
        box = _box(law, score)
        return sets.Region(law, box) if law.event_shape else list(np.stack(box, axis=-1)[:, None])

    def _prepare(self, X: Any, level: float) -> tuple[Distribution, Calibration, int]:
        # As the simplest fraction, because 100 * 0.07 rounds to more than 7.
        share = Fraction(check.probability(level, "level")).limit_denominator(10**9)
        if self._calibrated is None:
            raise NotFittedError("This Conformal is not calibrated yet; call calibrate first.")
        model, calibration = self._calibrated
        law, rows = predict_law(model, X), len(calibration.interval_scores)
        rank = max(math.ceil((rows + 1) * share), 1)
        if rank > rows and share < 1:
            warnings.warn(
                f"level {level} needs at least {math.ceil(share / (1 - share))} calibration rows, "
                f"but there are {rows}; the answer is the whole support",
                stacklevel=3,
            )
        return law, calibration, rank

    def __getstate__(self) -> dict[str, Any]:
        model, calibration = self._calibrated or (self.model, None)
        others = {k: v for k, v in vars(self).items() if k not in ("model", "_calibrated")}
        return store(calibration) | {"model": model, "attributes": others}

    def __setstate__(self, state: dict[str, Any]) -> None:
        calibration = restore(state)
        if "model" not in state:
            raise ValueError("the saved Conformal is incomplete: it has no model")
        self.__dict__.update(state.get("attributes", {}))
        self.model = state["model"]
        self._calibrated = None if calibration is None else (_snapshot(self.model), calibration)


def _snapshot(model: Any) -> Any:
    # A refit replaces an estimator's arrays and never writes to them, so they can be shared.
    return copy.copy(model) if isinstance(model, ConditionalEstimator) else copy.deepcopy(model)


def _ranked(scores: Floats, rank: int) -> float:
    return float(scores[rank - 1]) if rank <= len(scores) else math.inf


def _box(law: Distribution, score: float) -> tuple[Floats, Floats]:
    ends = np.stack([sets.interval_at(marginal, score) for marginal in marginals(law)], axis=-1)
    low, high = ends.reshape(2, *law.shape, *law.event_shape)
    return low, high
