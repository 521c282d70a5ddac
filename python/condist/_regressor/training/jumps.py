"""Finds the values of a column at which the response jumps, in all the rows or a part of them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._additive.profiles import Profile
from ..._base.checks import Flags, Floats, Indices

# These bound the cost.
_ROWS, _COLUMNS, _PARTING_COLUMNS, _MOST_JUMPS = 3000, 8, 4, 8
# Between fewer values every gap is wide already.
_LEAST_VALUES = 30
_LEAST_WINDOW = 8
# In standard errors: of the quick search, and of the careful fit that follows it. With a cubic, or
# less evidence, steep curves in the tuning tables passed for jumps and lost up to 5%.
_LEAST_HINT, _LEAST_EVIDENCE, _DEGREE = 3.3, 4.8, 5


class Jump(NamedTuple):
    """It lies between `low` and `high`."""

    evidence: float
    column: int
    low: float
    high: float


def find_jumps(ranking: Sequence[tuple[Profile, Floats]], x: Floats, errors: Floats) -> list[Jump]:
    """The clearest. `ranking` has columns and their additive effects, by falling strength.

    `errors` are what those leave of the rows `x`, or NaN for a row to skip.
    """
    rows = np.flatnonzero(~np.isnan(errors))[:_ROWS]
    columns = [x[rows, profile.knots.column] for profile, _ in ranking[:_COLUMNS]]
    effects = [
        np.interp(column, profile.knots.at, effect[:-1, 0])
        for column, (profile, effect) in zip(columns, ranking, strict=False)
    ]
    highs: list[Flags] = [effect > 0 for effect in effects[:_PARTING_COLUMNS]]
    found: list[Jump] = []
    for k, (column, (profile, _)) in enumerate(zip(columns, ranking, strict=False)):
        if profile.kind != "number":
            continue
        order = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
        values, y = column[order], (errors[rows] + effects[k])[order]
        if np.count_nonzero(np.diff(values)) < _LEAST_VALUES:
            continue
        halves = [high[order] == side for high in highs[:k] + highs[k + 1 :] for side in (0, 1)]
        for part in (np.ones(len(y), bool), *halves):
            found += _jumps(profile.knots.column, values[part], y[part], depth=3)
    return _distinct(sorted(found, reverse=True), x, rows)[:_MOST_JUMPS]


def _wide_window(rows: int) -> float:
    return float(rows**0.6)


def _distinct(jumps: Sequence[Jump], x: Floats, rows: Indices) -> list[Jump]:
    """Without those that have hardly a row between them and an earlier one."""
    kept: list[Jump] = []
    for jump in jumps:
        column = x[rows, jump.column]
        apart = (
            np.count_nonzero((column > other.low) != (column > jump.low))
            for other in kept
            if other.column == jump.column
        )
        if all(between > _wide_window(len(rows)) / 2 for between in apart):
            kept.append(jump)
    return kept


def _jumps(column: int, x: Floats, y: Floats, depth: int) -> Iterator[Jump]:
    """The likeliest as x ascends, then those on its two sides."""
    hint, at, window = _likeliest(x, y) if depth and len(x) > 6 * _LEAST_WINDOW else (0.0, 0, 0)
    if hint < _LEAST_HINT:
        return
    near = slice(at - 2 * window, at + 2 * window)
    size, noise, error = _step(x[near], y[near])
    if (evidence := round(size / error, 6)) > _LEAST_EVIDENCE:
        # The noisier the rows, the less exactly they place it.
        blur = min(math.floor((2 * noise / size) ** 2), window)
        yield Jump(evidence, column, float(x[at - 1 - blur]), float(x[at + blur]))
        for side in (slice(at), slice(at, None)):
            yield from _jumps(column, x[side], y[side], depth - 1)


def _likeliest(x: Floats, y: Floats) -> tuple[float, int, int]:
    """Its hint, the first row past it, and the window that shows it.

    A third difference of four windows' means cancels a parabola, and not a jump.
    """
    # A median of three removes lone outliers and keeps a jump.
    y = np.maximum(np.minimum(y[:-2], y[2:]), np.minimum(np.maximum(y[:-2], y[2:]), y[1:-1]))
    sums = np.cumsum([np.append(0, y), np.append(0, y**2)], axis=1)
    rises, wide, found = x[1:] > x[:-1], round(_wide_window(len(x))), []
    # The narrow window reaches nearer to the ends.
    for k in {wide, max(wide // 3, _LEAST_WINDOW)}:
        means, squares = (sums[:, k:] - sums[:, :-k]) / k
        variances = np.maximum(squares - means**2, 1e-12)
        a, b, c, d = (slice(j * k, len(means) - (3 - j) * k) for j in range(4))
        difference = means[a] - means[d] + 3 * (means[c] - means[b])
        noise = variances[a] + variances[d] + 9 * (variances[b] + variances[c])
        ratios = (difference**2 / noise * rises[2 * k : 2 * k + len(noise)]).round(6)
        best = int(ratios.argmax())
        # Neighbouring medians are correlated, which makes a mean's variance 2.5 times as large.
        found.append((math.sqrt(ratios[best] * k / 2.5), 2 * k + 1 + best, k))
    return max(found)


def _step(x: Floats, y: Floats) -> tuple[float, float, float]:
    """The size of a step after half the rows, their noise, and its standard error.

    A smooth curve takes what it can, and outliers count for little.
    """
    basis = np.polynomial.legendre.legvander(2 * (x - x[0]) / (x[-1] - x[0]) - 1, _DEGREE)
    basis = np.column_stack([basis, np.arange(len(x)) >= len(x) // 2])
    weight, ridge = np.ones(len(x)), 1e-9 * np.eye(basis.shape[1])
    for _ in range(4):
        weighted = basis * weight[:, None]
        inverse = np.linalg.inv(np.einsum("ia,ib->ab", weighted, basis) + ridge)
        fit = np.einsum("ab,b->a", inverse, np.einsum("ia,i->a", weighted, y))
        errors = y - np.einsum("ia,a->i", basis, fit)
        misses = np.abs(errors)
        noise = 1.5 * float(np.sort(misses)[len(x) // 2]) + 1e-6
        weight = 1 / np.hypot(1, misses / (2 * noise))
    pulls = np.einsum("ia,a->i", weighted, inverse[-1]) * np.maximum(misses, noise)
    # Rows of one site or patient lie together along x and share their errors, which mimics steps.
    tame = errors.clip(-2 * noise, 2 * noise)
    shared = sum((tame[lag:] * tame[:-lag]).sum() for lag in (1, 2, 3)) / ((tame**2).sum() + 1e-30)
    variance = (pulls**2).sum() * (1 + 4 * max(shared, 0)) / (1 - len(fit) / len(x))
    return abs(float(fit[-1])), noise, math.sqrt(variance) + 1e-12
