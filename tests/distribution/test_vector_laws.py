"""The joint law of a vector response, and its marginals."""

import numpy as np
import pandas as pd
import pytest
from models import ESTIMATORS, KERNELS, every_estimator, every_smooth_estimator, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF

QUERIES = np.array([[0.3], [0.6]])
MIXED = {"y_period": [None, 24, None], "y_bounds": [None, None, (0, 1)]}


def mixed(n=400):
    """A real, a periodic and a bounded coordinate that share their noise."""
    rng = np.random.default_rng(2)
    x, z, own = rng.random(n), rng.standard_normal(n), 0.3 * rng.standard_normal((3, n))
    columns = x + z + own[0], 2 * (z + own[1]) % 24, 1 / (1 + np.exp(2 * (z + own[2])))
    return x[:, None], pd.DataFrame(dict(zip(["size", "hour", "share"], columns, strict=True)))


@pytest.fixture(
    scope="module",
    params=[(e, {}) for e in ESTIMATORS]
    + [(KernelConditionalDensity, {"kernel": k}) for k in KERNELS if k != "epanechnikov"],
    ids=lambda p: "-".join([p[0].__name__, *p[1].values()]),
)
def model(request):
    estimator, options = request.param
    return make(estimator, **MIXED, **options).fit(*mixed())


def test_draws_follow_each_marginal(model):
    law = model.predict_distribution(QUERIES)
    draws = law.sample(4000, rng=0)
    assert draws.shape == (4000, 2, 3)
    for j in range(3):
        probes = np.quantile(draws[..., j], np.linspace(0.02, 0.98, 25), axis=0)
        shares = (draws[None, ..., j] <= probes[:, None]).mean(axis=1)
        assert np.abs(shares - law.marginal(j).cdf(probes)).max() < 2 / np.sqrt(4000)
    assert np.isfinite(law.log_likelihood(draws)).all()


def test_draws_keep_the_dependence(model):
    size, hour, share = model.predict_distribution(QUERIES)[0].sample(2000, rng=0).T
    assert np.corrcoef(size, share)[0, 1] < -0.65
    assert np.corrcoef(size, np.sin(hour * 2 * np.pi / 24))[0, 1] > 0.65


def test_the_knothe_rosenblatt_map_and_its_inverse_agree(model):
    law = model.predict_distribution(QUERIES)
    u = np.random.default_rng(0).random((300, 2, 3))
    y = law.from_uniform(u)
    assert_allclose(y[..., 0], law.marginal(0).icdf(u[..., 0]))
    back = law.to_uniform(y)
    if isinstance(model, LocalPolynomialCDF):
        assert (back >= u - 1e-10).all()
        assert_array_equal(law.from_uniform(back), y)
    else:
        assert_allclose(back, u, atol=1e-8)


def test_summaries_stack_the_marginals(model):
    law = model.predict_distribution(QUERIES)
    assert_array_equal(model.predict(QUERIES), law.mean())
    for j, name in enumerate(["size", "hour", "share"]):
        assert_array_equal(law.mean()[:, j], law.marginal(name).mean())
        assert_array_equal(law.variance()[:, j], law.marginal(j - 3).variance())
    with pytest.raises(ValueError, match=r"column must be .*'hour'"):
        law.marginal("minute")


@every_smooth_estimator
def test_joint_density_is_the_jacobian_of_the_map(estimator):
    law = make(estimator, **MIXED).fit(*mixed()).predict_distribution(QUERIES)[0]
    y, step = law.sample(50, rng=0), 1e-7
    slopes = [
        (law.to_uniform(y + move) - law.to_uniform(y - move))[:, j] / (2 * step)
        for j, move in enumerate(step * np.eye(3))
    ]
    assert_allclose(law.pdf(y), np.prod(slopes, axis=0), rtol=1e-4)


@every_smooth_estimator
def test_joint_density_integrates_to_the_marginal(estimator):
    X, Y = mixed()
    model = make(estimator, y_period=[24, None], y_bounds=[None, (0, 1)])
    law = model.fit(X, Y[["hour", "share"]]).predict_distribution(QUERIES)[0]
    hours = (np.arange(4000) + 0.5) * 24 / 4000
    # A chain's marginal is itself a sum over a few values of the earlier coordinate.
    tolerance = 2e-2 if estimator is DistributionRegressor else 1e-3
    shares = np.array([0.0, 0.2, 0.7])
    joints = [law.pdf(np.column_stack([hours, np.full(4000, share)])) for share in shares]
    ratios = 24 * np.mean(joints, axis=1) / law.marginal(1).pdf(shares)
    assert np.abs(ratios - 1).mean() < tolerance


@every_smooth_estimator
def test_joint_logpdf_is_finite_only_inside_the_support(estimator):
    law = make(estimator, **MIXED).fit(*mixed()).predict_distribution(QUERIES)[0]
    far = law.logpdf([[1e200, 12, 0.5], [-1e9, -36, 1], [0, 12, 0], [0, 1, 1.01], [np.inf, 1, 0]])
    assert np.isfinite(far).tolist() == [True, True, True, False, False]


@every_smooth_estimator
def test_a_coordinate_keeps_its_tails_beside_an_atom(estimator):
    rng = np.random.default_rng(0)
    x, z = rng.random((400, 1)), rng.standard_normal((400, 2))
    Y = np.column_stack([np.maximum(z[:, 0], 0), z[:, 1], np.round(2 * z[:, 0])])
    law = make(estimator).fit(x, Y).predict_distribution(QUERIES)[0]
    assert np.isfinite(law.log_likelihood([[0, 50, 0], [0, 0, 90], [7, 50, -90]])).all()
    u = law.to_uniform(law.sample(2000, rng=0))
    assert kstest(u[:, 1], "uniform").pvalue > 1e-3


def test_a_joint_law_with_atoms_has_its_marginals():
    rng = np.random.default_rng(0)
    Y = np.maximum(rng.standard_normal((24, 1)) + 0.5 * rng.standard_normal((24, 2)), 0)
    law = make(DistributionRegressor).fit(rng.random((24, 1)), Y).predict_distribution([[0.5]])[0]
    first, second = law.marginal(0), law.marginal(1)
    assert min(first.pmf(0), second.pmf(0)) > 0.2
    edges = np.sinh(np.linspace(-8, 8, 200_001))
    y = (edges[1:] + edges[:-1]) / 2
    for value, expected in ((0.0, second.pmf(0)), (0.7, second.pdf(0.7))):
        smooth = np.exp(law.log_likelihood(np.column_stack([y, np.full_like(y, value)])))
        atom = np.exp(law.log_likelihood([0, value]))
        assert smooth @ np.diff(edges) + atom == pytest.approx(expected, rel=5e-3)
    for draws in (second.sample(400_000, rng=0), law.sample(100_000, rng=0)[:, 1]):
        shares = (draws[:, None] <= [0, 1, 3]).mean(axis=0)
        assert_allclose(shares, second.cdf([0, 1, 3]), atol=2 / np.sqrt(len(draws)))


def test_discrete_joint_masses_add_up_to_one():
    rng = np.random.default_rng(0)
    x, Y = rng.random((200, 1)), rng.integers(0, 3, (200, 2))
    law = LocalPolynomialCDF(0.3).fit(x, Y).predict_distribution([[0.0]])[0]
    table = law.pmf(np.indices((3, 3)).transpose(1, 2, 0))
    assert table.sum() == pytest.approx(1)
    assert_allclose(table.sum(axis=1), law.marginal(0).pmf([0, 1, 2]))
    assert_allclose(table.sum(axis=0), law.marginal(1).pmf([0, 1, 2]))


@every_estimator
def test_a_constant_coordinate_stays_constant(estimator):
    X, Y = mixed(60)
    law = make(estimator).fit(X, Y.assign(hour=5.5)).predict_distribution(QUERIES)
    draws = law.sample(500, rng=0)
    assert (draws[..., 1] == 5.5).all()
    assert np.isfinite(law.log_likelihood(draws)).all()


@pytest.mark.parametrize(
    "method", ["cdf", "ccdf", "icdf", "quantiles", "interval", "hdr", "hdr_level", "crps"]
)
def test_scalar_methods_say_what_to_call_instead(method):
    law = LocalPolynomialCDF(0.5).fit(*mixed(20)).predict_distribution(QUERIES)
    with pytest.raises(ValueError, match=rf"law\.marginal\(j\)\.{method} "):
        getattr(law, method)(0.5)
