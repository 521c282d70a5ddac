"""Each column's relevance: how far the laws move when its values are shuffled among the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.checks import Floats
from .._distribution import Distribution
from .._distribution.batch import Batch
from .._input.response import gap
from .chain.fit import ChainFit
from .fit import RegressorFit

_ROWS = 400
_LEVELS = np.arange(1, 10) / 10


class Importances(NamedTuple):
    total: Floats
    location: Floats
    shape: Floats


def importances(fit: RegressorFit | ChainFit, n_jobs: int | None) -> Importances:
    """In a chain, a column counts in each link that it moves."""
    columns = len(fit.layout.low)
    fits = [link.fit for link in fit.links_in_use] if isinstance(fit, ChainFit) else [fit]
    moved = np.sum([_movements(part, columns, n_jobs) for part in fits], axis=0)
    return Importances(*map(_shares, (moved.sum(axis=0), *moved)))


def _movements(fit: RegressorFit, columns: int, n_jobs: int | None) -> Floats:
    """The squared Wasserstein-2 distance splits into a shift, and what is left: shape."""
    rng = np.random.default_rng(0)
    total = fit.rows.weight.sum()
    asked, *others = rng.choice(len(fit.rows.x), (3, _ROWS), p=fit.rows.weight / total)
    # A training row's law remembers its response, and would move with any column for that alone.
    if len(held_out := asked[: int(min(total // 5, _ROWS))]):
        weight, asked = fit.rows.weight.copy(), np.resize(held_out, _ROWS)
        weight[held_out] = np.maximum(weight[held_out] - 1, 0)
        fit = replace(fit, rows=replace(fit.rows, weight=weight))

    def deciles(x: Floats) -> list[Floats]:
        law = Distribution(Batch(fit, x, n_jobs), np.arange(len(x)), None)
        return [law.marginal(j)._central(_LEVELS) for j in range(len(fit.axes))]

    moved = np.zeros((2, columns))
    used = {c.knots.column for law in fit.fitted_laws for c in law.parameters.features.curves}
    transforms = fit.fitted_laws[0].parameters.transforms
    step = fit.units.step if fit.units else 1.0
    for j in sorted(used.intersection(range(columns))):
        sides = [fit.rows.x[asked], fit.rows.x[asked]]
        for side, rows in zip(sides, others, strict=True):
            side[:, j] = fit.rows.x[rows, j]
        for transform, first, second in zip(transforms, *map(deciles, sides), strict=True):
            change = gap(first, second, transform.axis.period) / (transform.spread * step or 1.0)
            change = change.clip(-10, 10)
            moved[:, j] += (change.mean(axis=1) ** 2).mean(), change.var(axis=1).mean()
    return moved


def _shares(amounts: Floats) -> Floats:
    total = amounts.sum()
    return amounts / total if total > 0 else np.full(len(amounts), 1 / len(amounts))
