"""Queries that share a window, whose CRPS is then a convex function of their response alone."""

import numpy as np

from .._base.checks import Floats, Indices
from .._base.native import core

# Between these levels, closer in the tails, a line is within about 1e-4 of a normal law's CRPS.
_LEVELS = (1 - np.cos(np.linspace(0, np.pi, 128))) / 2
# Leaving out a share s of a window multiplies the CRPS by about 1 + 2 s.
_SHARE_STEP = 1e-3


class TiedQueries:
    """Of many queries with equal keys, a few are scored and the others are interpolated.

    Attributes:
        scored: The queries to score, ascending.
    """

    def __init__(self, keys: Floats, y: Floats, leaving: Floats) -> None:
        """`leaving` is the weight that each query takes out of its own window."""
        window = core.group_rows(keys)[0]
        share = leaving / np.bincount(window, leaving)[window]
        group = core.group_rows(np.column_stack([window, share // _SHARE_STEP]))[0]
        self._y = y
        self._groups: list[tuple[Indices, Indices]] = []
        scored = np.ones(len(y), bool)
        for large in np.flatnonzero(np.bincount(group) > len(_LEVELS)):
            members = np.flatnonzero(group == large)
            ranks = np.round(_LEVELS * (len(members) - 1)).astype(np.intp)
            nodes = members[np.unique(np.argsort(y[members], axis=0, kind="stable")[ranks])]
            scored[members] = False
            scored[nodes] = True
            self._groups.append((members, nodes))
        self.scored = np.flatnonzero(scored)

    def fill(self, values: Floats) -> Floats:
        """From a row per scored query to a row per query. Column j follows response j."""
        filled = np.empty((len(self._y), values.shape[1]))
        filled[self.scored] = values
        for members, nodes in self._groups:
            for column, y in zip(filled.T, self._y.T, strict=False):
                ascending = nodes[np.argsort(y[nodes], kind="stable")]
                column[members] = np.interp(y[members], y[ascending], column[ascending])
        return filled
