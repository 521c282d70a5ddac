"""The coordinates in which neighbours are found, and local fits made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._additive.curves import Curve, Knots
from ..._additive.profiles import Profile, encoded
from ..._additive.screening import most_telling
from ..._base.checks import Flags, Floats, Indices
from .context import Context
from .jumps import find_jumps

# Neighbours are found in so many coordinates, and networks read so many. Weaker columns than fit in
# those act through the additive trend alone. From bench/constants.py.
_MOST_SEARCHED, _ROWS_PER_SEARCHED = 24, 8
_MOST_READ, _ROWS_PER_READ = 64, 15
_MAX_ONE_HOT = 8
# Random points on a sphere of this dimension are far enough apart to tell levels from each other.
_CODE_DIMENSIONS = 4
_STRETCH_SHARE = 0.6
# A jump's coordinate below it, above it, and at a blank.
_SIDES = np.array([[-1.0], [1.0], [0.0]])
# Of its column's strength, which a metric starts from.
_JUMP_SHARE = 0.3


@dataclass(frozen=True)
class Coordinates:
    """The coordinates, twice over: plain, then stretched where the additive trend is steep.

    Attributes:
        group: Per coordinate, a number shared by those that share their scale in a metric.
        has_slope: Whether local fits have a slope along it, or only measure distance by it.
        strength: The variance that its column explains.
        searched: Neighbours are found in the first so many. The rest are for the networks.
    """

    curves: list[Curve]
    group: Indices
    has_slope: Flags
    strength: Floats
    searched: int

    @property
    def count(self) -> int:
        """The number of plain coordinates. Coordinate j + count is the stretched j."""
        return len(self.group) // 2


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
        blocks.append((encoded(profile), True))
    elif profile.kind == "category" and count <= _MAX_ONE_HOT:
        hot = np.vstack([np.eye(count), profile.mass[:-1]]) * (2.0 if count == 2 else 1.5)
        blocks += [(hot[:, [level]], True) for level in range(1 if count == 2 else count)]
    elif profile.kind == "category":
        codes = rng.normal(size=(count, _CODE_DIMENSIONS))
        codes /= 2 * np.linalg.norm(codes, axis=1, keepdims=True)
        blocks.append((np.vstack([codes, np.zeros(_CODE_DIMENSIONS)]), False))
        # A rare level's effect is mostly its own rows' noise, which must not become a coordinate.
        known = effect[:-1, :1] * (profile.mass[:-1, None] * rows >= 10)
        blocks.append((profile.standardised(known), False))
    if profile.mass[-1] > 0:
        blocks.append((np.append(np.zeros(count), 2.0)[:, None], True))
    return blocks


def _stretched(profile: Profile, plain: Floats, effect: Floats) -> Floats:
    """A number's coordinate mixed with the length of the path that its effect travels."""
    rise = np.linalg.norm(np.diff(effect[:-1], axis=0), axis=1)
    travelled = profile.standardised(np.append(0, np.cumsum(rise))[:, None])
    return profile.standardised(((1 - _STRETCH_SHARE) * plain + _STRETCH_SHARE * travelled)[:-1])


class _Group(NamedTuple):
    """Coordinates of one column that share their scale in a metric, at the column's slots."""

    knots: Knots
    plain: Floats
    stretched: Floats
    has_slope: bool
    strength: float


def _groups(
    profile: Profile, effect: Floats, strength: float, rows: int, rng: np.random.Generator
) -> list[_Group]:
    groups = [
        _Group(profile.knots, values, values, has_slope, strength)
        for values, has_slope in _blocks(profile, effect, rows, rng)
    ]
    if profile.kind == "number" and len(profile.knots.at) > 1:
        groups[0] = groups[0]._replace(stretched=_stretched(profile, groups[0].plain, effect))
    return groups


def _width(groups: Sequence[_Group]) -> int:
    return sum(group.plain.shape[1] for group in groups)


def _fitting(
    columns: Sequence[list[_Group]], room: float
) -> tuple[list[_Group], list[list[_Group]]]:
    """The groups of the first columns that fit whole, and the other columns."""
    taken: list[_Group] = []
    left = []
    for groups in columns:
        if _width(taken) + _width(groups) <= room:
            taken += groups
        else:
            left.append(groups)
    return taken, left


def choose_coordinates(
    profiles: Sequence[Profile],
    effects: Sequence[Floats],
    strengths: Floats,
    x: Floats,
    errors: Floats | None,
    context: Context,
) -> Coordinates:
    """The coordinates of the strongest columns, as many as the centres can use.

    Jumps are looked for if there are `errors`: what the `effects` leave of independent rows.
    """
    n, columns = len(x), [profile.knots.column for profile in profiles]
    order = most_telling(x[:500, columns], strengths).tolist() if columns else []
    offered = [_groups(profiles[k], effects[k], strengths[k], n, context.rng) for k in order]
    searched, left = _fitting(
        offered, np.clip(n / _ROWS_PER_SEARCHED, _MAX_ONE_HOT, _MOST_SEARCHED)
    )
    if errors is not None and context.recipe.jumps:
        # Each has a coordinate of its own, so that a metric can drop a false one.
        for jump in find_jumps([(profiles[k], effects[k]) for k in order], x, errors):
            knots = Knots(jump.column, np.array([jump.low, jump.high]), 0.0, False)
            strength = _JUMP_SHARE * strengths[columns.index(jump.column)]
            searched.append(_Group(knots, _SIDES, _SIDES, True, strength))
    if not searched:
        return Coordinates([], np.zeros(2, np.intp), np.zeros(2, bool), np.zeros(2), 1)
    room = min(n / _ROWS_PER_READ, _MOST_READ) * context.recipe.network - _width(searched)
    others = [group._replace(stretched=group.plain) for group in _fitting(left, room)[0]]
    return _laid_out(searched + others, _width(searched))


def _laid_out(groups: Sequence[_Group], searched: int) -> Coordinates:
    number = np.tile(np.repeat(np.arange(len(groups)), [g.plain.shape[1] for g in groups]), 2)
    curves = [
        Curve(g.knots, np.flatnonzero(number == k), np.hstack([g.plain, g.stretched]))
        for k, g in enumerate(groups)
    ]
    has_slope = np.array([group.has_slope for group in groups])[number]
    strength = np.array([group.strength for group in groups])[number]
    return Coordinates(curves, number, has_slope, strength, searched)
