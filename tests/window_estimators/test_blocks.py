"""Searches, held-out laws and effective sizes when rows come in blocks."""

import numpy as np
import pytest
from models import LEVELS, every_window_estimator, make, wave, wave_mean
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import norm

from condist import KernelConditionalDensity, LocalPolynomialCDF
from condist._window_estimators import search

GRID = np.linspace(0.1, 0.9, 9)[:, None]


def grouped(groups, each, correlation, seed=0, *, at_sites=False):
    rng = np.random.default_rng(seed)
    group = rng.permutation(groups * each) % groups
    X = rng.random((groups, 1))[group] if at_sites else rng.random((len(group), 1))
    shared, own = rng.normal(size=groups)[group], rng.normal(size=len(group))
    return (
        X,
        wave_mean(X) + 0.5 * (correlation**0.5 * shared + (1 - correlation) ** 0.5 * own),
        group,
    )


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (LocalPolynomialCDF, {"degree": 0}),
        (LocalPolynomialCDF, {"degree": 1}),
        (KernelConditionalDensity, {"bandwidth_y": 0.3}),
    ],
)
@pytest.mark.parametrize("kind", ["rows", "groups", "runs"])
@pytest.mark.parametrize("weighted", [False, True])
def test_held_out_laws_equal_refits(estimator, options, kind, weighted):
    rng = np.random.default_rng(0)
    X, y = wave(200, 2)
    if kind == "runs":
        y = lfilter([1], [1, -0.97], rng.normal(size=200))
    weight = rng.integers(1, 4, 200) if weighted else np.ones(200)
    model = make(estimator, bandwidth=[0.5, 0.6], periods={1: 1}, **options)
    model.fit(X, y, weight, np.arange(200) % 7 if kind == "groups" else None)
    assert model.holdout_.kind == kind
    law, block = model.held_out_distribution(), model.holdout_.blocks
    for row in range(0, 200, 9):
        kept = np.abs(block - block[row]) > (kind == "runs")
        refit = model.fit(X[kept], y[kept], weight[kept], np.arange(kept.sum()))
        expected = refit.predict_distribution(X[[row]])[0]
        assert_allclose(law[row].cdf(y), expected.cdf(y), atol=1e-9)
        if kind == "rows":
            assert_allclose(law[row].effective_size, expected.effective_size)


def test_of_rows_that_are_equal_by_coincidence_only_one_leaves():
    X, y = np.repeat([[0], [1]], 6, axis=0), np.array([0, 0, 0, 0, 1, 1] * 2)
    law = LocalPolynomialCDF(0.5, degree=0).fit(X, y).held_out_distribution()
    assert_allclose(law.mean(), np.where(y, 1 / 5, 2 / 5))
    assert_allclose(law.effective_size, 5)


@every_window_estimator
def test_effective_size_follows_its_formula(estimator):
    X, y, group = grouped(12, 20, 0.5)
    rows = np.r_[:240, :40]
    model = make(estimator, bandwidth=0.2).fit(X[rows], y[rows], groups=group[rows])
    weights, mates = model.local_weights(GRID).toarray(), group[rows, None] == group[rows]
    covariance = np.where(np.eye(280), 1, model.holdout_.correlation * mates)
    noise = np.einsum("qi,ij,qj->q", weights, covariance, weights)
    assert_allclose(model.predict_distribution(GRID).effective_size, 1 / noise)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
@pytest.mark.parametrize(("groups", "each"), [(200, 5), (60, 300), (6000, 3)])
def test_the_correlation_is_measured(correlation, groups, each):
    X, y, group = grouped(groups, each, correlation, at_sites=each < 10)
    y[0] = 1e9
    model = make(LocalPolynomialCDF, bandwidth=0.1).fit(X, y, groups=group)
    assert model.holdout_.correlation == pytest.approx(correlation, abs=0.13)


def test_the_correlation_of_a_vector_is_its_greatest_even_on_a_circle():
    X, y, group = grouped(100, 8, 0.8, at_sites=True)
    Y = np.c_[np.random.default_rng(1).random(800), y % 6]
    model = make(KernelConditionalDensity, bandwidth=0.1, y_period=[None, 6])
    assert model.fit(X, Y, groups=group).holdout_.correlation == pytest.approx(0.8, abs=0.13)


@every_window_estimator
@pytest.mark.parametrize("at_sites", [False, True])
def test_bands_cover_on_grouped_rows(estimator, at_sites):
    truth, covered = wave_mean(GRID)[:, None] + 0.5 * norm.ppf(LEVELS[1:4]), []
    for seed in range(12):
        X, y, group = grouped(*(80, 6) if at_sites else (12, 40), 0.7, seed, at_sites=at_sites)
        law = make(estimator).fit(X, y, groups=group).predict_distribution(GRID)
        low, high = law.confidence_band(LEVELS[1:4], 0.9)
        covered.append((low <= truth) & (truth <= high))
    assert 0.85 < np.mean(covered) < 0.995


@every_window_estimator
def test_a_column_that_only_identifies_the_group_is_seldom_used(estimator):
    by_rows = by_groups = 0
    for seed in range(8):
        X, y, group = grouped(15, 25, 0.6, seed)
        X = np.c_[X, np.random.default_rng(100 + seed).random(15)[group]]
        by_rows += make(estimator).fit(X, y).bandwidth_[1] < 0.5
        by_groups += make(estimator).fit(X, y, groups=group).bandwidth_[1] < 0.5
    assert by_rows >= 4 and by_groups <= 1


@every_window_estimator
def test_a_search_survives_a_part_that_holds_one_group(estimator, monkeypatch):
    X, y = wave(3000)
    monkeypatch.setattr(search, "_PAIR_BUDGET", 0)
    model = make(estimator).fit(X, y, groups=y == y.min())
    assert np.isfinite(model.predict(GRID)).all()
