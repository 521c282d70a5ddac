"""What a response's values say of where it lives: limits, atoms, wild values and few values."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Flags, Floats
from ..._holdout import Plan
from ..._input.response import Axis, are_whole, find_ties, observations
from ..model.pooled import Mass, centred_rows, mass_numbers

# A value is wild if it is this many times as far from the median as the one before it...
_WILD_GAP = 6.0
# ...and no more than this share of the rows lies beyond.
_MOST_WILD = 0.03
_WILD_KERNELS = 24
_MOST_ATOMS = 6
# Among whole numbers, a least value with this share of the rest has no location and scale.
_DOMINANT, _MOST_DOMINANT = 0.35, 4
# The responses in no mass get a centre and scale of their own if there are this many.
_LEAST_REST = 30
_MOST_VALUES = 24
# Values crowd against zero if the least is this near it, in widths of their lowest twentieth.
_CROWDED = 0.1


@dataclass(frozen=True)
class Response:
    """Only a response on the line `is_pooled`, and has the fields after that.

    Attributes:
        follows_centre: Whether the responses in no mass are enough for a centre and scale.
        rest_axis: Where those lie.
        support: The only values that it takes, if they are few and unevenly spaced.
    """

    axis: Axis
    atoms: Floats
    is_pooled: bool = False
    masses: tuple[Mass, ...] = ()
    follows_centre: bool = True
    rest_axis: Axis | None = None
    support: Floats | None = None

    def centred(self, y: Floats) -> Flags:
        return centred_rows(self.masses, self.follows_centre, y)


def describe(y: Floats, weight: Floats, axis: Axis, plan: Plan) -> Response:
    atoms = _clear_atoms(y, weight, find_ties(y, weight).atoms)
    if axis.period or not np.ptp(y):
        return Response(axis, atoms)
    axis = _inferred_axis(y, weight, axis, atoms)
    if len(y) < 5:
        return Response(axis, atoms)

    wild = _wild_masses(y, weight)
    tame = mass_numbers(wild, y) == 0
    values, place = np.unique(y[tame], return_inverse=True)
    shares = np.bincount(place, weight[tame])
    chosen = sorted(np.flatnonzero(np.isin(values, atoms)).tolist(), key=lambda k: -shares[k])
    chosen = chosen[:_MOST_ATOMS]
    dominant = 0
    if axis.whole and values[0] == axis.inner_low:
        common = np.append(shares / shares[::-1].cumsum()[::-1] >= _DOMINANT, False)
        common[_MOST_DOMINANT:] = False
        dominant = max(int(common.argmin()), len(values) == 2)
    chosen = list(dict.fromkeys([*range(dominant), *chosen]))[: len(values) - 1]
    one = np.ones(1)
    masses = (*(Mass(v, v, False, v * one, 0 * one, one) for v in values[chosen].tolist()), *wild)

    rest = mass_numbers(masses, y) == 0
    follows = not chosen or (
        rest.sum() >= _LEAST_REST
        and np.ptp(y[rest]) > 0
        and (dominant < 2 or weight[rest].sum() > 0.1 * weight.sum())
        and all(
            rest[~fold.out].sum() > _LEAST_REST / 3 for fold in plan.folds(6) if plan.has_blocks
        )
    )
    rest_axis = axis
    if axis.whole:
        floor = axis.inner_low
        while floor in values[chosen]:
            floor += 1
        rest_axis = replace(axis, inner_low=min(floor, axis.inner_high))
    support = _few_values(y, weight, axis)
    return Response(axis, atoms, True, masses, bool(follows), rest_axis, support)


def _wild_masses(y: Floats, weight: Floats) -> list[Mass]:
    """On each side, the values past the first great gap. They keep their own share of the law."""
    order = np.argsort(y, kind="stable")
    ordered, few, found = y[order], max(int(_MOST_WILD * len(y)), len(y) >= 20), []
    middle, bulk = ordered[len(y) // 2], ordered[-1 - few] - ordered[few]
    for side, rows in ((-1, order[few::-1]), (1, order[-1 - few :])):
        far = side * (y[rows] - middle)
        # Beside a common value there is no spread to be wild against.
        gaps = (far[1:] > _WILD_GAP * np.maximum(far[:-1], bulk / 2)) & (bulk > 0)
        if not gaps.any():
            continue
        rows = rows[gaps.argmax() + 1 :][::side]
        values, place, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
        part = np.arange(len(values)) * min(_WILD_KERNELS / len(values), 1)
        kernel = part.astype(np.intp)[place]
        weights = np.bincount(kernel, weight[rows])
        if len(values) > _WILD_KERNELS:
            values = np.bincount(kernel, weight[rows] * y[rows]) / weights
            counts = np.ones(len(weights), np.intp)
        # A repeated value is a code, such as a fill value, and stays exact.
        widths = np.where(counts > 1, 0.0, 0.4 * np.abs(values - middle))
        low, high = y[rows].min(), y[rows].max()
        found.append(Mass(float(low), float(high), True, values, widths, weights / weights.sum()))
    return found


def _few_values(y: Floats, weight: Floats, axis: Axis) -> Floats | None:
    values, place = np.unique(y, return_inverse=True)
    counts = np.bincount(place, observations(weight))
    # By Good and Turing's rule, the share of values seen once is the chance of a new one.
    if (
        len(values) > min(_MOST_VALUES, counts.sum() / 5)
        or (counts == 1).sum() > 0.02 * counts.sum()
    ):
        return None
    # Counts may skip a rare value, but not one between two common ones.
    skips = (np.diff(values) > 1) & (np.minimum(counts[1:], counts[:-1]) >= 8)
    return values if skips.any() or not axis.whole else None


def _inferred_axis(y: Floats, weight: Floats, axis: Axis, atoms: Floats) -> Axis:
    """Adds what the data show: whole numbers, counts, and limits at which values pile up."""
    low, high = y.min(), y.max()
    if are_whole(y):
        bounds = float(np.ceil(axis.low)), float(np.floor(axis.high))
        floor = max(bounds[0], 0.0) if low >= 0 else bounds[0]
        axis = Axis(0.0, *bounds, floor, bounds[1], whole=True)
    elif len(y) >= 200 and 0 < low < _CROWDED * (np.quantile(y, 0.05) - low):
        axis = replace(axis, inner_low=max(axis.inner_low, 0.0))

    def is_limit(end: float) -> bool:
        if end in atoms or not axis.whole:
            return end in atoms
        # A scale such as 0/1 or 1 to 5 stops at a common value, where counts would thin out.
        there = weight[y == end]
        common = len(there) >= 10 or there.sum() >= max(5, 0.1 * weight.sum())
        return common or (low == 0 and high == 1)

    if is_limit(low):
        axis = replace(axis, inner_low=float(low))
    if is_limit(high):
        axis = replace(axis, inner_high=float(high))
    return axis


def _clear_atoms(y: Floats, weight: Floats, atoms: Floats) -> Floats:
    """Drops the round numbers on which values merely heap: those should move with the centre."""
    mass = np.array([weight[y == atom].sum() for atom in atoms])
    at_an_end = (atoms == y.min()) | (atoms == y.max())
    return atoms[at_an_end | (mass / weight.sum() >= max(12 / max(len(y), weight.sum()), 0.04))]
