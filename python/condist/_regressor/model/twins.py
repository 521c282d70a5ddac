"""Finds the donors whose coordinates equal a query's."""

import numpy as np

from ..._base.checks import Floats
from .shape import Positions


class TwinFinder:
    """A query's centre has seen its twins and theirs have not, so a search could pass them by."""

    def __init__(self, donors: Positions, coordinates: int) -> None:
        self._count = coordinates
        self._factors = (
            np.random.default_rng(0).integers(2**63, size=coordinates, dtype=np.uint64) * 2 + 1
        )
        self._hashes, first = np.unique(self._hashed(donors.points), return_index=True)
        self._derived = donors.points[first, coordinates:]

    def _hashed(self, points: Floats) -> np.ndarray:
        bits = (points[:, : self._count].astype(np.float32) + 0.0).view(np.uint32)
        return (bits * self._factors).sum(axis=1)

    def move_onto_twins(self, queries: Positions) -> None:
        """Gives each query that has twins their point."""
        hashes = self._hashed(queries.points)
        found = np.minimum(np.searchsorted(self._hashes, hashes), len(self._hashes) - 1)
        has_twins = self._hashes[found] == hashes
        queries.points[has_twins, self._count :] = self._derived[found[has_twins]]
