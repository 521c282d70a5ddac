"""A centre from small neural networks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import Floats, Indices
from ..._base.native import core
from .centres import Estimate, HeldOut, Known, Predictor


@dataclass(frozen=True)
class NetworkCentre:
    """The mean of networks that each learned without a fold of the rows.

    Attributes:
        coordinates: Those it reads, before the trend.
        weights: A row per member. See `NetworkLayout` in the core.
        error: The root mean square of the members' held-out errors.
        usual_scale: The members' mean log scale over the rows.
    """

    coordinates: Indices
    targets: int
    weights: NDArray[np.float32]
    error: float = 1.0
    usual_scale: float = 0.0

    searches = False

    @property
    def freedom(self) -> float:
        """The held-out rows chose only when training stopped, though among many fits."""
        return 3.0

    @cached_property
    def _native(self) -> core.Networks:
        return core.Networks(len(self.coordinates) + self.targets, self.targets, self.weights)

    def members(self, coordinates: Floats, trend: Floats, threads: int) -> Floats:
        """Of shape (rows, members, outputs). The last output is the log scale."""
        inputs = np.concatenate([coordinates, trend], axis=1)
        return self._native.predict(inputs, threads)

    def estimate(self, members: Floats) -> Estimate:
        count = members.shape[1]
        mean = members.sum(axis=1) / count
        gaps = (members - mean[:, None])[:, :, :-1]
        variance = np.einsum("imc,imc->i", gaps, gaps) / ((count - 1) * self.error**2)
        log_scale = mean[:, -1] - self.usual_scale
        return Estimate(mean[:, :-1], variance, np.zeros(len(mean)), log_scale)

    def predictor(self, known: Known, threads: int) -> Predictor:
        return lambda features, threads: self.estimate(
            self.members(
                features.coordinates.take(self.coordinates, axis=1), features.trend, threads
            )
        )

    def held_out(self, known: Known, held_out: HeldOut, rows: Indices, threads: int) -> Estimate:
        if held_out.network is not None:
            return Estimate._make(part[rows] for part in held_out.network)
        points = known.points.of(rows, self.coordinates)
        return self.estimate(self.members(points, known.trend[rows], threads))
