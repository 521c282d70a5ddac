"""The plan that every stage of every estimator follows."""

from dataclasses import dataclass

import numpy as np

from .._base.checks import Flags, Floats, Indices
from .._base.native import core
from .._input.table import Table


@dataclass(frozen=True)
class Plan:
    """How the distinct rows of a table are held out.

    Attributes:
        leaving: The share of each row's weight that leaves when the row is held out.
    """

    leaving: Floats

    @staticmethod
    def of(table: Table) -> "Plan":
        """Copies of a row go with it, or they would reward a window of no width.

        But where both x and y take few values, equal rows are coincidences, and only one goes.
        """
        weight = table.weight
        if not table.counted or weight.max() == 1:
            return Plan(np.ones(len(weight)))
        coincides = _shared(table.x) & _shared(table.y)
        # A row far heavier than nearly all others is a point mass, which new data will hit again.
        copies = np.minimum(weight, 8 * np.quantile(weight, 0.95, method="lower"))
        return Plan(np.where(coincides, 1.0, copies) / weight)

    def with_recurring_copies(self, table: Table) -> "Plan":
        """Some repeated rows recur in new data too. If most repeat, the table was resampled."""
        given = table.layout.distinct_row
        copies = np.bincount(given[given >= 0])
        return Plan(np.minimum(self.leaving, 1 / copies)) if (copies > 1).mean() < 0.35 else self

    def select(self, rows: Indices | slice) -> "Plan":
        return Plan(self.leaving[rows])

    def folds(self, rows: int) -> list[Indices]:
        """Up to five sets of rows to hold out in turn, with about so many rows in all."""
        size = min(len(self.leaving) // 5, rows)
        return [
            first + np.arange(size) for first in range(0, min(5 * size, rows - size // 2), size)
        ]


def _shared(rows: Floats) -> Flags:
    group = core.group_rows(rows)[0]
    return np.bincount(group)[group] > 1
