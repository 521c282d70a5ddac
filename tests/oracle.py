"""The estimators' formulas, transcribed into NumPy one query at a time. Slow, and plainly right."""

import itertools
import math
from typing import NamedTuple

import numpy as np

POWERS = {"box": 0, "epanechnikov": 1, "biweight": 2, "triweight": 3}
HEIGHTS = {"box": 1 / 2, "epanechnikov": 3 / 4, "biweight": 15 / 16, "triweight": 35 / 32}


def table(values):
    values = np.asarray(values, dtype=float)
    return values[:, None] if values.ndim == 1 else values


def per_column(value, columns):
    return list(value) if np.ndim(value) else [value] * columns


def nearest_gap(a, b, period):
    """a - b on the line, or its image in [-period / 2, period / 2)."""
    if period is None:
        return a - b
    gap = a % period - b % period
    return gap - period * (gap >= period / 2) + period * (gap < -period / 2)


def shape(gap, h, kernel):
    """The kernel of height 1, on the closed support."""
    inside = np.abs(gap) <= h
    return inside * (1 - (np.where(inside, gap, 0) / h) ** 2) ** POWERS[kernel]


def multi_indices(d, degree):
    """Every alpha with |alpha| <= degree, in lexicographic order."""
    return np.array([a for a in itertools.product(range(degree + 1), repeat=d) if sum(a) <= degree])


def basis(u, alphas):
    """V(u), one row per row of u."""
    values = np.ones((len(alphas), len(u)))
    for column, powers in zip(u.T, alphas.T, strict=True):
        values *= np.array([column**p / math.factorial(p) for p in range(powers.max() + 1)])[powers]
    return values.T


class Fit(NamedTuple):
    weights: np.ndarray
    min_eigenvalue: np.ndarray
    valid: np.ndarray


def lp_weights(
    x,
    x_query,
    *,
    bandwidth,
    degree=1,
    kernel="box",
    threshold=None,
    period=None,
    sample_weight=None,
):
    """Dense weights, which are zero for a window that fails."""
    x, x_query = table(x), table(x_query)
    (n, d), m = x.shape, len(x_query)
    h, periods = np.array(per_column(bandwidth, d), dtype=float), per_column(period, d)
    w = np.ones(n) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    counts = np.maximum(w, 1) if np.all(w == np.round(w)) else np.ones(n)
    alphas = multi_indices(d, degree)
    origin = np.eye(len(alphas))[0]
    fit = Fit(np.zeros((m, n)), np.zeros(m), np.zeros(m, dtype=bool))
    for i, query in enumerate(x_query):
        gaps = np.array([nearest_gap(x[:, j], query[j], periods[j]) for j in range(d)])
        k = w / w.sum() * shape(gaps, h[:, None], kernel).prod(axis=0)
        rows = np.flatnonzero(k)
        if not len(rows):
            continue
        v, root = basis(gaps[:, rows].T / h, alphas), np.sqrt(k[rows])
        gram = (v.T * k[rows]) @ v
        fit.min_eigenvalue[i] = max(np.linalg.eigvalsh(gram)[0], 0) / h.prod()
        # V(0)' D^-1 V K, solved without squaring the condition number.
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        weights = root * np.linalg.lstsq((v * root[:, None] / norms).T, origin / norms, 1e-10)[0]
        estimable = np.abs(weights @ v - origin).max() < 1e-7
        if threshold is None:
            fit.valid[i] = estimable and np.sum(weights**2 / counts[rows]) <= 1 + 1e-9
        else:
            fit.valid[i] = estimable and fit.min_eigenvalue[i] >= threshold
        if fit.valid[i]:
            fit.weights[i, rows] = weights
    return fit


def lp_mean(fit, y):
    return fit.weights @ y


def steps(fit, y):
    """The distinct responses and 0, with each query's raw CDF at them."""
    values, ranks = np.unique(np.append(y, 0.0), return_inverse=True)
    weights = np.column_stack([fit.weights, ~fit.valid])
    return values, np.cumsum([np.bincount(ranks, row, len(values)) for row in weights], axis=1)


def lp_cdf(fit, y, t, monotone=True):
    values, sums = steps(fit, y)
    sums = np.column_stack([np.zeros(len(sums)), sums])
    if monotone:
        sums = np.maximum.accumulate(sums, axis=1).clip(0, 1)
    return sums[:, np.searchsorted(values, t, side="right")]


def lp_quantile(fit, y, levels):
    """The first crossing of each level, or infinity if there is none."""
    values, sums = steps(fit, y)
    reached = [sums >= level for level in levels]
    return np.column_stack([np.where(r.any(1), values[r.argmax(1)], np.inf) for r in reached])


def product_kernel(points, rows, bandwidth, period, kernel):
    """The periodised kernel over the bandwidth, for each point and each row."""
    points, rows = table(points), table(rows)
    d = rows.shape[1]
    product = np.ones((len(points), len(rows)))
    for j, h, p in zip(range(d), per_column(bandwidth, d), per_column(period, d), strict=True):
        gap = nearest_gap(points[:, j, None], rows[:, j], p)
        reach = math.floor(h / p + 0.5) if p else 0
        images = [shape(gap + k * (p or 0), h, kernel) for k in range(-reach, reach + 1)]
        product *= sum(images) * HEIGHTS[kernel] / h
    return product


def periodic_density(
    x,
    y,
    x_query,
    y_query,
    *,
    bandwidth_x,
    bandwidth_y,
    kernel="epanechnikov",
    period_x=1.0,
    period_y=1.0,
    min_density=0.0,
    max_density=np.inf,
    grid=False,
    sample_weight=None,
):
    """The clipped density, which is zero for a window that fails."""
    w = np.ones(len(x)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    kx = product_kernel(x_query, x, bandwidth_x, period_x, kernel) * (w / w.sum())
    ky = product_kernel(y_query, y, bandwidth_y, period_y, kernel)
    below = kx.sum(axis=1, keepdims=True)
    above = kx @ ky.T if grid else (kx * ky).sum(axis=1, keepdims=True)
    passes = (below > 0) & (below >= min_density / 2)
    density = np.where(passes, above / np.where(passes, below, 1), 0).clip(0, max_density)
    return density if grid else density[:, 0]
