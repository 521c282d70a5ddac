"""Scores of predicted laws against observed responses, and scikit-learn scorers made of them.

Each function takes the laws from `predict_distribution` and one response per law, and returns a
mean over the rows. Lower is better, except for `coverage`. The scorers negate the losses.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from ._base import checks as check
from ._base.checks import Floats, Seed
from ._distribution import Distribution, marginals
from ._distribution.circle import within
from ._estimator.wrappers import observed, predict_law

__all__ = [
    "coverage",
    "crps",
    "crps_scorer",
    "energy",
    "energy_scorer",
    "log_score",
    "log_scorer",
    "pinball",
    "pinball_scorer",
]

_NUMBERS_PER_BLOCK = 2**19


def crps(law: Distribution, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean continuous ranked probability score, in the units of `y`."""
    return _mean(Distribution.crps, law, y, sample_weight)


def log_score(law: Distribution, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean negative `log_likelihood`, in nats.

    It is infinite if a response is impossible, as any new value is under `LocalPolynomialCDF`.
    """
    return -_mean(Distribution.log_likelihood, law, y, sample_weight)


def pinball(
    law: Distribution,
    y: ArrayLike,
    levels: ArrayLike = 0.5,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean quantile loss, over the rows and over `levels`: one or several, within (0, 1)."""
    asked = _inner_levels(levels)

    def losses(law: Distribution, y: Floats) -> Floats:
        if law._axis("quantiles", "condist.metrics.energy").period:
            raise ValueError("pinball is not defined for a periodic response; use crps")
        excess = y[..., None] - law.quantiles(asked)
        return np.maximum(asked * excess, (asked - 1) * excess).mean(axis=-1)

    return _mean(losses, law, y, sample_weight)


def coverage(
    law: Distribution, y: ArrayLike, level: float = 0.9, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of responses inside `law.interval(level)`, ends included."""
    return _mean(lambda law, y: within(y, *law.interval(level), law.period), law, y, sample_weight)


def energy(
    law: Distribution,
    y: ArrayLike,
    *,
    draws: int = 256,
    rng: Seed = 0,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean energy score E|Y - y| - E|Y - Y'| / 2, which extends the CRPS to vectors.

    Distance is Euclidean in the responses' own units. An angle is a point on a circle whose
    circumference is its period, so its distances are chords, which keeps the score proper.

    Args:
        law: The predicted laws.
        y: One response per law.
        draws: Draws per law for the unbiased estimate. A scalar on the line is scored exactly.
        rng: A seed or a NumPy Generator.
        sample_weight: One per row.
    """
    draws, generator = check.whole(draws, "draws", 2), check.generator(rng)

    def scores(law: Distribution, y: Floats) -> Floats:
        if not law.event_shape and not law.period:
            return law.crps(y)
        periods = [marginal.period for marginal in marginals(law)]
        y = y.reshape(-1, len(periods))
        step, found = max(1, _NUMBERS_PER_BLOCK // (draws * len(periods))), []
        for start in range(0, len(y), step):
            block = law[start : start + step] if law.shape else law
            sample = block.sample(draws, generator).reshape(draws, -1, len(periods))
            miss = _distance(sample, y[start : start + step], periods)
            # Pairing each draw with the next is unbiased, and costs draws, not their square.
            spread = _distance(sample, np.roll(sample, 1, axis=0), periods)
            found.append((miss - spread / 2).mean(axis=0))
        return np.concatenate(found)

    return _mean(scores, law, y, sample_weight)


def _distance(a: Floats, b: Floats, periods: list[float | None]) -> Floats:
    total = np.zeros(a.shape[:-1])
    for j, period in enumerate(periods):
        step = a[..., j] - b[..., j]
        total = np.hypot(total, period / np.pi * np.sin(np.pi / period * step) if period else step)
    return total


def _inner_levels(levels: ArrayLike) -> Floats:
    asked = check.flat(check.probabilities(levels, "levels"), "levels")
    if not asked.size or asked.min() == 0 or asked.max() == 1:
        raise ValueError(f"levels must be one or more numbers strictly within (0, 1), not {asked}")
    return asked


def _mean(
    score: Callable[[Distribution, Floats], Any], law: Distribution, y: Any, sample_weight: Any
) -> float:
    values = observed(law, y)
    weight = check.sample_weight(sample_weight, law.shape[0] if law.shape else 1)
    scores = np.ravel(score(law, values))
    if weight is None:
        return float(scores.mean())
    counted = weight > 0  # an infinite score of no weight must not give NaN
    return float(np.average(scores[counted], weights=weight[counted] / weight.max()))


class Scorer:
    """A negated loss, for `scoring=`. It reaches through pipelines and fitted searches."""

    _weight_request: bool | str | None = None

    def __init__(self, loss: Callable[..., float], **options: Any) -> None:
        self._loss = loss
        self._options = options

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        law = predict_law(estimator, X)
        return -self._loss(law, y, sample_weight=sample_weight, **self._options)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value}" for name, value in self._options.items())
        return f"Scorer({self._loss.__name__}{options})"

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing, say whether to take weights, or under which name.

        As with scikit-learn's scorers, routing weights is an error until this has been said.
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)"
            )
        self._routing(sample_weight)  # which checks it
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """What scikit-learn's routers are to pass to this scorer."""
        return self._routing(self._weight_request)

    def _routing(self, sample_weight: bool | str | None) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=sample_weight)
        return request

    def _accept_sample_weight(self) -> bool:
        """A weighted search with several scorers asks this of each."""
        return True


crps_scorer = Scorer(crps)
"""Minus `crps`."""
log_scorer = Scorer(log_score)
"""Minus `log_score`: the mean log-likelihood."""
energy_scorer = Scorer(energy)
"""Minus `energy`."""


def pinball_scorer(levels: ArrayLike = 0.5) -> Scorer:
    """A scorer of minus `pinball` at these levels."""
    return Scorer(pinball, levels=_inner_levels(levels).tolist())
