"""The rows that train, in a random order."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.checks import Flags, Floats
from ..._holdout import Plan
from ..._input.table import Table
from ..model.law import StoredRows
from .context import Context
from .response import Response, describe

#: How many rows are held out to train and calibrate a shape.
HELD_OUT_ROWS = 4000
# Rows beyond these only serve as neighbours for the centre, which bounds the cost of a fit.
_TRAINING_ROWS = 150_000
# With fewer rows nothing can be held out, and the law is the response's own.
_LEAST_ROWS = 5
# With fewer independent units, a fifth of them is too few to calibrate on and too many to spare.
_UNITS_FOR_A_RESERVE = 600
# With this many independent rows, in all and per column, outer folds moved the width by 1% on
# average over the tuning tables, and a reserve cost 0.5% of the score.
_AMPLE_ROWS, _AMPLE_PER_COLUMN = 300, 15


@dataclass(frozen=True)
class Sample:
    """A table's rows, shuffled. The first `size` of them train everything.

    Attributes:
        rows: Their weights sum to the number of equal rows that would be as informative.
        plan: In the same order.
        reserved: The training rows that tune nothing, so that they can calibrate.
    """

    table: Table
    rows: StoredRows
    plan: Plan
    reserved: Flags
    response: Response

    def centred(self) -> "Sample":
        """With weight only on the rows that the centre rests on."""
        weight = self.rows.weight * self.response.centred(self.rows.y[:, 0])
        return replace(self, rows=replace(self.rows, weight=weight))

    @property
    def size(self) -> int:
        return len(self.reserved)

    @property
    def training(self) -> slice:
        return slice(self.size)

    @property
    def weight(self) -> Floats:
        """Of the training rows."""
        return self.rows.weight[self.training]

    @property
    def tuning_weight(self) -> Floats:
        return np.where(self.reserved, 0.0, self.weight)

    @property
    def can_hold_out(self) -> bool:
        return self.size >= _LEAST_ROWS and bool(np.ptp(self.plan.block[self.training]))

    @property
    def units(self) -> float:
        """How many equal and independent blocks the training rows are worth."""
        weight = self.weight
        if not self.plan.has_blocks:
            return float(weight.sum())
        return float(
            weight.sum() ** 2 / (np.bincount(self.plan.block[self.training], weight) ** 2).sum()
        )

    @property
    def is_ample(self) -> bool:
        """Whether tuning flatters the held-out errors too little to need measuring."""
        wanted = max(_AMPLE_ROWS, _AMPLE_PER_COLUMN * self.rows.x.shape[1])
        return not self.plan.has_blocks and self.units >= wanted

    @property
    def is_small(self) -> bool:
        return self.units < _UNITS_FOR_A_RESERVE and not self.is_ample

    def under(self, plan: Plan) -> "Sample":
        """The same rows with another plan, and a reserve if they need one and can spare it."""
        sample = replace(self, plan=plan, reserved=np.zeros(self.size, bool))
        cannot_spare = (sample.is_small and plan.kind != "clusters") or self.size < _LEAST_ROWS**3
        if cannot_spare or sample.is_ample:
            return sample
        if plan.has_blocks:
            return replace(sample, reserved=plan.block[self.training] % 5 == 4)
        place = np.arange(self.size)
        return replace(sample, reserved=(place % 5 == 4) & (place < HELD_OUT_ROWS))


def shuffled(table: Table, plan: Plan, context: Context) -> Sample:
    order = context.rng.permutation(len(table.x))
    weight = table.weight / table.weight.max()
    weight = (weight * (weight.sum() / (weight**2 * plan.leaving).sum())).clip(1e-12, 1e12)
    rows = StoredRows(table.x[order], table.y[order], weight[order], order.astype(np.int32))
    none = np.zeros(min(len(order), _TRAINING_ROWS), bool)
    response = describe(table.y[:, 0], table.weight, table.axes[0], plan)
    return Sample(table, rows, plan, none, response).under(plan.select(order))
