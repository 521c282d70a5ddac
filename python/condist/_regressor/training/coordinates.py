"""The coordinates in which neighbours are found, and local fits made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._additive.curves import Curve, Knots
from ..._additive.profiles import Profile, encoded
from ..._additive.screening import most_telling
from ..._base.checks import Flags, Floats, Indices
from .jumps import find_jumps

# Weaker columns than fit in this many coordinates act through the additive trend alone.
_MAX_COORDINATES = 24
_ROWS_PER_COORDINATE = 8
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
        strength: The variance that its column explains in the additive models.
    """

    curves: list[Curve]
    group: Indices
    has_slope: Flags
    strength: Floats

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


def choose_coordinates(
    profiles: Sequence[Profile],
    effects: Sequence[Floats],
    strengths: Floats,
    x: Floats,
    errors: Floats | None,
    rng: np.random.Generator,
) -> Coordinates:
    """The coordinates of the strongest columns, as many as a local method can use.

    Jumps are looked for if there are `errors`: what the `effects` leave of independent rows.
    """
    chosen: list[tuple[Knots, Floats, Floats]] = []
    described: list[tuple[int, bool, float]] = []
    most = int(np.clip(len(x) / _ROWS_PER_COORDINATE, _MAX_ONE_HOT, _MAX_COORDINATES))
    columns = [profile.knots.column for profile in profiles]
    order = most_telling(x[:500, columns], strengths).tolist() if columns else []
    for index in order:
        profile, effect = profiles[index], effects[index]
        blocks = _blocks(profile, effect, len(x), rng)
        if len(described) + sum(values.shape[1] for values, _ in blocks) > most:
            continue
        for block, (values, has_slope) in enumerate(blocks):
            described += [(len(chosen), has_slope, strengths[index])] * values.shape[1]
            bends = profile.kind == "number" and block == 0 and len(profile.knots.at) > 1
            stretched = _stretched(profile, values, effect) if bends else values
            chosen.append((profile.knots, values, stretched))
    if errors is not None:
        # Each has a coordinate of its own, so that a metric can drop a false one.
        for jump in find_jumps([(profiles[k], effects[k]) for k in order], x, errors):
            described.append(
                (len(chosen), True, _JUMP_SHARE * strengths[columns.index(jump.column)])
            )
            knots = Knots(jump.column, np.array([jump.low, jump.high]), 0.0, False)
            chosen.append((knots, _SIDES, _SIDES))
    described = described or [(0, False, 0.0)]
    curves, first = [], 0
    for knots, plain, stretched in chosen:
        outputs = first + np.arange(plain.shape[1])
        both = np.append(outputs, outputs + len(described))
        curves.append(Curve(knots, both, np.hstack([plain, stretched])))
        first += plain.shape[1]
    group, sloped, strength = (np.array(part) for part in zip(*described * 2, strict=True))
    return Coordinates(curves, group, sloped, strength)
