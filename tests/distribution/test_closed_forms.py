"""Expectations and far tails of laws that can be written down."""

import numpy as np
import pytest
from models import make, wave
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF
from condist._distribution import expectation


def equally_weighted(model, y):
    return model.fit(np.zeros((len(y), 1)), y).predict_distribution([[0]])[0]


@pytest.fixture(scope="module")
def boxes():
    """Uniform on [-2, 2] but for a share of Student's t, which is read off its density."""
    model = KernelConditionalDensity(1.0, bandwidth_y=1.0, kernel="box")
    law = equally_weighted(model, [-1.0, 1.0])
    y = np.array([3.0, 4.0, 5.0])
    # The t density to the power -2/5 is a parabola.
    a, b, c = np.polyfit(y, law.pdf(y) ** -0.4, 2)
    centre = -b / (2 * a)
    tail = stats.t(4, centre, np.sqrt((c / a - centre**2) / 4))
    return law, law.pdf(3.0) / tail.pdf(3.0), tail


def test_a_discrete_law_gives_plain_averages():
    y = np.array([0, 0, 0, 0, 0, 0, 0, 1, 10, 100.0])
    law = equally_weighted(LocalPolynomialCDF(1.0, degree=0), y)
    assert law.expect(np.sqrt) == pytest.approx(np.sqrt(y).mean(), rel=1e-14)
    expected = [11.1, 111 / 5, 111 / 3, 105 / 1.5, 100, 100]
    assert_allclose(law.expected_shortfall([0, 0.5, 0.7, 0.85, 0.99, 1]), expected, rtol=1e-13)
    assert_allclose(-(-law).expected_shortfall([0.2, 0.5]), [1 / 8, 0], atol=1e-14)
    assert_array_equal(law.iccdf([0.31, 0.3, 0.29, 0.1, 0]), [0, 0, 1, 10, 100])
    assert_allclose(law.zscore([-1, 0, 100]), special.ndtri([0, 0.7, 1]))


def test_expectations_take_in_the_heavy_tail(boxes):
    law, share, tail = boxes
    assert 0 < share < 0.5
    square = (1 - share) * 4 / 3 + share * tail.moment(2)
    assert law.expect(np.square) == pytest.approx(square, rel=1e-6)
    assert law.expect(np.abs) == pytest.approx(1 - share + share * tail.expect(abs), rel=1e-5)
    excess = share * tail.expect(lambda y: y - 50, lb=50, epsabs=0)
    assert law.expect(lambda y: np.maximum(y - 50, 0)) == pytest.approx(excess, rel=2e-3)


@pytest.mark.parametrize("p", [2.0**-34, 2.0**-40, 2.0**-48])
def test_expected_shortfall_is_that_of_students_t(boxes, p):
    law, share, tail = boxes
    centre, scale = tail.args[1:]
    z = stats.t.isf(p / share, 4)
    expected = centre + scale * (4 + z**2) / 3 * stats.t.pdf(z, 4) * share / p
    assert law.expected_shortfall(1 - p) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("y", [10.0, 1e5, 1e40, 1e150, 1e300])
def test_both_tails_keep_their_precision(boxes, y):
    law, share, tail = boxes
    far = np.log(3) - 4 * np.log(y / tail.args[2])
    above, below = np.log(share) + (
        [far, far] if y > 1e20 else np.r_[tail.logsf(y), tail.logcdf(-y)]
    )
    assert_allclose([law.logccdf(y), law.logcdf(-y), (-law).logcdf(-y)], [above, below, above])
    assert_allclose(special.log_ndtr([-law.zscore(y), law.zscore(-y)]), [above, below])
    assert_allclose(law.logcdf(y), np.log1p(-np.exp(above)), rtol=1e-6)
    if y < 1e50:
        assert_allclose([law.iccdf(np.exp(above)), -(-law).icdf(np.exp(above))], y, rtol=1e-6)


def test_a_mean_that_does_not_exist_warns(boxes):
    law = boxes[0]
    for f in (lambda y: y**6, lambda y: np.exp(np.minimum(y, 700))):
        with pytest.warns(RuntimeWarning, match="rests on the farthest tail"):
            law.expect(f)
    assert np.isfinite(law.expect(lambda y: np.abs(y) ** 3))


def test_f_sees_only_values_that_the_law_can_take():
    X, y = wave(200)
    model = make(DistributionRegressor, y_bounds=(0, None))
    for values in np.exp(y), np.round(np.exp(y)), np.round(300 * np.exp(y)):
        law = model.fit(X, values).predict_distribution(X[:5])
        assert_allclose(law.expect(lambda y, law=law: np.isfinite(law.log_likelihood(y))), 1)
        assert_allclose(law.expect(lambda y: y >= 0), 1)


def test_values_per_law_follow_their_laws_through_the_blocks(monkeypatch):
    X, y = wave(30)
    law = KernelConditionalDensity(0.3).fit(X, y).predict_distribution(X)
    monkeypatch.setattr(expectation, "_NUMBERS_PER_BLOCK", 20_000)
    found = law.expect(lambda y, mean, power: (y - mean) ** power, law.mean(), 2)
    assert_allclose(found, law.variance(), rtol=1e-4)
    with pytest.raises(ValueError, match=r"expect\(f, values\)"):
        law.expect(lambda y: y - law.mean())


def test_a_vectors_expectation_agrees_with_its_draws():
    X, y = wave(200)
    both = np.column_stack([y, y + wave(200, seed=1)[1]])
    law = make(KernelConditionalDensity).fit(X, both).predict_distribution(X[:4])
    draws = law.sample(40_000, rng=0).max(axis=-1)
    found = law.expect(lambda y: y.max(axis=-1))
    assert_allclose(found, draws.mean(axis=0), atol=0.03 * draws.std(axis=0).min())
