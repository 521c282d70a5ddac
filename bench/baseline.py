"""The speed baseline: what an expert writes in an afternoon with Numba and BLAS.

Threaded, vectorised and exact: a full scan per query, over rows sorted by y.
"""

import itertools
import math

import numba
import numpy as np


def exponents(d: int, degree: int) -> np.ndarray:
    """Multi-indices of total order at most `degree`, in lexicographic order."""
    grid = itertools.product(range(degree + 1), repeat=d)
    return np.array([a for a in grid if sum(a) <= degree], dtype=np.int64)


@numba.njit(parallel=True, fastmath=True, cache=False)
def _lp_quantile(
    columns: np.ndarray,
    y: np.ndarray,
    queries: np.ndarray,
    h: float,
    alphas: np.ndarray,
    factorials: np.ndarray,
    levels: np.ndarray,
) -> np.ndarray:
    d, n = columns.shape
    terms = len(alphas)
    out = np.empty((len(queries), len(levels)))
    chunks = 64
    for chunk in numba.prange(chunks):
        distance = np.empty(n)
        inside = np.empty(n + 1, np.int64)
        u = np.empty((d, n))
        basis = np.empty((terms, n))
        weight = np.empty(n)
        for q in range(chunk, len(queries), chunks):
            distance[:] = 0.0
            for j in range(d):
                centre, column = queries[q, j], columns[j]
                for i in range(n):
                    distance[i] = max(distance[i], abs(column[i] - centre))
            k = 0
            for i in range(n):
                inside[k] = i
                k += distance[i] <= h
            for j in range(d):
                for i in range(k):
                    u[j, i] = (columns[j, inside[i]] - queries[q, j]) / h
            for a in range(terms):
                row = basis[a]
                row[:k] = 1.0 / factorials[a]
                for j in range(d):
                    for _ in range(alphas[a, j]):
                        for i in range(k):
                            row[i] *= u[j, i]
            gram = np.empty((terms, terms))
            for a in range(terms):
                for b in range(a + 1):
                    total = 0.0
                    for i in range(k):
                        total += basis[a, i] * basis[b, i]
                    gram[a, b] = gram[b, a] = total
            values, vectors = np.linalg.eigh(gram)
            weight[:k] = 0.0
            for a in range(terms):
                coefficient = np.sum(vectors[a] * vectors[0] / values)
                for i in range(k):
                    weight[i] += coefficient * basis[a, i]
            running, level = 0.0, 0
            for i in range(k):
                running += weight[i]
                while level < len(levels) and running >= levels[level]:
                    out[q, level] = y[inside[i]]
                    level += 1
    return out


def lp_quantile(
    x: np.ndarray,
    y: np.ndarray,
    queries: np.ndarray,
    levels: np.ndarray,
    bandwidth: float,
    degree: int,
) -> np.ndarray:
    """Box-kernel LP quantiles at ascending levels; every window must be well filled."""
    order = np.argsort(y)
    alphas = exponents(x.shape[1], degree)
    factorials = np.array([math.prod(map(math.factorial, a)) for a in alphas], float)
    columns = np.ascontiguousarray(x[order].T)
    return _lp_quantile(columns, y[order], queries, bandwidth, alphas, factorials, levels)


@numba.njit(fastmath=True, inline="always")
def _multiply_kernel(weight: np.ndarray, column: np.ndarray, centre: float, h: float) -> None:
    scale, inverse = 0.75 / h, 1.0 / h
    for i in range(len(weight)):
        gap = abs(column[i] - centre)
        u = min(gap, 1.0 - gap) * inverse
        weight[i] *= scale * max(1.0 - u * u, 0.0)


@numba.njit(parallel=True, fastmath=True)
def _paired(
    xt: np.ndarray, yt: np.ndarray, xq: np.ndarray, yq: np.ndarray, hx: float, hy: float
) -> np.ndarray:
    n, block = xt.shape[1], 1024
    out = np.empty(len(xq))
    for q in numba.prange(len(xq)):
        buffer = np.empty(block)
        numerator = denominator = 0.0
        for start in range(0, n, block):
            stop = min(start + block, n)
            weight = buffer[: stop - start]
            weight[:] = 1.0
            for j in range(len(xt)):
                _multiply_kernel(weight, xt[j, start:stop], xq[q, j], hx)
            for i in range(len(weight)):
                denominator += weight[i]
            for j in range(len(yt)):
                _multiply_kernel(weight, yt[j, start:stop], yq[q, j], hy)
            for i in range(len(weight)):
                numerator += weight[i]
        out[q] = numerator / denominator
    return out


def periodic_density(
    x: np.ndarray, y: np.ndarray, x_query: np.ndarray, y_query: np.ndarray, hx: float, hy: float
) -> np.ndarray:
    """Epanechnikov density at paired points on the unit torus; bandwidths up to 1/2."""
    return _paired(np.ascontiguousarray(x.T), np.ascontiguousarray(y.T), x_query, y_query, hx, hy)


@numba.njit(parallel=True, fastmath=True)
def _kernel_matrix(columns: np.ndarray, queries: np.ndarray, h: float) -> np.ndarray:
    out = np.ones((len(queries), columns.shape[1]))
    for q in numba.prange(len(queries)):
        for j in range(len(columns)):
            _multiply_kernel(out[q], columns[j], queries[q, j], h)
    return out


def periodic_density_grid(
    x: np.ndarray,
    y: np.ndarray,
    x_query: np.ndarray,
    y_grid: np.ndarray,
    hx: float,
    hy: float,
    block: int = 4096,
) -> np.ndarray:
    """The same for every pair of a query and a grid point, as blocked matrix products."""
    numerator = np.zeros((len(x_query), len(y_grid)))
    denominator = np.zeros((len(x_query), 1))
    for start in range(0, len(x), block):
        rows = slice(start, start + block)
        kx = _kernel_matrix(np.ascontiguousarray(x[rows].T), x_query, hx)
        ky = _kernel_matrix(np.ascontiguousarray(y[rows].T), y_grid, hy)
        numerator += kx @ ky.T
        denominator += kx.sum(axis=1, keepdims=True)
    return numerator / denominator
