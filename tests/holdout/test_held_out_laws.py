"""`holdout_` and `held_out_distribution`, on all three estimators."""

import pickle

import numpy as np
import pytest
from models import LEVELS, every_estimator, make, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from condist import HoldOut


@every_estimator
def test_an_unfitted_model_has_neither(estimator):
    assert not hasattr(estimator(), "holdout_")
    with pytest.raises(NotFittedError):
        estimator().held_out_distribution()


@every_estimator
def test_holdout_describes_the_rows_as_given(estimator):
    X, y = wave(60)
    rows, weight = np.r_[:60, :10], np.r_[np.ones(50), np.zeros(10), np.ones(10)]
    found = make(estimator).fit(X[rows], y[rows], weight).holdout_
    assert isinstance(found, HoldOut) and found.reason.endswith(".")
    assert (found.kind, found.n_blocks, found.correlation) == ("rows", 50, 0)
    assert sorted(found.blocks[:50]) == list(range(50)) and (found.blocks[50:60] == -1).all()
    assert_array_equal(found.blocks[60:], found.blocks[:10])

    model = make(estimator).fit(X[rows], y[rows], weight, groups=rows // 10)
    found = model.holdout_
    assert (found.kind, found.n_blocks) == ("groups", 5) and (found.blocks[50:60] == -1).all()
    assert len(set(zip(rows // 10, found.blocks, strict=True))) == 6
    assert pickle.loads(pickle.dumps(model)).holdout_ == found


@every_estimator
def test_an_outlier_shows_even_if_it_is_repeated(estimator):
    X, y = wave(300)
    y[7] += 2
    rows = np.r_[:300, 7, 7]
    levels = make(estimator).fit(X[rows], y[rows]).held_out_distribution().cdf(y[rows])
    assert levels[7] == levels[-1] == levels[-2] > 0.995
    assert 0.84 < np.mean(np.abs(levels - 0.5) < 0.45) < 0.98


@every_estimator
def test_a_group_that_is_shifted_shows(estimator):
    X, y = wave(300)
    group = np.arange(300) % 6
    y = y + 3 * (group == 0)
    law = make(estimator).fit(X, y, groups=group).held_out_distribution()
    assert np.median((y - law.median())[group == 0]) > 2.5


@every_estimator
@pytest.mark.parametrize("grouped", [False, True])
def test_copies_equal_weights_and_no_weight_gets_the_ordinary_law(estimator, grouped):
    X, y = wave(120)
    times, group = np.random.default_rng(0).integers(0, 3, 120), np.arange(120) % 12
    rows = np.repeat(np.arange(120), times)
    weighted = make(estimator).fit(X, y, times, group if grouped else None)
    copied = make(estimator).fit(X[rows], y[rows], groups=group[rows] if grouped else None)
    found = weighted.held_out_distribution().quantiles(LEVELS)
    assert_allclose(copied.held_out_distribution().quantiles(LEVELS), found[rows], atol=1e-6)
    assert_allclose(found[times == 0], weighted.predict(X[times == 0], LEVELS), atol=1e-6)


@every_estimator
def test_the_laws_can_be_selected_pickled_and_banded(estimator):
    X, y = wave(150)
    law = make(estimator).fit(X.round(1), y, groups=np.arange(150) % 15).held_out_distribution()
    expected, (low, high) = law.quantiles(LEVELS), law.confidence_band(LEVELS)
    assert len(law) == 150 and (low <= expected + 1e-9).all() and (expected <= high + 1e-9).all()
    for rows in (slice(None), slice(90, 10, -7), 5):
        part = pickle.loads(pickle.dumps(law[rows]))
        assert_allclose(part.quantiles(LEVELS), expected[rows], atol=1e-9)
        assert_allclose(part.confidence_band(LEVELS)[0], low[rows], atol=1e-9)


@every_estimator
def test_one_distinct_row_cannot_be_held_out(estimator):
    with pytest.raises(ValueError, match="two distinct rows"):
        make(estimator).fit([[1.0]] * 3, [2.0] * 3).held_out_distribution()


@every_estimator
@pytest.mark.parametrize("groups", [[0, 1], [0, 0, 1], [0] * 40 + [1]])
def test_the_smallest_groups_can_be_held_out(estimator, groups):
    X, y = wave(len(groups))
    assert np.isfinite(
        make(estimator).fit(X, y, groups=groups).held_out_distribution().median()
    ).all()
