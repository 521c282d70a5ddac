"""Shapes, broadcasting and selection of a distribution object."""

import numpy as np
import pytest
from models import ESTIMATORS, make, wave
from numpy.testing import assert_allclose, assert_array_equal

from condist import KernelConditionalDensity

QUERIES = np.array([[0.1], [0.5], [0.9], [0.5]])
POINTWISE = ["pdf", "logpdf", "pmf", "log_likelihood", "cdf", "ccdf", "icdf", "crps", "hdr_level"]
POINTWISE += ["logcdf", "logccdf", "zscore", "iccdf"]
SUMMARIES = ["mean", "median", "mode", "variance", "standard_deviation"]


@pytest.fixture(scope="module", params=ESTIMATORS)
def model(request):
    return make(request.param).fit(*wave(120))


@pytest.mark.parametrize("method", POINTWISE)
@pytest.mark.parametrize("shape", [(), (1,), (4,), (3, 1), (3, 4), (2, 3, 4), (0, 1), (0, 4)])
def test_arguments_broadcast_against_the_batch(model, method, shape):
    values = np.random.default_rng(0).random(shape)
    found = getattr(model.predict_distribution(QUERIES), method)(values)
    assert found.shape == np.broadcast_shapes(shape, (4,))
    for i in range(4):
        alone = model.predict_distribution(QUERIES[i : i + 1])[0]
        own = np.broadcast_to(values, found.shape)[..., i]
        assert_array_equal(found[..., i], getattr(alone, method)(own))


@pytest.mark.parametrize("key", [2, -1, slice(1, 3), [3, 0, 0], np.arange(4) % 2 == 0, slice(0)])
def test_selection_commutes_with_reading(model, key):
    law = model.predict_distribution(QUERIES)
    part = law[key]
    for method in SUMMARIES:
        assert_array_equal(getattr(part, method)(), getattr(law, method)()[key], strict=True)
    assert_array_equal(part.quantiles([0.2, 0.6]), law.quantiles([0.2, 0.6])[key], strict=True)
    assert_array_equal(part.interval(0.8), np.array(law.interval(0.8))[:, key])
    assert_array_equal(part.interval([0.5, 0.8]), np.array(law.interval([0.5, 0.8]))[:, key])
    assert_array_equal(part.support(), np.array(law.support())[:, key])
    for level in 0.9, [0.5, 0.9, 0.99]:
        shortfall = law.expected_shortfall(level)
        assert shortfall.shape == law.interval(level)[0].shape == (4, *np.shape(level))
        assert_array_equal(part.expected_shortfall(level), shortfall[key], strict=True)
    assert_allclose(part.expect(np.cos), law.expect(np.cos)[key], rtol=1e-12)
    assert_array_equal(part.supported, law.supported[key], strict=True)
    assert_array_equal(part.effective_size, law.effective_size[key], strict=True)
    assert part.sample((5, 2), rng=0).shape == (5, 2, *part.shape)


def test_a_batch_iterates_over_single_laws(model):
    law = model.predict_distribution(QUERIES)
    assert [one.mean() for one in law] == law.mean().tolist()
    assert_array_equal(law[1].hdr(0.5), law.hdr(0.5)[1])
    with pytest.raises(TypeError, match="single law"):
        len(law[0])
    with pytest.raises(IndexError):
        law[4]


def test_no_queries_give_empty_answers(model):
    none = np.empty((0, 1))
    law = model.predict_distribution(none)
    assert model.predict(none).shape == law.crps([]).shape == law.cdf(0.0).shape == (0,)
    assert model.predict(none, quantiles=[0.1, 0.9]).shape == (0, 2)
    assert model.local_weights(none).shape == (0, 120)
    assert law.sample(3).shape == law.pdf(np.zeros((3, 1))).shape == (3, 0)
    assert law.hdr(0.5) == (1 - law).hdr(0.5) == []
    assert law.expect(np.cos).shape == law.support()[0].shape == (1 - law).zscore(0).shape == (0,)


def test_equal_queries_get_independent_draws():
    X, y = wave(200)
    law = KernelConditionalDensity().fit(X.round(), y).predict_distribution(np.ones((40, 1)))
    assert np.abs(np.corrcoef(law.sample(2000, rng=0).T) - np.eye(40)).max() < 0.12


def test_vector_shapes():
    X, y = wave(50)
    model = KernelConditionalDensity(0.3).fit(X, np.column_stack([y, -y]))
    for law in (model.predict_distribution(QUERIES)[key] for key in (slice(4), 0, slice(0))):
        assert law.sample((3, 0)).shape == (3, 0, *law.shape, 2)
        assert law.sample().shape == law.mean().shape == (*law.shape, 2)
        assert law.logpdf([0, 0]).shape == law.supported.shape == law.shape
    with pytest.raises(ValueError, match="y must have a last axis of length 2"):
        law.pdf([0, 0, 0])
    assert KernelConditionalDensity(0.3).fit(X, y[:, None]).predict(QUERIES).shape == (4, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda law: law.cdf([0, 1, 2]), "y must broadcast"),
        (lambda law: law.pdf(np.nan), "y must not contain NaN"),
        (lambda law: law.crps("1"), "y must hold real numbers"),
        (lambda law: law.quantiles([[0.5]]), "levels must be"),
        (lambda law: law.interval([[0.5]]), "level must be a number or one-dimensional"),
        (lambda law: law.interval([0.5, 90]), r"level must lie in \[0, 1\]"),
        (lambda law: law.expected_shortfall("0.9"), "level must be a number"),
        (lambda law: law.expected_shortfall(99), "level must lie in"),
        (lambda law: law.iccdf(-0.1), "p must lie in"),
        (lambda law: law.zscore(np.nan), "y must not contain NaN"),
        (lambda law: law.expect(2), "f must be a function"),
        (lambda law: law.expect(lambda y: y.sum(axis=0)), "f must return one number per point"),
        (lambda law: law.expect(lambda y: None), "f must return one number"),
        (lambda law: law.expect(np.minimum, [1, 2]), "one row per law"),
        (lambda law: law.sample(-1), "size must be"),
        (lambda law: law.sample(2.5), "size must be"),
        (lambda law: law.sample(10**12), "size asks for"),
        (lambda law: law.sample(1, rng="seed"), "rng must be"),
    ],
)
def test_bad_arguments_are_named(model, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(model.predict_distribution(QUERIES))


@pytest.mark.parametrize(
    ("old", "new"), [("ppf", "icdf"), ("sf", "ccdf"), ("std", "standard_dev"), ("rvs", "sample")]
)
def test_scipys_older_names_say_which_to_use(model, old, new):
    law = model.predict_distribution(QUERIES)
    with pytest.raises(AttributeError, match=f"no attribute '{old}'; call {new}"):
        getattr(law, old)
    assert not hasattr(law, "anything_else")
