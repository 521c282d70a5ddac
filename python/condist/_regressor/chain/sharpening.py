"""Narrows a link's windows where that makes held-out responses clearly more likely.

A scalar law is trained on the CRPS, which hardly sees whether separate modes are sharp. In a
chain their sharpness is the dependence between coordinates.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._base.checks import Floats
from ..._base.native import core
from ..fit import RegressorFit
from ..model.shape import Shape

_ROWS, _LEAST_ROWS = 2000, 200
_ROUNDS = 3
# A gain must be this many standard errors. The changes were chosen on the ring of bench/draws.py.
_DOUBT = 1.5


def _steeper(shape: Shape) -> Shape:
    return replace(shape, decay=2.5 * shape.decay)


def _by_columns(shape: Shape) -> Shape:
    """Neighbours are found more by the columns, and less by their centres and scales."""
    derived = np.arange(len(shape.scales)) >= len(shape.coordinates)
    return replace(shape, scales=shape.scales * np.where(derived, 0.4, 1.0))


def _less_shifted(shape: Shape) -> Shape:
    return replace(shape, shift=shape.shift / 3)


def _less_scaled(shape: Shape) -> Shape:
    return replace(shape, scaling=shape.scaling / 2)


_CHANGES: tuple[Callable[[Shape], Shape], ...] = (
    _steeper,
    _by_columns,
    _less_shifted,
    _less_scaled,
)


def sharpened(fit: RegressorFit, threads: int) -> RegressorFit:
    """Only a law that rests on single rows, and mostly on local ones, is changed."""
    law, rows = fit.near, fit.rows
    if not law or fit.far or len(rows.y) < _LEAST_ROWS:
        return fit
    shape = law.parameters.shape
    if shape.pooled and shape.pooled.local_share < 0.5:
        return fit
    stored = np.arange(min(len(law.centres), _ROWS))
    weight = rows.weight[stored] / rows.weight[stored].sum()
    located = fit.prepare(threads)[0].locate_held_out(stored, threads)

    def with_shape(shape: Shape) -> RegressorFit:
        return replace(fit, near=replace(law, parameters=replace(law.parameters, shape=shape)))

    def scores(shape: Shape) -> Floats:
        searchable = with_shape(shape).prepare(threads)[0]
        laws = searchable.laws(searchable.source(located), 0)
        found = laws.read(stored, 0, core.Quantity.log_likelihood, rows.y[stored], threads)
        return found[:, 0].clip(-1e3, 1e3)

    best = scores(shape)
    for _ in range(_ROUNDS):
        before = shape
        for change in _CHANGES:
            gains = scores(change(shape)) - best
            gain = weight @ gains
            if gain > _DOUBT * np.linalg.norm(weight * (gains - gain)) + 1e-3:
                shape, best = change(shape), best + gains
        if shape is before:
            break
    return with_shape(shape)
