"""Proper scores, computed the same way for every model. Lower is better."""

from collections.abc import Iterable

import numpy as np
from tables import Table

LEVELS = (np.arange(50) + 0.5) / 50
DRAWS = 200


def crps(quantiles: np.ndarray, y: np.ndarray) -> float:
    """Mean CRPS from quantiles of shape (rows, len(LEVELS)): twice the mean pinball loss."""
    error = np.ravel(y)[:, None] - quantiles
    return float(2 * np.maximum(LEVELS * error, (LEVELS - 1) * error).mean())


def embed(y: np.ndarray, train: Table) -> np.ndarray:
    """Responses as Euclidean points: angles on the unit circle, the rest standardised."""
    parts = []
    for j, column in enumerate(train.y):
        if column in train.periods:
            angle = 2 * np.pi * y[..., j] / train.periods[column]
            parts += [np.cos(angle), np.sin(angle)]
        else:
            parts.append(y[..., j] / train.y[column].std())
    return np.stack(parts, axis=-1)


def energy(draws: np.ndarray, y: np.ndarray, train: Table) -> float:
    """Mean energy score from independent draws of shape (DRAWS, rows, responses)."""
    draws, y = embed(draws, train), embed(y, train)
    to_truth = np.linalg.norm(draws - y, axis=-1).mean()
    between = np.mean(
        [np.linalg.norm(draws - np.roll(draws, k, axis=0), axis=-1).mean() for k in range(1, 6)]
    )
    return float(to_truth - between / 2)


def geometric_mean(values: Iterable[float]) -> float:
    """NaN if there are no values."""
    logs = np.log(list(values))
    return float(np.exp(logs.mean())) if len(logs) else np.nan
