"""Chooses the cells that take the place of unknown ones."""

import numpy as np

from ..model.blanks import Fillers
from .context import Context
from .sample import Sample
from .trend import Trend

_TYPICAL_ROWS = 16
_LEAST_BLANKS = 10


def choose_fillers(sample: Sample, trend: Trend, context: Context) -> Fillers:
    """Evenly spaced quantiles of each column, shuffled apart. Levels rank by their effect."""
    weight, profiles = sample.weight, trend.additive.profiles
    rows = context.rng.choice(sample.size, 4096, p=weight / weight.sum())
    ranked, step = np.sort(sample.rows.x[rows], axis=0), len(rows) // _TYPICAL_ROWS
    for profile, effect in zip(profiles, trend.fit.effects, strict=True):
        if profile.kind == "category":
            codes = ranked[:, profile.knots.column]
            effects = effect[np.searchsorted(profile.knots.at, codes), 0]
            codes[:] = codes[np.argsort(effects.round(9), kind="stable")]
    typical = context.rng.permuted(ranked[step // 2 :: step], axis=0)

    # A handful of blanks cannot show what a blank means.
    rare = min(_LEAST_BLANKS / len(sample.rows.x), 0.1)
    columns = np.zeros(sample.rows.x.shape[1], bool)
    columns[[profile.knots.column for profile in profiles if profile.mass[-1] < rare]] = True
    return Fillers(typical, columns, np.where(sample.table.layout.is_category, 0.0, -np.inf))
