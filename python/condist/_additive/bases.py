"""The functions of one column that an additive model is made of."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._base.checks import Floats
from .profiles import Profile

# Waves up to each of these orders share a prior variance. Finer detail has one per stretch of the
# column, so that a steep start or a jump does not make the whole curve rough. These were
# chosen on the centiles of bench/truth.py.
_BANDS = (2, 7)
_DECAY = 1.5
_STRETCHES = 4
# Fine detail must show this many times the usual evidence.
_DETAIL_DOUBT = 2.5
_KNOTS_SMOOTHED = 8.0


class Basis(NamedTuple):
    """Functions at a column's slots that share a prior variance, and the evidence it needs."""

    values: Floats
    doubt: float = 1.0


def bases(profile: Profile) -> list[Basis]:
    count, found = len(profile.knots.at), []
    if profile.kind == "category":
        found.append(Basis(np.vstack([np.eye(count) - profile.mass[:-1], np.zeros(count)])))
    elif profile.kind == "angle":
        order = np.repeat(np.arange(1, 13), 2)
        waves = np.cos(profile.score[:, None] * order + np.pi / 2 * (np.arange(len(order)) % 2))
        waves -= (profile.mass[:-1, None] * waves).sum(axis=0)
        waves = np.vstack([waves / order, np.zeros(len(order))])
        found += [Basis(waves[:, :2]), Basis(waves[:, 2:])]
    elif count > 1:
        found.append(Basis(profile.standardised(profile.score[:, None])))
        if count > 4:
            found += _curved(profile)
    if profile.mass[-1] > 0:
        found.append(Basis(np.append(np.zeros(count), 1.0)[:, None] - profile.mass[-1]))
    return [basis for basis in found if basis.values.size]


def _curved(profile: Profile) -> list[Basis]:
    place, inner = _places(profile.knots.at), len(profile.knots.at) - 2
    order = np.arange(1, min(inner - 1, _BANDS[-1]) + 1)
    waves = profile.standardised(np.cos(np.pi * place[:, None] * order)) / order**_DECAY
    # Waves are level at both ends, and these let a curve start or finish steeply.
    ends = profile.standardised(np.column_stack([(1 - place) ** 4, place**4]))
    found = [Basis(np.hstack([ends, waves[:, : _BANDS[0]]])), Basis(waves[:, _BANDS[0] :])]
    if inner - 1 <= _BANDS[-1]:
        return found
    # A bump at each knot, less its smooth part.
    bumps = np.eye(inner)
    bumps = gaussian_filter1d(bumps, 0.6, axis=0) + 3 * gaussian_filter1d(bumps, 1.5, axis=0)
    bumps = np.vstack([bumps[:1], bumps, bumps[-1:]])
    bumps = np.vstack([bumps - (profile.mass[:-1, None] * bumps).sum(axis=0), np.zeros(inner)])
    stretches = np.array_split(0.1 * bumps, min(_STRETCHES, inner // 6), axis=1)
    return found + [Basis(part, _DETAIL_DOUBT) for part in stretches]


def _places(at: Floats) -> Floats:
    """From 0 to 1 over the inner knots: about evenly spaced, yet smooth in the column."""
    logs = np.log(np.diff(at[1:-1]))
    steps = np.exp((logs - gaussian_filter1d(logs, _KNOTS_SMOOTHED, mode="nearest")).clip(-1, 1))
    place = np.cumsum(steps) / steps.sum()
    return np.concatenate([[0.0, 0.0], place, [1.0]])
