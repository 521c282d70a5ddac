"""What each column looks like: its knots, and its scores at them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from .._base.checks import Floats, Indices
from .._input.table import Layout
from .curves import Knots

# Features continue this share of the bulk's range beyond the data, and are flat from there on.
_EXTRAPOLATION = 0.15
# Standard scores beyond this grow only logarithmically, so that outliers have no leverage.
_LINEAR_SCORES = 5.0
# In even spacings of the knots.
_WIDEST_GAP = 2.5
_CIRCLE_KNOTS = 48
_NORMAL_SHARE = 0.35


@dataclass(frozen=True)
class Profile:
    """A column that varies.

    Attributes:
        mass: The share of the rows at each slot.
        score: At each knot, a number's standard score or an angle in radians.
        rank: At each knot, the share of the rows below it.
    """

    kind: Literal["number", "angle", "category"]
    knots: Knots
    mass: Floats
    score: Floats
    rank: Floats

    def standardised(self, values: Floats) -> Floats:
        """Values at the knots with mean 0 and deviation 1 over the rows, and 0 for a blank."""
        mass = self.mass[:-1] / self.mass[:-1].sum()
        centred = values - (mass[:, None] * values).sum(axis=0)
        deviation = np.sqrt((mass[:, None] * centred**2).sum(axis=0))
        scaled = centred / np.where(deviation > 1e-9, deviation, np.inf)
        return np.vstack([scaled, np.zeros(values.shape[1])])


def profiles(x: Floats, layout: Layout, knots: Indices) -> list[Profile]:
    """The columns that vary and have `knots`."""
    found = []
    for j in np.flatnonzero(knots).tolist():
        column = x[:, j]
        present = np.sort(column[~np.isnan(column)])
        if not len(present) or (present[0] == present[-1] and len(present) == len(column)):
            continue
        if layout.is_category[j]:
            levels, counts = np.unique(present, return_counts=True)
            mass = np.append(counts / len(column), 0.0)
            found.append(Profile("category", Knots(j, levels, 0.0, True), mass, levels, levels))
            continue
        period = float(layout.periods[j])
        if period:
            at = np.linspace(0, period, _CIRCLE_KNOTS + 1)
            score = 2 * np.pi * at / period
        else:
            at, score = _number_knots(present, knots[j])
        middles = at[:-1] + np.diff(at) / 2
        counts = np.diff(np.searchsorted(present, middles), prepend=0, append=len(present))
        mass = np.append(counts, len(column) - len(present)) / len(column)
        below = (np.searchsorted(present, at) + np.searchsorted(present, at, "right")) / 2
        rank = (below + 0.5) / (len(present) + 1)
        kind: Literal["number", "angle"] = "angle" if period else "number"
        found.append(Profile(kind, Knots(j, at, period, False), mass, score, rank))
    return found


def _number_knots(ordered: Floats, count: int) -> tuple[Floats, Floats]:
    n = len(ordered)
    distinct = ordered[np.append(True, np.diff(ordered) > 0)]
    at = distinct
    if len(distinct) > count:
        # Between even and normal spacing, so that the tails have knots too.
        levels = (np.linspace(0, 1, count) + ndtr(np.linspace(-3, 3, count))) / 2
        positions = np.round(levels[1:-1] * (n - 1)).astype(np.intp)
        at = np.unique(ordered[np.concatenate([[0, n - 1], positions])])
    if len(at) == 1:
        return at, np.zeros(1)
    low, middle, high = ordered[[n // 50, n // 2, n - 1 - n // 50]]
    bulk = high - low or at[-1] - at[0]
    margin = _EXTRAPOLATION * bulk
    if len(distinct) > count:
        # Where rows are sparse, a long straight piece would show as a corner.
        wide = (np.diff(at) > _WIDEST_GAP * bulk / count) & (at[:-1] >= low) & (at[1:] <= high)
        at = np.append(at, (at[:-1] + np.diff(at) / 2)[wide])
        at.sort()
    # An outlier's long last segment would otherwise flatten the ordinary values within it.
    fences = middle + np.array([-1, 1]) * _LINEAR_SCORES * bulk / 4
    extra = [*fences[(fences > at[0] + margin) & (fences < at[-1] - margin)]]
    at = np.unique(np.concatenate([at, extra, [at[0] - margin, at[-1] + margin]]))
    score = 4 * np.clip(at - middle, -1e6 * bulk, 1e6 * bulk) / bulk
    excess = np.maximum(np.abs(score) - _LINEAR_SCORES, 0)
    beyond = np.sign(score) * np.minimum(np.log1p(excess), 3)
    return at, np.clip(score, -_LINEAR_SCORES, _LINEAR_SCORES) + beyond


def encoded(profile: Profile) -> Floats:
    """A number's coordinate at each slot: a mix of its standard score and its normal score."""
    both = profile.standardised(np.column_stack([profile.score, ndtri(profile.rank)]))[:-1]
    return profile.standardised((1 - _NORMAL_SHARE) * both[:, :1] + _NORMAL_SHARE * both[:, 1:])
