import numpy as np
import pytest
from scipy.stats import norm

from condist import KernelConditionalDensity, LocalPolynomialCDF

LEVELS = np.array([0.1, 0.5, 0.9])
QUERIES = np.linspace(0.2, 0.8, 7)[:, None]


def wave(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 1))
    return X, np.sin(4 * X[:, 0]) + rng.normal(0, 0.5, rows)


@pytest.mark.parametrize("estimator", [LocalPolynomialCDF, KernelConditionalDensity])
def test_bands_hold_the_true_quantiles(estimator):
    truth, held, widths = np.sin(4 * QUERIES) + 0.5 * norm.ppf(LEVELS), [], []
    for seed in range(12):
        law = estimator().fit(*wave(600, seed)).predict_distribution(QUERIES)
        low, high = law.confidence_band(LEVELS)
        held.append((low <= truth) & (truth <= high))
        widths.append(high - low)
    assert np.mean(held) > 0.9
    assert np.median(widths) < 0.7


def test_bands_nest_around_the_estimate():
    law = KernelConditionalDensity(0.2).fit(*wave(300, 0)).predict_distribution(QUERIES)
    levels = [0, 0.001, *LEVELS, 1]
    (a, e), (b, d) = law.confidence_band(levels, 0.99), law.confidence_band(levels, 0.5)
    c = law.quantiles(levels)
    assert ((a <= b) & (b <= c) & (c <= d) & (d <= e)).all()
    np.testing.assert_array_equal(law[2].confidence_band(levels, 0.5), (b[2], d[2]))
    assert law[:0].confidence_band(levels)[0].shape == (0, len(levels))


def test_few_rows_do_not_bound_an_extreme_quantile():
    model = LocalPolynomialCDF(1.0, y_bounds=(0, None)).fit(np.zeros((20, 1)), np.arange(1, 21))
    low, high = model.predict_distribution([[0]])[0].confidence_band([0.01, 0.5, 0.99])
    assert (low[0], high[2]) == (0, np.inf)
    assert 1 < low[1] < high[1] < 20


def test_an_angles_band_turns_with_the_data():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 1)), rng.normal(0, 20, 300)
    (low, high), turned = (
        KernelConditionalDensity(2.0, bandwidth_y=10, y_period=360)
        .fit(X, y + turn)
        .predict_distribution(QUERIES)
        .confidence_band(LEVELS)
        for turn in (0, 180)
    )
    assert (low[:, 1] > high[:, 1]).all()
    # Negative weights are repaired starting from the seam, so the match is not exact.
    np.testing.assert_allclose((np.array([low, high]) + 180) % 360, turned, atol=0.5)


def test_a_local_constants_band_allows_for_the_slope_at_a_boundary():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 1))
    model = KernelConditionalDensity(0.2).fit(X, 5 * X[:, 0] + rng.normal(0, 0.3, 4000))
    law = model.predict_distribution([[0]])[0]
    low, high = law.confidence_band(0.5)
    assert law.median() > 0.3
    assert low[0] == pytest.approx(0, abs=0.1)
    assert high[0] > law.median()
