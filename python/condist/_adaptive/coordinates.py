"""The coordinates in which neighbours are found, and local polynomials fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Indices
from .curves import Curve, curve
from .knobs import k
from .profile import Profile, encoded

_MAX_ONE_HOT = 8
# Random points on a sphere of this dimension are far enough apart to tell levels from each other.
_CODE_DIMENSIONS = 4


@dataclass(frozen=True)
class Coordinates:
    """Attributes, one per coordinate:

    column: The table's column that it comes from.
    group: Coordinates of one group share their scale in the metric.
    has_slope: Whether local polynomials use it, or only distances.
    strength: The variance that its column explains in the additive models.
    """

    curves: list[Curve]
    column: Indices
    group: Indices
    has_slope: np.ndarray
    strength: Floats


def _blocks(
    profile: Profile, effect: Floats, rows: int, rng: np.random.Generator
) -> list[tuple[Floats, bool]]:
    """The column's groups of coordinates at its slots, and whether each has slopes."""
    count = len(profile.knots.at)
    blocks = []
    if profile.kind == "angle":
        circle = np.column_stack([np.cos(profile.score), np.sin(profile.score)])
        blocks.append((np.vstack([circle, np.zeros(2)]), True))
    elif profile.kind == "number" and count > 1:
        base = encoded(profile)
        if share := k("xwarp", 0.0):
            rise = np.sqrt((np.diff(effect[:-1], axis=0) ** 2).sum(axis=1))
            learned = profile.standardised(np.append(0, np.cumsum(rise))[:, None])
            base = profile.standardised(((1 - share) * base + share * learned)[:-1])
        blocks.append((base, True))
    elif profile.kind == "category" and count <= k("onehot", _MAX_ONE_HOT):
        hot = np.vstack([np.eye(count), profile.mass[:-1]]) * (2.0 if count == 2 else 1.5)
        blocks += [(hot[:, [level]], True) for level in range(1 if count == 2 else count)]
    elif profile.kind == "category":
        codes = rng.normal(size=(count, _CODE_DIMENSIONS))
        codes /= np.linalg.norm(codes, axis=1, keepdims=True)
        blocks.append((np.vstack([codes * k("code", 0.5), np.zeros(_CODE_DIMENSIONS)]), False))
        # A rare level's effect is mostly its own rows' noise, which must not become a coordinate.
        known = effect[:-1, :1] * (profile.mass[:-1, None] * rows >= 10)
        blocks.append((profile.standardised(known), False))
    if profile.mass[-1] > 0:
        blocks.append((np.append(np.zeros(count), 2.0)[:, None], True))
    return blocks


def choose(
    profiles: Sequence[Profile],
    effects: Sequence[Floats],
    strengths: Floats,
    rows: int,
    rng: np.random.Generator,
) -> Coordinates:
    """The coordinates of the strongest columns, as many as a local method can use."""
    curves: list[Curve] = []
    described: list[tuple[int, int, bool, float]] = []
    for index in np.argsort(-strengths.round(9), kind="stable"):
        profile = profiles[index]
        blocks = _blocks(profile, effects[index], rows, rng)
        if len(described) + sum(values.shape[1] for values, _ in blocks) > k("maxdim", 24):
            continue
        for values, has_slope in blocks:
            entry = profile.knots.column, len(curves), has_slope, strengths[index]
            curves.append(curve(profile.knots, len(described), values))
            described += [entry] * values.shape[1]
    column, group, has_slope, strength = map(np.array, zip(*described or [(0, 0, False, 0.0)]))
    return Coordinates(curves, column, group, has_slope, strength)
