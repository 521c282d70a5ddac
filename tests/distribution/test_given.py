"""Conditioning on leading coordinates, and covariances, for every kind of vector law."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import ESTIMATORS, make
from numpy.testing import assert_allclose, assert_array_equal

from condist import LocalPolynomialCDF

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1.pickle"


def fitted_law(estimator):
    rng = np.random.default_rng(0)
    x, z = rng.random((300, 1)), rng.standard_normal((300, 3)).cumsum(axis=1)
    y = pd.DataFrame({"a": np.round(z[:, 0]), "b": x[:, 0] + z[:, 1], "c": z[:, 2]})
    return make(estimator, y_bounds=(-50, 50)).fit(x, y).predict_distribution([[0.3], [0.6]])


@pytest.fixture(scope="module", params=[*ESTIMATORS, "format 1"])
def law(request):
    if request.param != "format 1":
        return fitted_law(request.param)
    case = pickle.loads(FORMAT_1.read_bytes())["DistributionRegressor, mixed vector, law"]
    return pickle.loads(case["saved"])[:2]


@pytest.fixture(scope="module")
def named():
    return fitted_law(LocalPolynomialCDF)


def test_given_continues_the_map(law):
    y = law.sample(rng=0)
    u, rest = law.to_uniform(y), law.given({0: y[:, 0]})
    assert (rest.shape, rest.event_shape) == ((2,), (2,))
    assert_allclose(rest.to_uniform(y[:, 1:]), u[:, 1:], atol=2e-3)
    last = law.given({1: y[:, 1], 0: y[:, 0]})
    assert last.event_shape == ()
    assert_allclose(last.cdf(y[:, 2]), u[:, 2], atol=1e-9)
    assert_allclose(rest.given({0: y[:, 1]}).cdf(y[:, 2]), u[:, 2], atol=2e-3)
    whole = law.marginal(0).log_likelihood(y[:, 0]) + rest.log_likelihood(y[:, 1:])
    assert_allclose(whole, law.log_likelihood(y), atol=5e-3)
    assert_array_equal(pickle.loads(pickle.dumps(rest)).mean(), rest.mean())
    low, high = last.confidence_band([0.5])
    assert (low <= high).all()


def test_covariance_is_that_of_the_draws(law):
    found, draws = law.covariance(), law[0].sample(20_000, rng=0)
    assert found.shape == (2, 3, 3)
    assert_allclose(found.diagonal(axis1=1, axis2=2), law.variance())
    assert_allclose(found[1], law[1].covariance())
    assert (np.linalg.eigvalsh(found) > 0).all()
    if period := law.marginal(0).period:
        draws[:, 0] = (draws[:, 0] - law[0].mean()[0] + period / 2) % period
    deviation = law[0].standard_deviation()
    assert_allclose(found[0] / np.outer(deviation, deviation), np.corrcoef(draws.T), atol=0.06)


def test_one_law_takes_many_values(named):
    rest = named[0].given({"a": [-1, 1, 0.5]})
    assert rest.supported.tolist() == [True, True, False]
    assert rest.marginal("b").mean()[0] < rest.marginal("b").mean()[1]
    assert named[0].given({"a": 1}).shape == ()
    assert named.given({}) is named


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ({"b": 0}, ValueError, r"fit on y\[\['b', 'a', 'c'\]\]"),
        ({"d": 0}, ValueError, "values refers to 'd'"),
        ({"a": 0, 0: 0}, ValueError, "twice"),
        ({"a": 0, "b": 0, "c": 0}, ValueError, "at least one coordinate"),
        ({"a": np.nan}, ValueError, r"values\['a'\]"),
        ({"a": 99}, ValueError, "outside y_bounds"),
        ({"a": [1, 2, 3]}, ValueError, r"shape \(2,\)"),
        ([0], TypeError, "values must map"),
    ],
)
def test_bad_values(named, values, error, message):
    with pytest.raises(error, match=message):
        named.given(values)


def test_a_scalar_law_has_neither(named):
    with pytest.raises(ValueError, match="vector response"):
        named.marginal(0).given({0: 1})
    with pytest.raises(ValueError, match="call variance"):
        named.marginal(0).covariance()
