"""Each column's relevance: how far the laws move when its values are shuffled among the rows."""

from typing import NamedTuple

import numpy as np

from .._batch import Batch
from .._checks import Floats
from .._distribution import Distribution
from .._response import gap
from .fit import AdaptiveFit

_ROWS = 400
_LEVELS = np.arange(1, 10) / 10


class Importances(NamedTuple):
    total: Floats
    location: Floats
    shape: Floats


def importances(fit: AdaptiveFit, n_jobs: int | None) -> Importances:
    """The squared Wasserstein-2 distance splits into a shift, and what is left: shape."""
    rng = np.random.default_rng(0)
    rows = rng.choice(len(fit.x), (3, _ROWS), p=fit.weight / fit.weight.sum())

    def deciles(x: Floats) -> list[Floats]:
        law = Distribution(Batch(fit, x, n_jobs), np.arange(len(x)), None)
        return [law.marginal(j)._central(_LEVELS) for j in range(len(fit.warps))]

    moved = np.zeros((2, fit.x.shape[1]))
    for j in sorted({curve.knots.column for curve in fit.features.curves}):
        # Both sides get a shuffled value, since a training row's own law remembers its response.
        sides = [fit.x[rows[0]], fit.x[rows[0]]]
        for side, donors in zip(sides, rows[1:], strict=True):
            side[:, j] = fit.x[donors, j]
        for warp, first, second in zip(fit.warps, *map(deciles, sides), strict=True):
            change = gap(first, second, warp.axis.period) / (warp.spread or 1.0)
            change = change.clip(-10, 10)
            moved[:, j] += (change.mean(axis=0) ** 2).mean(), change.var(axis=0).mean()
    return Importances(*map(_shares, (moved.sum(axis=0), *moved)))


def _shares(amounts: Floats) -> Floats:
    total = amounts.sum()
    return amounts / total if total > 0 else np.full(len(amounts), 1 / len(amounts))
