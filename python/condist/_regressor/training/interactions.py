"""Finds the columns that act in pairs, of which an additive model may see nothing."""

import math
from collections.abc import Sequence

import numpy as np

from ..._additive.curves import compiled, curve
from ..._additive.profiles import Profile, encoded
from ..._base.checks import Floats

# These bound the cost.
_ROWS, _COLUMNS = 3000, 64


def pair_strengths(
    profiles: Sequence[Profile],
    effects: Sequence[Floats],
    strengths: Floats,
    x: Floats,
    errors: Floats,
) -> Floats:
    """Per column, the most variance of the `errors` that its product with another explains.

    `errors` are what the additive `effects` leave of the rows `x`, or NaN for a row to skip.
    """
    found, rows = np.zeros(len(profiles)), np.flatnonzero(~np.isnan(errors))[:_ROWS]
    chosen = np.argsort(-strengths.round(9), kind="stable")[:_COLUMNS].tolist()
    if len(chosen) < 2 or not len(rows):
        return found
    curves = [
        curve(profiles[k].knots, place, _scores(profiles[k], effects[k]))
        for place, k in enumerate(chosen)
    ]
    scores = compiled(curves, x.shape[1], len(chosen)).apply(x[rows], 1).T.copy().clip(-3, 3)
    most = 5 * np.median(np.abs(errors[rows]))
    pulls = scores * errors[rows].clip(-most, most)
    sums = np.einsum("ai,bi->ab", pulls, scores) ** 2
    # Among this many pairs, chance alone gives about so many times a sum's variance.
    chance = 4 * math.log(len(chosen)) * np.einsum("ai,bi->ab", pulls**2, scores**2)
    np.fill_diagonal(sums, 0)
    found[chosen] = np.maximum(sums - chance, 0).max(axis=1) / len(rows) ** 2
    return found


def _scores(profile: Profile, effect: Floats) -> Floats:
    """At each slot: a number's coordinate, a flag's sign, or else the column's effect."""
    if profile.kind == "number":
        return encoded(profile)
    return profile.standardised(np.eye(2, 1) if len(profile.knots.at) == 2 else effect[:-1, :1])
