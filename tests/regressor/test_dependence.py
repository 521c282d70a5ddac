"""The regressor's laws hold on rows unlike its own: new sites, later rows, far queries."""

import numpy as np
import pandas as pd
import pytest
from models import make
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from condist import DistributionRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **given):
    return make(DistributionRegressor).fit(X, y, **given)


def smooth(X):
    return np.sin(6 * X[:, 0]) + X[:, 1]


def independent(n, rng, noise=0.2):
    X = rng.random((n, 3))
    return X, smooth(X) + noise * rng.normal(size=n)


def coverage(model, X, y):
    low, high = model.predict_distribution(X).interval(0.9)
    return ((low <= y) & (y <= high)).mean()


def width(model, X):
    return np.diff(model.predict_distribution(X).interval(0.9), axis=0)[0]


@pytest.mark.parametrize("jitter", [0, 1e-7, 1e-3])
def test_repeated_readings_give_wide_laws_at_new_sites_and_sharp_ones_at_known_sites(jitter, rng):
    (X, y), site = independent(200, rng), rng.permutation(800) % 200
    model = fit(X[site] + jitter * rng.normal(size=(800, 3)), y[site] + 0.02 * rng.normal(size=800))
    assert model.holdout_.kind == "clusters"
    assert 0.84 < coverage(model, *independent(1000, rng)) < 0.98
    assert np.median(width(model, X)) < 0.2


def sites(count, rows, rng):
    site = np.repeat(np.arange(count), rows)
    X = np.column_stack([rng.random((len(site), 2)), rng.random(count)[site]])
    return (
        X,
        smooth(X) + 0.5 * rng.normal(size=count)[site] + 0.2 * rng.normal(size=len(site)),
        site,
    )


@pytest.mark.parametrize("told", ["groups", "order", "nothing"])
def test_a_column_that_marks_sites_does_not_narrow_the_law_at_new_ones(told, rng):
    covered = []
    # With 30 sites, one fit's coverage varies by five points.
    for _ in range(6):
        X, y, site = sites(30, 15, rng)
        rows = slice(None) if told == "order" else rng.permutation(len(y))
        model = fit(X[rows], y[rows], groups=site[rows] if told == "groups" else None)
        covered.append(coverage(model, *sites(500, 1, rng)[:2]))
    assert 0.83 < np.mean(covered) < 0.97


def test_few_groups_count_as_few_rows(rng):
    X, y, site = sites(8, 60, rng)
    assert fit(X, y, groups=site).predict_distribution(X[:20]).effective_size.max() < 25


def test_a_category_that_names_the_groups_is_not_counted_twice(rng):
    X, y, site = sites(60, 8, rng)
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(site=pd.Categorical(site))
    new = frame[:50].assign(site=pd.Categorical([99] * 50))
    # The site's effect and the noise together have a 90% range of 1.77.
    assert_allclose(np.median(width(fit(frame, y, groups=site), new)), 1.77, rtol=0.25)


def test_later_rows_of_a_series(rng):
    hour = np.arange(4000)
    weather, noise = (lfilter([0.2], [1, -0.98], rng.normal(size=4000)) for _ in range(2))
    X = np.column_stack([hour % 24, hour // 24 % 125, weather])
    y = np.sin(hour * np.pi / 12) + weather + 0.5 * noise
    model = fit(X[:3000], y[:3000])
    assert model.holdout_.kind == "runs"
    # The test rows hold only about ten independent errors, so the true law also misses its 90%.
    true_coverage = np.mean(np.abs(noise[3000:]) < 1.645)
    assert coverage(model, X[3000:], y[3000:]) > true_coverage - 0.08
    assert (
        np.abs(model.predict(X[3000:]) - y[3000:]).mean() < 1.2 * np.abs(0.5 * noise[3000:]).mean()
    )


@pytest.mark.parametrize("key", [0, 1, "y"])
def test_sorting_independent_rows_changes_nothing(key, rng):
    (X, y), new = independent(700, rng), independent(20, rng)[0]
    order = np.argsort(y if key == "y" else X[:, key])
    assert_allclose(fit(X[order], y[order]).predict(new), fit(X, y).predict(new))


@pytest.mark.parametrize("share", [0.1, 0.4, 1.0])
def test_repeats_equal_weights_and_do_not_narrow_a_new_rows_law(share, rng):
    (X, y), (new, truth) = independent(700, rng), independent(1500, rng)
    rows = np.append(np.arange(700), np.arange(int(700 * share)))
    repeated, weighted = fit(X[rows], y[rows]), fit(X, y, sample_weight=np.bincount(rows))
    assert_allclose(repeated.predict(new), weighted.predict(new))
    assert 0.86 < coverage(repeated, new, truth) < 0.94


def test_a_row_that_repeats_is_expected_to_repeat_again(rng):
    X, y = independent(700, rng)
    model = fit(X, y, sample_weight=1 + (np.arange(700) % 3 == 0))
    assert np.median(np.abs(model.predict(X[:50], quantiles=0.5) - y[:50])) < 0.02


@pytest.mark.parametrize(("rows", "columns"), [(30, 20), (50, 120)])
def test_few_rows_and_many_columns(rows, columns, rng):
    covered = []
    for _ in range(6):
        X = rng.normal(size=(rows + 200, columns))
        y = X[:, 0] + rng.normal(size=len(X))
        covered.append(coverage(fit(X[:rows], y[:rows]), X[rows:], y[rows:]))
    assert 0.84 < np.mean(covered) < 0.97


def test_very_uneven_weights(rng):
    covered = [
        coverage(
            fit(*independent(400, rng), sample_weight=rng.lognormal(0, 2.5, 400)),
            *independent(300, rng),
        )
        for _ in range(6)
    ]
    assert 0.84 < np.mean(covered) < 0.98


@pytest.mark.parametrize("slope", [-10, 10])
def test_a_line_continues_with_growing_doubt(slope, rng):
    x, beyond = rng.random((800, 1)), np.array([[1.1], [1.5], [3.0], [-1.0]])
    model = fit(x, slope * x[:, 0] + 0.2 * rng.normal(size=800))
    assert_allclose(model.predict(beyond), slope * beyond[:, 0], rtol=0.05)
    assert (np.diff(width(model, beyond[:3])) > 0).all()


def test_a_curve_that_levels_off_does_not_continue(rng):
    x = rng.random((800, 1))
    model = fit(x, 5 * np.minimum(x[:, 0], 0.7) + 0.2 * rng.normal(size=800))
    assert_allclose(model.predict([[1.5]]), 3.5, atol=0.3)


def test_neither_an_outlier_nor_a_constant_column_hides_a_far_query(rng):
    X, y = independent(300, rng)
    X[0, 0], X[:, 2] = 1000, 1
    law = fit(X, y).predict_distribution([[0.5, 0.5, 1], [300, 0.5, 1], [0.5, 0.5, 2]])
    assert law.supported.tolist() == [True, False, False]


def test_copies_of_one_column_do_not_evict_another(rng):
    u, v = rng.random((2, 900))
    X = np.column_stack([u[:, None] + 0.01 * rng.normal(size=(900, 80)), v])
    y = 3 * u + np.sin(6 * v) + 0.1 * rng.normal(size=900)
    assert fit(X[:700], y[:700]).predict_distribution(X[700:]).crps(y[700:]).mean() < 0.08


def test_held_out_laws_find_the_outliers_and_are_calibrated(rng):
    X, y = independent(1200, rng)
    y[[5, 900]] += 1.4, -1.4
    levels = fit(X, y).held_out_distribution().cdf(y)
    assert (levels.argmax(), levels.argmin()) == (5, 900)
    assert abs((np.abs(levels - 0.5) < 0.45).mean() - 0.9) < 0.025


def test_next_year_keeps_the_seasons_peak(rng):
    year, month = np.divmod(np.arange(12 * 11), 12)
    season = np.array([0, -1, 1, 1, 2, 4, 9, 10, 2, 1, 0, 0.0])
    y = 20 + (1 - 0.04 * year) * season[month] + 0.3 * rng.normal(size=len(year))
    X, known = np.column_stack([2000 + year, 1 + month]), year < 10
    law = fit(X[known], y[known]).predict_distribution(X[~known])
    assert law.crps(y[~known]).mean() < 0.5
