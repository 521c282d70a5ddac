"""What users read from a law besides its score: centiles, means, tails and possible values."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from models import make, wave
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from condist import Conformal, DistributionRegressor, KernelConditionalDensity
from condist._regressor.training.context import Recipe

CENTILES = np.array([0.004, 0.09, 0.5, 0.91, 0.996])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **parameters):
    return make(DistributionRegressor, **parameters).fit(np.reshape(X, (len(y), -1)), y)


def test_centiles_of_a_growth_curve_are_smooth_and_close(rng):
    def size(age, z):
        return (10 + 30 * np.sqrt(age)) * np.exp((0.04 + 0.08 * age) * z)

    age, grid = rng.random(4000) ** 1.5, np.linspace(0.005, 0.99, 500)[:, None]
    model = fit(age, size(age, rng.normal(size=4000)))
    found = model.predict(grid, quantiles=CENTILES)
    assert_allclose(found, size(grid, stats.norm.ppf(CENTILES)), rtol=0.04)
    assert (np.diff(found[:, 1:], axis=0) > 0).all()
    low, high = model.predict_distribution([[0.5]]).confidence_band([0.996])
    assert 0.93 * low < size(0.5, stats.norm.ppf(0.996)) < 1.07 * high < 1.2 * low


def test_a_jump_stays_sharp(rng):
    x = rng.random(3000)
    model = fit(x, 3.0 * (x > 0.5) + 0.3 * rng.normal(size=3000))
    assert_allclose(model.predict([[0.2], [0.48], [0.52], [0.8]]), [0, 0, 3, 3], atol=0.2)


def test_a_spread_that_grows_fast_is_narrow_at_its_start(rng):
    x = rng.random(1500)
    model = fit(x, 5 * x + (0.05 + 2 * x) * rng.normal(size=1500))
    assert_allclose(
        model.predict_distribution([[0.05], [0.9]]).standard_deviation(), [0.15, 1.85], 0.25
    )


@pytest.mark.parametrize(
    "noise",
    [stats.norm(), stats.t(4), stats.expon(), stats.lognorm(0.8)],
    ids=lambda n: n.dist.name,
)
def test_the_far_tail_is_as_heavy_as_the_errors(noise, rng):
    x, at = rng.random(6000), np.array([0.2, 0.5, 0.8])
    model = fit(x, 3 * x + (1 + x) * noise.rvs(6000, random_state=rng))
    beyond = noise.sf((model.predict(at[:, None], quantiles=0.999) - 3 * at) / (1 + at))
    assert (np.abs(np.log(beyond / 1e-3)) < np.log(2.5)).all()


def test_a_normal_z_score_of_ten_reads_as_extreme(rng):
    law = fit(rng.random(5000), rng.normal(size=5000)).predict_distribution([[0.5]])
    assert stats.norm.ppf(law.cdf(-10)) < -6.5 and stats.norm.isf(law.ccdf(10)) > 6.5


@pytest.mark.parametrize(
    "noise", [stats.norm(), stats.gamma(3), stats.t(3)], ids=lambda n: n.dist.name
)
def test_a_density_has_no_spike(noise, rng):
    law = fit(rng.random(2000), noise.rvs(2000, random_state=rng)).predict_distribution([[0.5]])[0]
    grid = noise.ppf(np.linspace(0.02, 0.98, 500))
    assert_allclose(law.pdf(grid), noise.pdf(grid), rtol=0.3)


BOOKS = {
    "losses": lambda rate, rng: (rng.random(len(rate)) < rate) * rng.lognormal(-0.5, 1, len(rate)),
    "skewed": lambda rate, rng: rate * rng.lognormal(-0.72, 1.2, len(rate)),
    "counts": lambda rate, rng: rng.poisson(rate),
    "events": lambda rate, rng: rng.random(len(rate)) < rate,
}


@pytest.mark.parametrize("book", BOOKS)
def test_means_balance_follow_the_truth_and_ignore_the_seed(book, rng):
    X = rng.random((6000, 3))
    rate = 0.04 * np.exp(2 * X[:, 0] + X[:, 1] ** 2)
    y = BOOKS[book](rate, rng)
    means, again = (fit(X, y, random_state=seed).predict(X[:1500]) for seed in (0, 1))
    assert abs(means.mean() / rate[:1500].mean() - y.mean() / rate.mean()) < 0.04
    assert np.abs(means - rate[:1500]).mean() < 0.15 * rate.mean()
    assert np.median(np.abs(again / means - 1)) < 0.04


@pytest.mark.parametrize("seed", [2, 4])
def test_balancing_the_means_leaves_a_narrow_far_mode_in_place(seed):
    class Unbalanced(DistributionRegressor):
        _recipe = Recipe(balance=False)

    rng, n = np.random.default_rng(seed), 2000
    x = rng.integers(0, 7, (n, 4)).astype(float)
    to_airport = rng.random(n) < 0.1 + 0.04 * x[:, 0]
    y = np.where(to_airport, rng.normal(17, 0.4, n), rng.lognormal(0.3 * (x[:, 1] > 3), 0.7, n))
    balanced, plain = (
        kind().fit(x, y).predict(x[:300], quantiles=[0.93]).mean()
        for kind in (DistributionRegressor, Unbalanced)
    )
    assert plain == pytest.approx(17, abs=0.5)
    assert balanced == pytest.approx(plain, abs=0.1)


def test_masses_with_unequal_local_shares_leak_nothing_into_the_rest(rng):
    X = rng.random((3000, 2))
    model = fit(X, rng.poisson(0.2 + 0.4 * X[:, 0]))
    (law,) = model._fit.fitted_laws
    shape = law.parameters.shape
    assert len(shape.pooled.masses) > 1
    masses = tuple(
        replace(m, local_share=0.8 * (k == 0)) for k, m in enumerate(shape.pooled.masses)
    )
    shape = replace(shape, pooled=replace(shape.pooled, masses=masses))
    law = replace(law, parameters=replace(law.parameters, shape=shape))
    usual = model.predict_distribution(X).ccdf(2).mean()
    model._fit = replace(model._fit, near=law)
    assert model.predict_distribution(X).ccdf(2).mean() == pytest.approx(usual, rel=0.25)


def test_amounts_that_crowd_against_zero_stay_positive(rng):
    X = rng.random((3000, 1))
    law = fit(X, np.exp(X[:, 0] + 2 * rng.normal(size=3000))).predict_distribution(X[:50])
    assert law.cdf(0.0).max() < 1e-4


def test_a_rare_event_keeps_its_rate(rng):
    X, y = rng.random((3000, 3)), rng.random(3000) < 0.006
    assert_allclose(np.quantile(fit(X, y).predict(X[:500]), [0.25, 0.75]), y.mean(), rtol=0.4)


def test_tied_rows_keep_a_skewed_mean(rng):
    group = np.arange(12000) % 3
    y = rng.lognormal(0.4 * group, 1.5)
    assert_allclose(
        fit(group, y, categorical=[0]).predict([[0], [1], [2]]), np.bincount(group, y) / 4000, 0.12
    )


@pytest.mark.parametrize("wild", [[1e20] * 3, [-9999.0] * 8, [2e4, 3e4, 5e4, 9e4]])
def test_wild_values_keep_their_share_and_spoil_nothing(wild):
    (X, y), new = wave(700), np.array([[0.25], [0.7]])
    clean = fit(X, y).predict(new, quantiles=[0.1, 0.5, 0.9])
    y[100 * np.arange(len(wild)) // 2] = wild
    law = fit(X, y).predict_distribution(new)
    assert_allclose(law.quantiles([0.1, 0.5, 0.9]), clean, atol=0.08)
    assert_allclose(law.cdf(-100) + law.ccdf(100), len(wild) / 700, rtol=0.2)


VALUES = {
    "prices": np.array([4.99, 9.99, 19.99]),
    "coins": np.array([1.0, 2, 5, 10, 20]),
    "two": np.array([-0.3, 7.7]),
    "half steps": np.arange(0, 20) / 2,
    "tenths": np.arange(3, 15) * 0.1,
    "thirds off zero": 0.25 + np.arange(-8, 8) / 3,
    "hundreds": 100.0 * np.arange(5, 40),
    "huge": 1e14 + np.arange(8),
}


@pytest.mark.parametrize("name", VALUES)
def test_a_response_with_few_values_or_on_a_grid_is_discrete_there(name, rng):
    values, x = VALUES[name], rng.random(900)
    y = values[
        np.clip(len(values) * (x + 0.1 * rng.normal(size=900)), 0, len(values) - 1).astype(int)
    ]
    model = fit(x[:700], y[:700])
    law, truth = pickle.loads(pickle.dumps(model.predict_distribution(x[700:, None]))), y[700:]
    assert np.isin(law.sample(50, rng=0), values).mean() > 0.99
    assert (
        np.isin(law.quantiles([0.1, 0.5, 0.9]), values).all() and np.isin(law.mode(), values).all()
    )
    masses = law.pmf(values[:, None])
    assert_allclose(masses.sum(axis=0), 1, atol=0.02)
    assert_allclose(law.cdf(values[1]) - law.cdf(values[0]), masses[1], atol=1e-9)
    assert_allclose(law.log_likelihood(truth), np.log(law.pmf(truth)), atol=1e-6)
    gaps = values[:, None] - law.mean()
    assert np.abs((masses * gaps).sum(axis=0)).max() < 0.02 * np.ptp(values)
    assert_allclose(np.median((masses * gaps**2).sum(axis=0) / law.variance()), 1, atol=0.03)
    low, high = (
        Conformal(model).calibrate(x[700:, None], truth).predict_interval(x[700:, None], 0.8)
    )
    assert ((low <= truth) & (truth <= high)).mean() >= 0.8


def test_fine_rounding_leaves_a_response_continuous(rng):
    law = fit(rng.random(2000), rng.normal(size=2000).round(2)).predict_distribution([[0.5]])
    assert_array_equal(law.pmf(0.25), 0)


def test_a_large_offset_changes_nothing():
    (X, y), (new, truth) = wave(700), wave(300, seed=1)
    plain = fit(X, y).predict_distribution(new).logpdf(truth).mean()
    shifted = fit(X, 1.7e9 + 0.01 * y).predict_distribution(new).logpdf(1.7e9 + 0.01 * truth).mean()
    assert abs(shifted + np.log(0.01) - plain) < 0.02


@pytest.mark.parametrize("bandwidth", [40, 320])
def test_the_circular_mean_is_that_of_the_law(bandwidth):
    model = KernelConditionalDensity(1.0, bandwidth_y=bandwidth, y_period=360)
    law = model.fit([[0], [0]], [80, 100]).predict_distribution([[0]])[0]
    turns = np.exp(1j * np.radians(law.icdf((np.arange(5000) + 0.5) / 5000)))
    assert_allclose(law.mean(), np.angle(turns.mean(), deg=True) % 360, atol=1)
