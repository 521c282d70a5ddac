"""What the estimators learn without tuning, and what must not affect it."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from models import (
    WINDOWED,
    every_estimator,
    every_window_estimator,
    make,
    quantiles,
    wave,
    wave_mean,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF
from condist._window_estimators import search

GRID = np.linspace(0.05, 0.95, 30)[:, None]
SPOILED = {
    "tied x": lambda X, y, rng: (X.round(1), y, None),
    "rounded y": lambda X, y, rng: (X, y.round(1), None),
    "both rounded": lambda X, y, rng: (X.round(2), y.round(1), None),
    "duplicated": lambda X, y, rng: (X.repeat(3, axis=0), y.repeat(3), None),
    "resampled": lambda X, y, rng: (X, y, rng.poisson(1, len(y))),
    "survey weights": lambda X, y, rng: (X, y, rng.integers(1, 200, len(y))),
    "an outlier": lambda X, y, rng: (X, np.append(1e6, y[1:]), None),
}


@every_estimator
@pytest.mark.parametrize("spoil", SPOILED)
def test_the_search_does_not_collapse(estimator, spoil):
    model = make(estimator).fit(*SPOILED[spoil](*wave(400), np.random.default_rng(0)))
    X, y = wave(400, seed=9)
    levels = np.linspace(0.15, 0.85, 8)

    def pinball(found):
        miss = y[:, None] - found
        return np.maximum(levels * miss, (levels - 1) * miss).mean()

    best = pinball(wave_mean(X)[:, None] + 0.3 * norm.ppf(levels))
    assert pinball(model.predict(X, quantiles=levels)) < 1.2 * best
    if estimator is KernelConditionalDensity:
        assert model.bandwidth_y_[0] > 0.08


@pytest.mark.parametrize("levels", [1, 3, 300])
def test_an_atom_is_found_however_few_values_x_takes(levels):
    y = np.maximum(np.random.default_rng(0).standard_normal(300), 0)
    X = np.arange(300)[:, None] % levels
    law = make(DistributionRegressor).fit(X, y).predict_distribution(X)
    assert law.pmf(0).mean() == pytest.approx((y == 0).mean(), abs=0.08)


def test_many_zeros_do_not_shrink_the_response_bandwidth():
    X, y = wave(500)
    assert KernelConditionalDensity().fit(X, np.maximum(y, 0)).bandwidth_y_[0] > 0.08


@every_window_estimator
def test_irrelevant_columns_are_smoothed_away(estimator):
    X, y = wave(500, 5)
    X[:, 4] = X[:, 4] > 0.5
    widths = make(estimator, categorical=[4]).fit(X, y).bandwidth_
    assert widths[0] < 0.25 and widths[1:4].min() > 0.6 and widths[4] > 0.3


@every_estimator
def test_columns_that_matter_only_together_are_found(estimator):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (500, 3))
    y = np.sign(X[:, 0] * X[:, 1]) + 0.2 * rng.standard_normal(500)
    corners = [[0.5, 0.5, 0], [0.5, -0.5, 0]]
    assert_allclose(make(estimator).fit(X, y).predict(corners), [1, -1], atol=0.25)


@every_estimator
@pytest.mark.parametrize("cycles", [5, 20])
def test_a_fast_oscillation_is_found(estimator, cycles):
    rng = np.random.default_rng(0)
    X = rng.random((800, 2))
    truth = np.sin(2 * np.pi * cycles * X[:, 0])
    model = make(estimator).fit(X, truth + 0.2 * rng.standard_normal(800))
    assert np.abs(model.predict(X) - truth).mean() < 0.25


@pytest.mark.parametrize("bandwidth", ["cv", "rate", 0.5])
def test_degree_is_chosen_by_cross_validation(bandwidth):
    X, y = wave(400)
    y = y + 40 * (X[:, 0] - 0.5) ** 2
    scores = {}
    for degree in (0, 1, 2, "cv"):
        model = make(LocalPolynomialCDF, bandwidth=bandwidth, degree=degree).fit(X, y)
        truth = wave_mean(GRID) + 40 * (GRID[:, 0] - 0.5) ** 2
        scores[degree] = model.predict_distribution(GRID).crps(truth).mean()
    assert scores["cv"] == scores[model.degree_] < 1.2 * min(scores.values())


@every_window_estimator
def test_a_search_that_starts_on_part_of_the_table_finds_the_signal(estimator, monkeypatch):
    X, y = wave(4000, 2)
    monkeypatch.setattr(search, "_PAIR_BUDGET", 0)
    with mock.patch.object(search, "Scorer", wraps=search.Scorer) as scorer:
        model = make(estimator).fit(X, y)
    rows = [call.args[3] for call in scorer.call_args_list]
    assert rows[0] < len(X) <= rows[-1]
    assert model.bandwidth_[0] < 0.15 and model.bandwidth_[1] > 0.6
    assert np.abs(model.predict(X[:200]) - wave_mean(X[:200])).mean() < 0.04


def test_one_given_bandwidth_is_kept_while_the_other_is_searched():
    X, y = wave(300)
    model = KernelConditionalDensity([0.1]).fit(X, y)
    assert model.bandwidth_ == 0.1 and 0.1 < model.bandwidth_y_[0] < 0.6
    model = KernelConditionalDensity(bandwidth_y=0.25).fit(X, y)
    assert model.bandwidth_y_ == 0.25 and 0.02 < model.bandwidth_[0] < 0.2


@every_estimator
@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1e-3, 5), (1e150, 0), (1e-150, 0)])
def test_rescaling_and_shifting_change_only_the_units(estimator, scale, shift):
    X, y = wave(150, 2)
    plain = make(estimator, periods={1: 1}).fit(X, y).predict_distribution(X[:20])
    moved = X * [scale, 1 / scale] + [shift, 0]
    model = make(estimator, periods={1: 1 / scale}).fit(moved, y * scale + shift)
    law, at = model.predict_distribution(moved[:20]), y[20:40] + 0.01
    assert_allclose((law.median() - shift) / scale, plain.median(), atol=1e-5)
    assert_allclose(law.standard_deviation() / scale, plain.standard_deviation(), rtol=1e-4)
    assert_allclose(law.cdf(at * scale + shift), plain.cdf(at), atol=1e-5)
    assert_allclose(law.pdf(at * scale + shift) * scale, plain.pdf(at), atol=1e-4)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_units_of_a_vector_response_do_not_steer_the_search(scale):
    X, y = wave(150, 3)
    Y = np.column_stack([y, X[:, 1:]])
    plain, scaled = (KernelConditionalDensity().fit(X[:, :1], Y * s) for s in (1, scale))
    assert_allclose(scaled.bandwidth_y_ / scale, plain.bandwidth_y_)
    assert_allclose(scaled.bandwidth_, plain.bandwidth_)


@every_estimator
def test_row_order_does_not_matter(estimator):
    X, y = wave(100, 2)
    forward, backward = (make(estimator).fit(X[::step], y[::step].round(1)) for step in (1, -1))
    assert_array_equal(quantiles(forward, X), quantiles(backward, X))


def shops(n=450):
    X, y = wave(n)
    shop = np.arange(n) % 3
    return pd.DataFrame({"x": X[:, 0], "shop": shop}), y + 2 * shop


@every_estimator
def test_category_codes_never_matter(estimator):
    X, y = shops(150)
    answers = []
    for labels in ([0, 1, 2], [70, -5, 3], ["z", "a", "m"]):
        table = X.assign(shop=np.array(labels)[X["shop"]])
        answers.append(quantiles(make(estimator, categorical=["shop"]).fit(table, y), table))
    assert_array_equal(answers[0], answers[1])
    assert_array_equal(answers[0], answers[2])


@every_estimator
def test_an_unseen_category_is_pooled_and_flagged(estimator):
    model = make(estimator, categorical=["shop"]).fit(*shops())
    queries = pd.DataFrame({"x": [0.25, 0.75, 0.25], "shop": [9, 9, 2]})
    law = model.predict_distribution(queries)
    assert law.supported.tolist() == [False, False, True]
    assert_allclose(law.mean(), [3, 1, 5], atol=0.5)


@every_estimator
def test_a_row_of_many_unseen_categories_gets_the_pooled_law(estimator):
    X = np.random.default_rng(0).integers(0, 2, (60, 40))
    options = {"bandwidth": "rate"} if estimator in WINDOWED else {}
    model = make(estimator, categorical=range(40), **options).fit(X, X[:, 0] + 0.1 * X[:, 1])
    assert 0.2 < model.predict(np.full((1, 40), 5))[0] < 0.9


@every_estimator
def test_rows_of_no_weight_are_as_if_absent(estimator):
    X, y = shops(150)
    kept = X["shop"] != 1
    weighted = make(estimator, categorical=["shop"]).fit(X, np.where(kept, y, 1e9), kept * 1.0)
    dropped = make(estimator, categorical=["shop"]).fit(X[kept], y[kept])
    assert_array_equal(quantiles(weighted, X), quantiles(dropped, X))
    assert not weighted.predict_distribution(X).supported[~kept].any()
    assert weighted.local_weights(X).toarray()[:, ~kept].max() == 0


@every_estimator
def test_relative_weights_have_no_scale(estimator):
    X, y = wave(100)
    weight = np.random.default_rng(0).uniform(0.1, 1, 100)
    small, large = (make(estimator).fit(X, y, weight * scale) for scale in (1e-200, 1e200))
    assert_allclose(quantiles(small, X), quantiles(large, X), atol=1e-6)


@every_estimator
def test_weights_steer_the_search(estimator):
    X, y = wave(600, 2)
    first = np.arange(600) % 2 == 0
    y = np.where(first, y, y - wave_mean(X) + wave_mean(X[:, ::-1]))
    queries = np.random.default_rng(1).random((100, 2))
    for heavy, columns in ((first, [0]), (~first, [1])):
        model = make(estimator).fit(X, y, np.where(heavy, 1, 1e-3))
        assert np.abs(model.predict(queries) - wave_mean(queries[:, columns])).mean() < 0.15


@every_estimator
def test_local_weights_point_at_the_rows_as_given(estimator):
    X, y = wave(200)
    X, y, weight = np.vstack([X, X[:50]]), np.append(y, y[:50]), np.repeat([1, 3], [200, 50])
    model = make(estimator).fit(X, y, weight)
    weights = model.local_weights(GRID).toarray()
    assert_allclose(weights.sum(axis=1), 1)
    assert_allclose(weights[:, 200:], 3 * weights[:, :50])
    # The regressor moves its neighbours' responses, so at an edge it can use a one-sided window.
    assert np.abs(weights @ X - GRID).max() < (0.1 if estimator in WINDOWED else 0.25)
    sizes = model.predict_distribution(GRID).effective_size
    assert (sizes >= 1).all() and (sizes <= weight.sum()).all()


@every_window_estimator
def test_effective_size_counts_the_rows_of_a_box(estimator):
    degree = {"degree": 0} if estimator is LocalPolynomialCDF else {}
    model = estimator(2.5, kernel="box", **degree).fit(
        np.arange(10)[:, None], np.arange(10), [3] * 10
    )
    assert_allclose(model.predict_distribution([[0], [5]]).effective_size, [9, 15])
