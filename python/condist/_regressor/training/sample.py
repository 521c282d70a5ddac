"""The rows that train, in a random order."""

from dataclasses import dataclass

from ..._base.checks import Floats, Indices
from ..._holdout import Plan
from ..._input.table import Table
from .context import Context

# Rows beyond these only serve as neighbours for the centre, which bounds the cost of a fit.
_TRAINING_ROWS = 150_000
# With fewer rows nothing can be held out, and the law is the response's own.
_LEAST_ROWS = 5


@dataclass(frozen=True)
class Sample:
    """A table's rows, shuffled. The first `size` of them train everything.

    Attributes:
        order: The table's row that each is.
        weight: In units of what leaves with a held-out row, on average.
        plan: For the rows that train.
    """

    table: Table
    order: Indices
    x: Floats
    y: Floats
    weight: Floats
    plan: Plan

    @property
    def size(self) -> int:
        return len(self.plan.leaving)

    @property
    def training(self) -> slice:
        return slice(self.size)

    @property
    def can_hold_out(self) -> bool:
        return self.size >= _LEAST_ROWS

    @property
    def leaving(self) -> Floats:
        """The weight that leaves with each training row."""
        return self.weight[self.training] * self.plan.leaving


def shuffled(table: Table, plan: Plan, context: Context) -> Sample:
    order = context.rng.permutation(len(table.x))
    weight = (table.weight / (table.weight * plan.leaving).mean()).clip(1e-12, 1e12)
    training = plan.select(order[:_TRAINING_ROWS])
    return Sample(table, order, table.x[order], table.y[order], weight[order], training)
