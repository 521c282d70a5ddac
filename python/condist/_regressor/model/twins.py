"""Finds the donors whose coordinates equal a query's."""

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import Floats
from .points import identifying
from .shape import Positions


class TwinFinder:
    """A query's centre has seen its twins and theirs have not, so a search could pass them by."""

    def __init__(self, coordinates: Floats, donors: Positions) -> None:
        count = identifying(coordinates).shape[1]
        self._factors = (
            np.random.default_rng(0).integers(2**63, size=count, dtype=np.uint64) * 2 + 1
        )
        self._hashes, first = np.unique(self._hashed(coordinates), return_index=True)
        self._points = donors.points[first]

    def _hashed(self, coordinates: Floats) -> NDArray[np.uint64]:
        bits = (identifying(coordinates).astype(np.float32) + 0.0).view(np.uint32)
        return (bits * self._factors).sum(axis=1)

    def move_onto_twins(self, coordinates: Floats, queries: Positions) -> None:
        """Gives each query that has twins their point."""
        hashes = self._hashed(coordinates)
        found = np.minimum(np.searchsorted(self._hashes, hashes), len(self._hashes) - 1)
        has_twins = self._hashes[found] == hashes
        queries.points[has_twins] = self._points[found[has_twins]]
