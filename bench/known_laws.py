"""Simulated laws whose means, centiles and tails are known exactly."""

import numpy as np
import pandas as pd
from scipy import stats

# Rating factors, responses and true means.
Book = tuple[pd.DataFrame, np.ndarray, np.ndarray]
CLAIM_SPREAD = 1.3
MEAN_CLAIM = np.exp(CLAIM_SPREAD**2 / 2)


def policies(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Rating factors, with each policy's claim rate and median claim."""
    x = pd.DataFrame(
        {
            "age": rng.integers(18, 85, n),
            "value": rng.lognormal(0.4, 0.6, n).round(2),
            "grade": rng.integers(0, 10, n),
            "area": pd.Categorical(rng.choice(list("ABCDEF"), n)),
            "years": rng.uniform(0.1, 1, n).round(3),
        }
    )
    risk = 0.9 * np.exp((18 - x.age) / 10) + 0.09 * x.grade + 0.08 * x.area.cat.codes
    return x, (x.years * np.exp(risk - 2.3)).to_numpy(), 900 * x.value.to_numpy() ** 0.3


def losses(n: int, rng: np.random.Generator) -> Book:
    x, rate, size = policies(n, rng)
    claims = np.repeat(np.arange(n), rng.poisson(rate))
    total = np.bincount(claims, size[claims] * rng.lognormal(0, CLAIM_SPREAD, len(claims)), n)
    return x, total, rate * size * MEAN_CLAIM


def severities(n: int, rng: np.random.Generator) -> Book:
    x, rate, size = policies(n, rng)
    return x, size * rate * rng.lognormal(0, CLAIM_SPREAD, n), size * rate * MEAN_CLAIM


def counts(n: int, rng: np.random.Generator) -> Book:
    x, rate, _ = policies(n, rng)
    return x, rng.poisson(rate), rate


def rare_events(n: int, rng: np.random.Generator) -> Book:
    x, rate, _ = policies(n, rng)
    return x, (rng.random(n) < rate / 10) * 1.0, rate / 10


# With the rows to fit.
BOOKS = {losses: 20_000, severities: 4_000, counts: 10_000, rare_events: 15_000}


def body_mass(age: np.ndarray, z: np.ndarray) -> np.ndarray:
    """A Box-Cox normal law with an infant peak, and a spread and skew that grow."""
    median = 13.4 + 4.4 * (1 - np.exp(-3.5 * age)) - 3 * (1 - np.exp(-age / 2.2))
    median = median + 7.5 / (1 + np.exp((14 - age) / 3))
    spread, power = 0.08 + 0.045 / (1 + np.exp(7 - age)), -0.3 - 1.1 * (1 - np.exp(-age / 4))
    return median * (1 + power * spread * z) ** (1 / power)


def stature(age: np.ndarray, z: np.ndarray) -> np.ndarray:
    median = 50 + 27 * (1 - np.exp(-1.6 * age)) + 92 * np.tanh(age / 13)
    median = median + 20 / (1 + np.exp(13.5 - age))
    return median * (1 + z * (0.038 + 0.014 * np.exp(-((age - 13.5) ** 2) / 8)))


GROWTH = (body_mass, stature)
NOISES = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "t3": stats.t(3),
    "lognormal": stats.lognorm(1.0),
}
