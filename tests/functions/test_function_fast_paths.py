"""Each shortcut is taken where it should be, and gives the answers of the long way."""

from functools import partial

import numpy as np
import oracle
import pytest
from builds import every_build
from numpy.testing import assert_allclose, assert_array_equal

import condist
from condist._base.native import core

ROWS = 6000
QUERIES = np.array([[0.02, 0.5], [0.5, 0.99], [0.7, 0.3]])
POINTS = np.array([0.2, 0.5, 0.9])
LP = {"bandwidth": 0.1, "period": [None, 1.0]}
DENSITY = {"bandwidth_x": 0.1, "bandwidth_y": 0.2, "period_x": [None, 1.0], "period_y": None}

every_function = pytest.mark.parametrize(
    "function",
    [
        partial(condist.lp_mean, **LP),
        lambda *data, **more: condist.lp_cdf(*data, POINTS, **LP, **more),
        lambda *data, **more: condist.lp_quantile(*data, POINTS, **LP, **more),
        lambda *data, **more: condist.periodic_density(*data, POINTS, **DENSITY, **more),
    ],
    ids=["mean", "cdf", "quantile", "density"],
)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return rng.random((ROWS, 2)), rng.random(ROWS)


@pytest.fixture
def copied(monkeypatch):
    """How many rows the core was given, each time."""
    sizes, rows = [], core.Rows
    monkeypatch.setattr(core, "Rows", lambda x, *a, **k: sizes.append(len(x)) or rows(x, *a, **k))
    return sizes


@every_function
def test_a_few_queries_copy_only_the_rows_near_them(function, table, copied):
    found = function(*table, QUERIES)
    assert len(copied) == 1 and copied[0] < ROWS / 5
    expected = function(*table, QUERIES, sample_weight=np.ones(ROWS))
    assert copied[1:] == [ROWS]
    assert_allclose(found, expected, rtol=1e-10)


@every_function
def test_a_failed_window_is_widened_among_all_rows(function, table, copied):
    queries = np.r_[QUERIES[:2], [[3.0, 0.5]]]
    with pytest.warns(condist.SupportWarning):
        found = function(*table, queries)
        expected = function(*table, queries, sample_weight=np.ones(ROWS))
    assert copied[0] < ROWS / 5 and copied[1:] == [ROWS, ROWS]
    assert_allclose(found, expected, rtol=1e-10)


@every_build
@pytest.mark.parametrize(("d", "degree"), [(1, 1), (1, 2), (2, 1)])
def test_many_box_windows_share_their_sums(lib, d, degree):
    rng = np.random.default_rng([d, degree])
    x, y, queries = rng.random((3000, d)), rng.random(3000), rng.random((400, d))
    options = {"bandwidth": 0.3, "degree": degree, "kernel": "box"}
    fit = oracle.lp_weights(x, queries[:20], **options)
    together = lib.lp_cdf(x, y, queries, POINTS, **options)[:20]
    assert_allclose(together, oracle.lp_cdf(fit, y, POINTS, True), atol=1e-9)
    # Window by window, the batch does not touch even the last bit. Shared sums round differently.
    alone = lib.lp_cdf(x, y, queries[:20], POINTS, **options)
    assert_array_equal(alone, lib.lp_cdf(x, y, queries[:60], POINTS, **options)[:20])
    assert np.mean(together != alone) > 0.25
