"""Shuffled rows at one site are held out together, and the cells of a design are not."""

import numpy as np
import pytest
from models import every_window_estimator, make, quantiles, wave
from numpy.testing import assert_array_equal

from condist import LocalPolynomialCDF


def holdout(X, y, **options):
    return make(LocalPolynomialCDF, bandwidth="rate", **options).fit(X, y).holdout_


def readings(jitter=0.0, sites=200, each=5, scatter=0.02):
    (X, y), rng = wave(sites, 2), np.random.default_rng(1)
    site = rng.permutation(sites * each) % sites
    moved = X[site] + jitter * rng.normal(size=(len(site), 2))
    return moved, y[site] + scatter * rng.normal(size=len(site)), site


def single_precision_copy(copied=200):
    (X, y), order = wave(200, 2), np.random.default_rng(1).permutation(200 + copied)
    return np.r_[X, X[:copied].astype("f4")][order], y[order % 200], order % 200


TWINS = {
    "five readings": readings,
    "a few large sites": lambda: readings(sites=60, each=20),
    "jitter": lambda: readings(1e-5),
    "single precision": single_precision_copy,
    "a fifth in single precision": lambda: single_precision_copy(40),
}


@every_window_estimator
@pytest.mark.parametrize("case", TWINS)
def test_intervals_cover_at_new_sites(estimator, case):
    X, y, site = TWINS[case]()
    model = make(estimator).fit(X, y)
    found = model.holdout_
    assert found.kind == "clusters" and "sites" in found.reason and found.correlation > 0.7
    assert found.n_blocks == len(set(zip(site, found.blocks, strict=True))) == site.max() + 1
    new, truth = wave(1000, 2, seed=9)
    low, high = model.predict_distribution(new).interval(0.9)
    assert np.mean((low <= truth) & (truth <= high)) > 0.8


@pytest.mark.parametrize("jitter", [0, 1e-7])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_twins_are_found_in_a_large_table_in_any_units(jitter, scale):
    X, y, _ = readings(jitter, sites=5000, each=2)
    assert holdout(X * [scale, 1], y).n_blocks == 5000


def test_twins_with_errors_of_their_own_are_independent_rows():
    X, _, _ = readings()
    for seed in range(20):
        y = np.sin(6 * X[:, 0]) + np.random.default_rng(seed).normal(size=len(X))
        assert holdout(X, y).kind == holdout(X, y > 0).kind == "rows"


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_rows_that_are_close_by_chance_are_not_twins(columns):
    for seed, n in enumerate([30, 300, 3000] * 5):
        X = np.random.default_rng(seed).lognormal(sigma=2, size=(n, columns))
        assert holdout(X, np.log(X[:, 0])).kind == "rows"


@pytest.mark.parametrize(
    ("levels", "rows"), [([7], 500), ([60], 1500), ([1440], 40_000), ([24, 7, 12], 6000)]
)
def test_the_cells_of_a_design_stay_in_though_each_has_an_effect(levels, rows):
    rng = np.random.default_rng(0)
    X = rng.integers(0, levels, (rows, len(levels)))
    assert holdout(X, rng.normal(size=levels)[tuple(X.T)] + rng.random(rows)).kind == "rows"


def test_sites_that_a_category_names_stay_in():
    X, y, site = readings()
    assert holdout(np.c_[X, site], y, categorical=[2]).kind == "rows"


@every_window_estimator
def test_a_group_for_each_row_asks_for_known_sites(estimator):
    X, y, _ = readings()
    model = make(estimator).fit(X, y, groups=np.arange(len(y)))
    assert model.holdout_.kind == "rows"
    assert np.median(np.diff(model.predict_distribution(X).interval(0.5), axis=0)) < 0.15


@every_window_estimator
def test_neither_order_nor_copies_matter(estimator):
    X, y, _ = readings(1e-5, sites=100)
    times = np.random.default_rng(0).integers(1, 3, len(y))
    weighted = make(estimator).fit(X, y, times)
    assert weighted.holdout_.kind == "clusters"
    rows = np.repeat(np.arange(len(y)), times)
    for order in (rows, rows[np.argsort(y[rows])]):
        copied = make(estimator).fit(X[order], y[order])
        assert copied.holdout_ == weighted.holdout_
        assert_array_equal(quantiles(copied, X), quantiles(weighted, X))
