"""With given bandwidths, the estimators are the functions' formulas."""

import numpy as np
import pytest
from models import KERNELS, LEVELS, quantiles, wave
from numpy.testing import assert_allclose, assert_array_equal

import condist
from condist import KernelConditionalDensity, LocalPolynomialCDF

QUERIES = np.random.default_rng(5).random((25, 2))
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


@every_kernel
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_local_polynomial(kernel, degree, weighted):
    X, y = wave(500, 2)
    y, weight = y.round(1), np.random.default_rng(0).random(500) if weighted else None
    shared = {"bandwidth": [0.4, 0.3], "degree": degree, "kernel": kernel}
    model = LocalPolynomialCDF(**shared, periods={1: 1}).fit(X, y, weight)
    shared |= {"period": [None, 1], "sample_weight": weight}
    levels, t = [0, *LEVELS, 1], np.linspace(-2, 2, 41)
    expected = condist.lp_quantile(X, y, QUERIES, levels, **shared)
    assert_array_equal(model.predict(QUERIES, quantiles=levels), expected)
    law = model.predict_distribution(QUERIES)
    assert_allclose(law.cdf(t[:, None]).T, condist.lp_cdf(X, y, QUERIES, t, **shared), atol=1e-11)
    weights = condist.lp_weights(X, QUERIES, **shared).weights.toarray()
    assert_allclose(model.local_weights(QUERIES).toarray(), weights, atol=1e-11)
    assert_allclose(law.effective_size, 1 / (weights**2).sum(axis=1))


@every_kernel
@pytest.mark.parametrize("bandwidth_y", [[0.1], [0.8], [2.3], [0.3, 0.7]])
def test_periodic_density(kernel, bandwidth_y):
    rng = np.random.default_rng(0)
    X, Y, at = rng.random((300, 2)), *(rng.random((n, len(bandwidth_y))) ** 2 for n in (300, 25))
    shared = {"bandwidth_y": bandwidth_y, "kernel": kernel}
    model = KernelConditionalDensity(0.3, **shared, periods={0: 1, 1: 1}, y_period=1).fit(X, Y)
    expected = condist.periodic_density(X, Y, QUERIES, at, bandwidth_x=0.3, **shared)
    assert_allclose(model.predict_distribution(QUERIES).pdf(at.squeeze()), expected, atol=1e-5)


@every_kernel
def test_a_large_window_stays_close_to_the_formula(kernel):
    X, y = wave(6000)
    model = KernelConditionalDensity(0.3, bandwidth_y=0.2, kernel=kernel).fit(X, y)
    grid = np.linspace(-2, 2, 101)
    shared = {"bandwidth_x": 0.3, "bandwidth_y": 0.2, "period_x": None, "period_y": None}
    expected = condist.periodic_density(X, y, [0.5], grid, grid=True, kernel=kernel, **shared)
    error = np.abs(model.predict_distribution([[0.5]]).pdf(grid) - expected[0]).max()
    assert error < 1e-3
    # Near responses were merged, which shows beyond rounding. A box merges only ties.
    assert error > 1e-5 or kernel == "box"


@pytest.mark.parametrize("degree", [0, 1])
def test_rate_rule_of_the_local_polynomial(degree):
    X, y = wave(256, 2)
    X = X * [10, 0.1] + 7
    model = LocalPolynomialCDF("rate", degree=degree).fit(X, y)
    widths = 256 ** (-1 / (2 * degree + 4)) * np.ptp(X, axis=0)
    assert_allclose(model.bandwidth_, widths)
    given = LocalPolynomialCDF(widths, degree=degree).fit(X, y)
    assert_array_equal(quantiles(model, X[:9]), quantiles(given, X[:9]))


def test_rate_rule_of_the_density():
    X, y = wave(128, 2)
    model = KernelConditionalDensity("rate", periods={1: 24}).fit(X * 10, y)
    assert_allclose(model.bandwidth_, 0.5 * np.array([10 * np.ptp(X[:, 0]), 24]))
    assert_allclose(model.bandwidth_y_, 0.5 * np.ptp(y))


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (LocalPolynomialCDF, {"bandwidth": "scott"}, "bandwidth"),
        (LocalPolynomialCDF, {"bandwidth": 0}, "bandwidth must be positive"),
        (LocalPolynomialCDF, {"bandwidth": [1, 1, 1]}, "bandwidth must be a number or one per"),
        (LocalPolynomialCDF, {"bandwidth": [1, 2], "categorical": [1]}, "bandwidth must lie in"),
        (LocalPolynomialCDF, {"degree": -1}, "degree"),
        (LocalPolynomialCDF, {"degree": "best"}, "degree"),
        (LocalPolynomialCDF, {"kernel": "gaussian"}, "kernel"),
        (LocalPolynomialCDF, {"n_jobs": 0}, "n_jobs"),
        (KernelConditionalDensity, {"bandwidth_y": np.nan}, "bandwidth_y"),
        (KernelConditionalDensity, {"bandwidth_y": 1e6, "y_period": 1}, "bandwidth_y"),
        (KernelConditionalDensity, {"y_period": -1}, "y_period"),
        (KernelConditionalDensity, {"y_period": 9, "y_bounds": (-9, 9)}, "y_bounds and y_period"),
        (KernelConditionalDensity, {"y_bounds": (0, None)}, "outside y_bounds"),
        (KernelConditionalDensity, {"y_bounds": (9, -9)}, "y_bounds must have low below high"),
        (KernelConditionalDensity, {"y_bounds": 0}, "y_bounds must be"),
        (KernelConditionalDensity, {"y_bounds": [(0, [1, 2])]}, "end of y_bounds must be"),
    ],
)
def test_bad_parameters_are_named(estimator, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator(**options).fit(*wave(20, 2))
