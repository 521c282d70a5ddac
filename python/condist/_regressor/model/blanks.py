"""What takes the place of a cell that the fit knows nothing about."""

from dataclasses import dataclass

import numpy as np

from ..._base.checks import Flags, Floats, Indices


@dataclass(frozen=True)
class Fillers:
    """A query with unknown cells gets the even mixture of its laws with typical cells there.

    Attributes:
        typical_rows: Where those cells come from.
        columns: Per column, whether a blank or a new level in it is unknown.
        least_known: Per column, the least value that is not a new level.
    """

    typical_rows: Floats
    columns: Flags
    least_known: Floats

    def completed(self, x: Floats) -> tuple[Floats, Indices | None]:
        """Repeats a row with unknown cells once per typical row. Also says where each starts."""
        unknown = self.columns > (x >= self.least_known)
        if not np.count_nonzero(unknown):
            return x, None
        counts = np.where(unknown.any(axis=1), len(self.typical_rows), 1)
        starts = np.append(0, np.cumsum(counts))
        row = np.repeat(np.arange(len(x)), counts)
        typical = self.typical_rows[np.arange(len(row)) - starts[row]]
        return np.where(unknown[row], typical, x[row]), starts
