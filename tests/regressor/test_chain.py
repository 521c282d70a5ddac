"""A vector response as a chain of scalar laws."""

import pickle

import numpy as np
import pytest
from models import make
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from condist import DistributionRegressor

QUERIES = np.array([[0.3], [0.6]])


def correlated(n, q, rho):
    rng = np.random.default_rng(0)
    factor = np.linalg.cholesky(rho ** np.abs(np.subtract.outer(range(q), range(q))))
    x = rng.random((n, 1))
    return x, x + rng.standard_normal((n, q)) @ factor.T


@pytest.fixture(scope="module")
def close_pair():
    return make(DistributionRegressor).fit(*correlated(800, 2, 0.995))


@pytest.fixture(scope="module")
def discrete():
    """A yes or no, an amount that is often zero, and a count."""
    x, z = correlated(500, 3, 0.8)
    y = np.column_stack([z[:, 0] > 1, np.maximum(z[:, 1], 0), np.floor(np.exp(z[:, 2] / 2))])
    return make(DistributionRegressor).fit(x, y)


def test_strong_dependence_is_kept_and_the_marginal_is_smooth(close_pair):
    law = close_pair.predict_distribution(QUERIES)[0]
    assert np.corrcoef(law.sample(3000, rng=0).T)[0, 1] == pytest.approx(0.995, abs=0.003)
    y = np.linspace(-1.7, 2.3, 200)
    assert_allclose(law.marginal(1).logpdf(y), norm.logpdf(y, 0.3), atol=0.4)


def test_discrete_links_give_one_law(discrete):
    law = discrete.predict_distribution(QUERIES)
    draws = law.sample(20_000, rng=0)
    assert np.isfinite(law.log_likelihood(draws[:500])).all()
    assert (draws >= 0).all()
    for j in range(3):
        probes = np.array([[0], [0.5], [1], [2]])
        shares = (draws[None, ..., j] <= probes[:, None]).mean(axis=1)
        assert_allclose(law.marginal(j).cdf(probes), shares, atol=0.015)
    assert_allclose(law.mean(), draws.mean(axis=0), atol=0.03)
    assert_allclose(law.pmf([0, 0, 0]), (draws == 0).all(axis=-1).mean(axis=0), atol=0.012)
    u = np.random.default_rng(0).random((200, 2, 3))
    assert (law.to_uniform(law.from_uniform(u)) >= u - 1e-9).all()


def test_a_marginal_weighs_earlier_atoms_exactly(discrete):
    law = discrete.predict_distribution(QUERIES)
    parts = [law.marginal(0).pmf(k) * law.given({0: k}).marginal(0).cdf(0.7) for k in (0, 1)]
    assert_allclose(law.marginal(1).cdf(0.7), sum(parts), atol=1e-4)


def test_answers_do_not_depend_on_the_batch_or_its_blocks(discrete, monkeypatch):
    x = np.linspace(0, 1, 5)[:, None]
    law, order = discrete.predict_distribution(x), [4, 0, 4, 2]
    mean, draws, regions = law.mean(), law.sample(150, rng=0), law.marginal(1).hdr(0.8)
    assert_array_equal(discrete.predict(x[2:3]), mean[2:3])
    monkeypatch.setattr("condist._regressor.chain.laws._BLOCK_ROWS", 100)
    law = discrete.predict_distribution(x)
    assert_array_equal(law[order].mean(), mean[order])
    assert_array_equal(law.sample(150, rng=0), draws)
    assert_array_equal(law[order].marginal(1).hdr(0.8)[1], regions[0])
    assert law[:0].mean().shape == (0, 3)
    assert law.sample(0).shape == (0, 5, 3)


def test_a_long_chain_keeps_what_all_coordinates_share(monkeypatch):
    monkeypatch.setattr("condist._regressor.chain.link.MOST_PARENTS", 2)
    rng, q = np.random.default_rng(0), 7
    x, y = rng.random((400, 1)), 0.6 * rng.normal(size=(400, 1)) + rng.normal(size=(400, q))
    model = make(DistributionRegressor).fit(x, y)
    total = model.predict_distribution(x).sample(5, rng=0).sum(axis=-1)
    assert total.std() == pytest.approx(y.sum(axis=1).std(), rel=0.1)
    saved = pickle.dumps(model)
    assert all(not link.fit.rows.x.size for link in model._fit.links)
    assert_array_equal(pickle.loads(saved).predict(QUERIES), model.predict(QUERIES))


def test_groups_hold_out_in_every_link():
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    site, shared = rng.random((40, 2)), rng.standard_normal((40, 2))
    y = shared[groups] + 0.1 * rng.standard_normal((400, 2))
    weight = np.arange(400) > 0
    model = make(DistributionRegressor).fit(site[groups], y, weight, groups)
    assert model.holdout_.kind == "groups"
    assert model.local_weights(site[:2]).shape == (2, 400)
    law = model.held_out_distribution()
    assert_allclose(norm.ppf(law.to_uniform(y)).std(axis=0), 1, atol=0.3)
    assert np.corrcoef(law[::10].mean()[:, 1], y[::10, 1])[0, 1] < 0.4
    assert_allclose(law[0].mean(), model.predict(site[:1])[0])


def test_the_limit_on_coordinates():
    with pytest.raises(ValueError, match="y has 257 columns, more than the limit of 256"):
        DistributionRegressor().fit(np.arange(3.0)[:, None], np.zeros((3, 257)))
