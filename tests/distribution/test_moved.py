"""Shifted and scaled laws. The oracle is the same estimator, fitted to the moved responses."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import ESTIMATORS, every_window_estimator, make, wave
from numpy.testing import assert_allclose, assert_array_equal

from condist import (
    Conformal,
    DistributionRegressor,
    KernelConditionalDensity,
    LocalPolynomialCDF,
    load,
    metrics,
    save,
)

X, Y = wave(80)
QUERIES = np.array([[0.1], [0.5], [0.9], [0.5]])
SCALE, SHIFT = np.array([0.7, -1.3, 0.0, -0.1]), np.array([0.1, 1e3 / 3, 2.2, -0.3])
# Equal weights put many of these levels exactly on a step of the CDF.
LEVELS = np.linspace(0, 1, 41)
AT_VALUES = ["pdf", "logpdf", "pmf", "log_likelihood", "cdf", "ccdf", "logcdf", "logccdf", "crps"]


def fixed(estimator, y, scale=1.0, **options):
    """Laws that no choice made from `y` affects. Each weighs all the rows equally."""
    if estimator is LocalPolynomialCDF:
        model = LocalPolynomialCDF(5.0, degree=0, kernel="box", **options)
    else:
        model = KernelConditionalDensity(5.0, bandwidth_y=0.4 * np.abs(scale), **options)
    return model.fit(X, y).predict_distribution(QUERIES)


def assert_agree(found, expected):
    assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@pytest.fixture(scope="module", params=ESTIMATORS)
def law(request):
    """Most of its mass is at zero."""
    y = np.maximum(Y, 0) ** 2
    return make(request.param, y_bounds=(0, None)).fit(X, y).predict_distribution(QUERIES)


@pytest.fixture(scope="module", params=ESTIMATORS)
def joint(request):
    y = pd.DataFrame({"count": np.round(2 * Y + 5), "loss": np.maximum(Y + X[:, 0] - 0.5, 0)})
    return make(request.param).fit(X, y).predict_distribution(QUERIES)


@every_window_estimator
@pytest.mark.parametrize(("scale", "shift"), [(0.7, 0.1), (-1.3, 1e3 / 3), (-1.0, 0.0)])
@pytest.mark.parametrize("kind", ["line", "bounded", "angle"])
def test_a_moved_law_is_the_law_of_the_moved_responses(estimator, scale, shift, kind):
    y, before, after = np.abs(Y).round(1), {}, {}
    if kind == "bounded":
        before, after = {"y_bounds": (0, 3)}, {"y_bounds": sorted([shift, 3 * scale + shift])}
    if kind == "angle":
        before, after = {"y_period": 2.5}, {"y_period": 2.5 * abs(scale)}
    found = fixed(estimator, y, **before) * scale + shift
    y = y * scale + shift
    expected = fixed(estimator, y, scale, **after)
    assert found.period == expected.period
    points = np.concatenate([y[:20], y[:20] + 0.0123, [shift, -np.inf, np.inf]])[:, None]
    for method in AT_VALUES:
        # A kernel law's broad component is centred on a median, whose ties have a direction.
        tolerance = 1e-8 if estimator is LocalPolynomialCDF or scale > 0 else 1e-3
        values = (getattr(each, method)(points) for each in (found, expected))
        assert_allclose(*values, rtol=tolerance, atol=tolerance, err_msg=method)
    if estimator is KernelConditionalDensity and scale < 0:
        return
    for read in (
        lambda law: law.quantiles(LEVELS),
        lambda law: law.iccdf(LEVELS[:, None]),
        lambda law: law.interval([0.5, 0.9]),
        lambda law: [law.mean(), law.median(), law.variance(), *law.support()],
        lambda law: law.confidence_band([0.01, 0.5, 0.99]),
        lambda law: law.period or law.expected_shortfall(LEVELS),
    ):
        assert_agree(read(found), read(expected))


def test_each_row_has_its_own_shift_and_scale(law):
    moved, y = law * SCALE + SHIFT, np.array([[0.0], [0.3], [2.0]]) * SCALE + SHIFT
    for i in range(4):
        alone = law[i] * SCALE[i] + SHIFT[i]
        for method in [*AT_VALUES, "zscore", "hdr_level"]:
            assert_array_equal(getattr(moved, method)(y)[:, i], getattr(alone, method)(y[:, i]))
        assert_array_equal(moved.quantiles(LEVELS)[i], moved[i].quantiles(LEVELS))
        assert_array_equal(moved.hdr(0.9)[i], alone.hdr(0.9))
        assert_array_equal(np.array(moved.confidence_band(0.99))[:, i], alone.confidence_band(0.99))
    assert_array_equal(moved.sample(50, rng=0), law.sample(50, rng=0) * SCALE + SHIFT)
    assert_array_equal(moved.mode(), law.mode() * SCALE + SHIFT)
    assert_array_equal(moved.effective_size, law.effective_size)
    assert_array_equal(moved.supported, law.supported)
    assert_allclose(moved.expect(np.cos), law.expect(lambda y: np.cos(y * SCALE + SHIFT)))


def test_values_round_as_in_the_users_own_sums(law):
    def sums(y):
        return (0.3 - (y + 1e6 / 7) / 3 * SCALE[[0, 1, 3, 3]]) + 1e5 / 3

    draws = law.sample(200, rng=0)
    assert_array_equal(sums(law).sample(200, rng=0), sums(draws))
    assert_array_equal(sums(law).pmf(sums(draws)), law.pmf(draws))


def test_atoms_are_found_where_they_would_be_written():
    law = fixed(LocalPolynomialCDF, np.repeat([0.2, 0.7], 40))
    assert 0.2 + 0.1 != 0.3 and 0.7 + 0.1 != 0.8
    assert_agree((law + 0.1).pmf([[0.3], [0.8], [0.3 + 1e-13]])[:, 0], [0.5, 0.5, 0])
    assert_agree((law + 0.1).cdf([[0.3 - 1e-13], [0.3], [0.8]])[:, 0], [0, 0.5, 1])
    assert_agree((law + 1e17).pmf(1e17), 1)


@pytest.mark.parametrize("y", [np.round(3 * Y) / 4, np.round(3 * Y) * 5 + 1e9, Y + 1e9])
def test_a_response_in_other_units_can_be_negated(y):
    law = make(DistributionRegressor).fit(X, y).predict_distribution(QUERIES)
    values = law.icdf(LEVELS[1:-1, None])
    assert_agree((1.1 - law).cdf(1.1 - values), law.ccdf(values) + law.pmf(values))
    assert_agree((1.1 - law).pmf(1.1 - values), law.pmf(values))
    assert_allclose((-law).icdf(0.0123), -law.iccdf(0.0123), rtol=1e-15, atol=1e-8)
    assert_allclose(-(-law).expected_shortfall(0), law.mean(), rtol=1e-15, atol=1e-5)
    assert_allclose(law.expect(lambda y: y), law.mean(), rtol=1e-13, atol=1e-5)


def test_a_scale_of_zero_leaves_a_point(law):
    point, y = (law * 0 + 2)[0], [-np.inf, 1.5, 2, 3]
    expected = {
        "cdf": [0, 0, 1, 1],
        "ccdf": [1, 1, 0, 0],
        "pmf": [0, 0, 1, 0],
        "pdf": [0, 0, 0, 0],
        "log_likelihood": [-np.inf, -np.inf, 0, -np.inf],
        "zscore": [-np.inf, -np.inf, np.inf, np.inf],
        "crps": [np.inf, 0.5, 0, 1],
    }
    for method, values in expected.items():
        assert_array_equal(getattr(point, method)(y), values, err_msg=method)
    for values in (
        point.quantiles(LEVELS),
        point.expected_shortfall(LEVELS),
        point.confidence_band(LEVELS),
        point.sample(5),
        [point.mean(), point.mode(), point.expect(np.square) / 2, point.variance() + 2],
    ):
        assert_array_equal(values, 2)
    assert point.hdr(0.9).tolist() == point.hdr(1.0).tolist() == [[2, 2]]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series])
def test_operands_of_any_library_give_a_law(law, kind):
    a, mean = kind(SHIFT.tolist()), law.mean()
    results = [(law + a, mean + SHIFT), (law - a, mean - SHIFT), (law / a, mean / SHIFT)]
    if kind is not pl.Series:  # which never leaves an operator to its right operand
        results += [(a + law, SHIFT + mean), (a - law, SHIFT - mean), (a * law, SHIFT * mean)]
    for found, expected in [*results, (np.float32(2) * law, 2 * mean), (+law, mean)]:
        assert_array_equal(found.mean(), expected, strict=True)


def test_one_law_goes_round_many_forecasts(law):
    assert_array_equal((law[1] + SHIFT).median(), law[1].median() + SHIFT, strict=True)
    assert (law[1] + 1).shape == ()


@pytest.mark.parametrize("key", [slice(None), [3, 1], 1])
def test_a_moved_law_can_be_saved(law, joint, key, tmp_path):
    for each in law * SCALE + SHIFT, 1 - joint / 3, joint.marginal(1) * SCALE:
        part = each[key]
        save(part, tmp_path / "law")
        for restored in pickle.loads(pickle.dumps(part)), copy.copy(part), load(tmp_path / "law"):
            assert_array_equal(restored.sample(5, rng=0), part.sample(5, rng=0), strict=True)


def test_scores_and_conformal_intervals_move_with_the_law():
    class Negated(KernelConditionalDensity):
        def predict_distribution(self, X):
            return 5 - 2 * super().predict_distribution(X)

    y = np.abs(Y)
    plain, negated = (make(kind, y_bounds=(0, None)).fit(X, y) for kind in Negated.__mro__[1::-1])
    law, moved = plain.predict_distribution(X), negated.predict_distribution(X)
    assert_agree(metrics.crps(moved, 5 - 2 * y), 2 * metrics.crps(law, y))
    assert_agree(metrics.pinball(moved, 5 - 2 * y, 0.1), 2 * metrics.pinball(law, y, 0.9))
    assert_agree(metrics.log_score(moved, 5 - 2 * y), metrics.log_score(law, y) + np.log(2))
    assert metrics.coverage(moved, 5 - 2 * y) == metrics.coverage(law, y)
    low, high = Conformal(plain).calibrate(X, y).predict_interval(QUERIES)
    found = Conformal(negated).calibrate(X, 5 - 2 * y).predict_interval(QUERIES)
    assert_agree(found, [5 - 2 * high, 5 - 2 * low])


@pytest.mark.parametrize("scale", [[0.7, 1.3], [-0.7, 1.3], [-0.7, -1.3]])
def test_a_vector_moves_coordinate_by_coordinate(joint, scale):
    shift = np.column_stack([SHIFT, -SHIFT])
    moved, y = joint * scale + shift, joint.sample(20, rng=0)
    points = moved.sample(20, rng=0)
    assert_array_equal(points, y * scale + shift)
    assert_agree(moved.mean(), joint.mean() * scale + shift)
    assert_agree(moved.covariance(), joint.covariance() * np.outer(scale, scale))
    assert_agree(moved.logpdf(points), joint.logpdf(y) - np.log(0.7 * 1.3))
    assert_agree(moved.pmf(points), joint.pmf(y))
    is_smooth = np.stack([joint.marginal(j).pmf(y[..., j]) == 0 for j in range(2)], axis=-1)
    stretch = is_smooth @ np.log(np.abs(scale))
    assert_agree(moved.log_likelihood(points), joint.log_likelihood(y) - stretch)
    assert_agree(moved.from_uniform(moved.to_uniform(points)), points)
    assert_agree(moved.support(), np.sort(np.array(joint.support()) * scale + shift, axis=0))

    rest = joint.given({"count": y[0, :, 0]}) * scale[1] + shift[:, 1]
    found = moved.given({"count": points[0, :, 0]})
    assert_agree(found.quantiles(LEVELS), rest.quantiles(LEVELS))
    assert_agree(moved.to_uniform(points[0])[:, 1], rest.cdf(points[0, :, 1]))
    alone = joint.marginal("loss") * scale[1] + shift[:, 1]
    assert_array_equal(moved.marginal("loss").quantiles(LEVELS), alone.quantiles(LEVELS))


def test_a_vector_of_no_exposure_is_a_point(joint):
    moved = joint * [[0], [1], [0], [-1]] + [1, 2]
    assert_array_equal(moved.from_uniform([0, 1])[::2], [[1, 2]] * 2)
    assert_array_equal(moved.log_likelihood([[[1, 2]], [[1, 3]]])[:, 0], [0, -np.inf])
    assert_array_equal(moved.logpdf([1, 2])[::2], -np.inf)
    assert_array_equal(moved.covariance()[::2], 0)
    assert_array_equal(moved[0].given({"count": 1}).support(), 2)
    with pytest.raises(ValueError, match=r"outside y_bounds \(1.0, 1.0\)"):
        moved[0].given({"count": 3})


def test_degrees_become_radians():
    degrees = fixed(KernelConditionalDensity, 10 * Y, 10, y_period=360)
    radians = (90 - degrees) * (np.pi / 180)
    assert radians.period == pytest.approx(2 * np.pi)
    assert_agree(radians.mean(), np.radians(90 - degrees.mean()) % (2 * np.pi))
    assert_agree(radians.hdr(1.0)[0], [[0, 2 * np.pi]])
    for factor in 0, [1, 1, 2, 1]:
        with pytest.raises(ValueError, match="changes its period"):
            degrees * factor


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda law: law + np.nan, ValueError, "shift must be finite"),
        (lambda law: law * np.inf, ValueError, "factor must be finite"),
        (lambda law: law + pl.Series([1.0, None]), ValueError, "shift must be finite"),
        (lambda law: law + "1", TypeError, "shift must hold real numbers"),
        (lambda law: law / 0, ValueError, "divided by zero"),
        (lambda law: law * 1e200 * 1e200, ValueError, "total scale"),
        (lambda law: law + np.ones(3), ValueError, "broadcast to shape"),
        (lambda law: law.marginal(0) + np.ones((4, 1)), ValueError, r"broadcast to shape \(4,\)"),
        (lambda law: law * np.ones(4), ValueError, r"column of shape \(m, 1\)"),
        (lambda law: law * [0, 1], ValueError, "all of its coordinates or for none"),
        (lambda law: law + law, TypeError, "not another law"),
        (lambda law: 1 / law, TypeError, "unsupported operand"),
    ],
)
def test_bad_operands_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(fixed(LocalPolynomialCDF, np.column_stack([Y, Y])))
