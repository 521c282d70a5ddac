"""The laws of held-out queries, on which a shape is judged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base.checks import Floats
from ..._base.native import core
from ..._input.response import Axis
from ..model.shape import Donors
from .context import Context
from .folds import Fold, Law


class HeldOutLaws:
    """The laws of the folds' queries, under any shape with the same metric."""

    def __init__(
        self, law: Law, folds: Sequence[Fold], context: Context, axis: Axis | None = None
    ) -> None:
        self.folds = [fold for fold in folds if len(fold.queries.y)]
        self._donors = [law.native_donors(f.donors, context.threads) for f in self.folds]
        self._axes = [(axis or law.transform.axis).native()]

    def of(self, law: Law, fold: int, rows: Donors, cache_bytes: int) -> core.Laws:
        source = self._donors[fold].laws(law.shape.native(law.correlation), rows.positions.native())
        return core.Laws(source, self._axes, core.Kernel.epanechnikov, cache_bytes)

    def batches(self, law: Law, most: int, cache_bytes: int) -> list[tuple[core.Laws, Donors]]:
        asked = [fold.queries.select(slice(most // len(self.folds))) for fold in self.folds]
        return [(self.of(law, k, rows, cache_bytes), rows) for k, rows in enumerate(asked)]


def only_rest(fold: Fold) -> Fold:
    """The queries whose responses are in no pooled mass, and that are told so."""
    positions = fold.queries.positions
    if not positions.logits.shape[1]:
        return fold
    told = replace(fold.queries, positions=positions._replace(logits=positions.logits * 0 - 30))
    return Fold(fold.donors, told.select(np.flatnonzero(told.mass[:, 0] == 0)))


def log_likelihoods(laws: core.Laws, y: Floats, context: Context) -> Floats:
    quantity = core.Quantity.log_likelihood
    return laws.read(np.arange(len(y)), 0, quantity, y, context.threads)[:, 0]
