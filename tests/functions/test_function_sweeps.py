"""Seeded sweeps against the oracle, on every instruction set."""

import itertools
import math

import numpy as np
import oracle
import pytest
from builds import BUILDS, every_build
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

KERNELS = list(oracle.POWERS)
LAYOUTS = ["uniform", "clustered", "tied", "offset"]
TOLERANCE = 1e-9


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    # The oracle's many small solves are slower on several threads.
    with threadpool_limits(1, user_api="blas"):
        yield


def draw(rng, layout, n, d):
    points = rng.random((n, d))
    if layout == "clustered":
        centres = np.random.default_rng(d).uniform(0.2, 0.8, (3, d))
        clusters = centres[rng.integers(3, size=n)] + 0.08 * rng.normal(size=(n, d))
        return np.where(rng.random((n, 1)) < 0.7, clusters, points)
    if layout == "tied":
        return np.floor(32 * points) / 32
    return points + 1e9 * (layout == "offset")


def draw_widths(rng, layout, typical, d):
    widths = typical * rng.uniform(0.9, 1.2, d)
    # On the lattice of the tied layout, this puts rows exactly on the windows' edges.
    return np.ceil(32 * widths) / 32 if layout == "tied" else widths


def draw_periods(rng, d):
    mixed = [[None, 1.0, 0.75][k] for k in rng.integers(3, size=d)]
    return [None, 1.0, mixed][rng.integers(3)]


def draw_weights(rng, n):
    return [None, rng.integers(4, size=n), rng.exponential(size=n) * 1e-3][rng.integers(3)]


def close(actual, expected, lib):
    assert_allclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE, err_msg=lib.name)


def check_lp(rng, x, queries, **options):
    """Compares every lp_ function with the oracle, and returns which windows passed."""
    y = (x - x.mean(axis=0)).sum(axis=1) + rng.normal(size=len(x))
    if rng.random() < 0.5:
        y = y.round(1)
    t = rng.permutation(np.r_[rng.choice(y, 5), rng.normal(size=rng.integers(40)), 0, -np.inf, 99])
    levels = rng.permutation(np.r_[rng.random(rng.integers(12)), 0.5, 0.5, 0.001, 0.999])
    fit = oracle.lp_weights(x, queries, **options)
    cdfs = {monotone: oracle.lp_cdf(fit, y, t, monotone) for monotone in (True, False)}
    low, high = (oracle.lp_quantile(fit, y, levels + slack) for slack in (-TOLERANCE, TOLERANCE))
    options["fallback"] = "zero"
    for lib in BUILDS:
        found = lib.lp_weights(x, queries, **options)
        assert_array_equal(found.valid, fit.valid, err_msg=lib.name)
        assert np.abs(found.weights.toarray() - fit.weights).max() < TOLERANCE, lib.name
        close(found.min_eigenvalue, fit.min_eigenvalue, lib)
        close(lib.lp_mean(x, y, queries, **options), oracle.lp_mean(fit, y), lib)
        for monotone, expected in cdfs.items():
            close(lib.lp_cdf(x, y, queries, t, monotone=monotone, **options), expected, lib)
        quantiles = lib.lp_quantile(x, y, queries, levels, **options)
        assert np.all((quantiles == low) | (quantiles == high)), lib.name
    return fit.valid


def check_density(x, y, queries, points, **options):
    expected = oracle.periodic_density(x, y, queries, points, **options)
    for lib in BUILDS:
        close(
            lib.periodic_density(x, y, queries, points, fallback="zero", **options), expected, lib
        )
    return expected


@pytest.mark.parametrize("repeat", range(2))
@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("d", range(1, 7))
def test_lp_on_many_rows(d, degree, repeat):
    rng = np.random.default_rng([d, degree, repeat])
    # Steps that differ in d and degree give each of them every layout and every kernel.
    layout = LAYOUTS[(d + degree + 2 * repeat) % 4]
    kernel = "box" if repeat == 0 else KERNELS[1 + (d + degree) % 3]
    terms = math.comb(d + degree, d)
    n, m = rng.integers(2000, 3000), rng.integers(200, 260) if terms < 50 else 60
    share = min(1.0, 12 * (terms + 2) / n)
    typical = share ** (1 / d) / 2 * (1 if kernel == "box" else 1.4)
    valid = check_lp(
        rng,
        draw(rng, layout, n, d),
        draw(rng, layout, m, d),
        bandwidth=draw_widths(rng, layout, max(typical, 0.13 * (layout == "tied")), d),
        degree=degree,
        kernel=kernel,
        period=draw_periods(rng, d),
        sample_weight=draw_weights(rng, n),
    )
    assert valid.mean() > 0.3


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("d", "degree"), list(itertools.product((1, 2, 3), range(3))))
def test_lp_on_wide_windows(d, degree, kernel):
    """Windows of thousands of rows span several blocks, and reach up to a whole period."""
    rng = np.random.default_rng([d, degree, KERNELS.index(kernel)])
    layout, n = rng.choice(LAYOUTS), rng.integers(4100, 9000)
    valid = check_lp(
        rng,
        draw(rng, layout, n, d),
        draw(rng, layout, 25, d),
        bandwidth=rng.choice([0.25, 0.5, 0.75, 1.0], d),
        degree=degree,
        kernel=kernel,
        period=draw_periods(rng, d),
        sample_weight=draw_weights(rng, n),
    )
    assert valid.all()


@pytest.mark.parametrize(
    ("d", "degree", "kernel"), [(1, 1, "box"), (2, 1, "box"), (2, 2, "biweight")]
)
def test_lp_with_more_queries_than_rows(d, degree, kernel):
    rng = np.random.default_rng([d, degree])
    x, queries = rng.random((600, d)), rng.uniform(-0.3, 1.3, (1500, d))
    valid = check_lp(rng, x, queries, bandwidth=0.2, degree=degree, kernel=kernel)
    assert 0.2 < valid.mean() < 0.9


@pytest.mark.parametrize(("d", "degree"), [(1, 6), (2, 4), (9, 1), (9, 2), (20, 0), (20, 1)])
def test_lp_on_high_degrees_and_many_columns(d, degree):
    rng = np.random.default_rng([d, degree])
    x, queries = rng.random((1500, d)), rng.uniform(0.4, 0.6, (20, d))
    assert check_lp(rng, x, queries, bandwidth=0.47, degree=degree).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("d", "degree"), [(1, 0), (1, 2), (2, 1), (3, 1)])
def test_lp_with_a_threshold(d, degree, kernel):
    rng = np.random.default_rng([d, degree])
    x, queries = draw(rng, "clustered", 1500, d), rng.random((100, d))
    options = {"bandwidth": 0.2, "degree": degree, "kernel": kernel}
    options["sample_weight"] = draw_weights(rng, len(x))
    threshold = np.median(oracle.lp_weights(x, queries, **options).min_eigenvalue)
    assert check_lp(rng, x, queries, threshold=threshold, **options).sum() == 50


@pytest.mark.parametrize(
    "n", [*range(1, 19), 31, 32, 33, 63, 64, 65, 127, 129, 511, 512, 513, 4097]
)
def test_every_remainder(n):
    rng = np.random.default_rng(n)
    x, y, m = rng.random((n, 2)), rng.random(n), 1 + n % 13
    queries = np.r_[x[:1], rng.random((m - 1, 2))]
    assert check_lp(rng, x, queries, bandwidth=1.0, degree=n % 3, kernel=KERNELS[n % 4])[0]
    for grid, count in (False, m), (True, 1 + n % 70):
        options = {"bandwidth_x": 0.55, "bandwidth_y": 0.55, "kernel": KERNELS[n % 4]}
        assert check_density(x, y, queries, rng.random(count), grid=grid, **options).any()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("d", "q"), [(1, 1), (1, 2), (2, 1), (2, 3), (3, 2), (4, 1), (5, 2), (6, 1)]
)
def test_density_on_many_rows(d, q, kernel):
    rng = np.random.default_rng([d, q, KERNELS.index(kernel)])
    layout = LAYOUTS[(d + q + KERNELS.index(kernel)) % 4]
    n, m = rng.integers(1500, 2600), rng.integers(100, 220)
    x, y, queries = draw(rng, layout, n, d), draw(rng, layout, n, q), draw(rng, layout, m, d)
    for grid, count in (False, m), (True, rng.integers(33, 150)):
        expected = check_density(
            x,
            y,
            queries,
            draw(rng, layout, count, q),
            bandwidth_x=draw_widths(rng, layout, 0.05 ** (1 / d) / 2, d),
            bandwidth_y=draw_widths(rng, layout, 0.1 ** (1 / q) / 2, q),
            kernel=kernel,
            period_x=draw_periods(rng, d),
            period_y=draw_periods(rng, q),
            min_density=rng.choice([0, 0.731]),
            max_density=rng.choice([1.5, np.inf]),
            grid=grid,
            sample_weight=draw_weights(rng, n),
        )
        assert np.mean(expected > 0) > 0.2


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [0.25, 0.5, 0.75, 1.0, 1.5, 2.625])
@pytest.mark.parametrize("layout", ["uniform", "tied"])
def test_density_sums_every_image(layout, bandwidth, kernel):
    rng = np.random.default_rng(0)
    x, y, queries, points = (5 * draw(rng, layout, n, 2) - 2 for n in (300, 300, 40, 40))
    for grid in False, True:
        options = {"bandwidth_x": bandwidth, "bandwidth_y": [bandwidth, 0.5], "kernel": kernel}
        assert check_density(x, y, queries, points, grid=grid, **options).all()


@every_build
@pytest.mark.parametrize(("d", "degree"), [(1, 0), (1, 1), (1, 3), (2, 1), (3, 2), (5, 1)])
def test_results_do_not_depend_on_threads(lib, d, degree):
    rng = np.random.default_rng([d, degree])
    x, y, weight = draw(rng, "clustered", 20_000, d), rng.random(20_000), draw_weights(rng, 20_000)
    queries, t = rng.uniform(-0.2, 1.2, (300, d)), rng.random(300)
    h = 0.02 ** (1 / d) / 2

    def results(n_jobs):
        shared = {"sample_weight": weight, "n_jobs": n_jobs}
        lp = {"bandwidth": h, "degree": degree, "kernel": KERNELS[d % 4 * (d > 1)], **shared}
        density = {"bandwidth_x": h, "bandwidth_y": 0.1, "period_x": None, **shared}
        found = lib.lp_weights(x, queries, **lp)
        return [
            found.weights.data,
            found.weights.indices,
            found.min_eigenvalue,
            found.valid,
            lib.lp_mean(x, y, queries, **lp),
            lib.lp_cdf(x, y, queries, t[:9], **lp),
            lib.lp_quantile(x, y, queries, t[:9], **lp),
            lib.lp_sample(x, y, queries, 5, rng=1, **lp),
            lib.periodic_density(x, y, queries, t, **density),
            lib.periodic_density(x, y, queries, t[:40], grid=True, **density),
        ]

    alone = results(1)
    for n_jobs in 2, 5:
        for actual, expected in zip(results(n_jobs), alone, strict=True):
            assert_array_equal(actual, expected)
