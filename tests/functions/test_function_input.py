"""What the functions accept and refuse."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import condist

X = np.array([[i % 4, i // 4] for i in range(12)], dtype=float)
GOOD = {
    "x": X,
    "y": np.arange(12.0),
    "x_query": X[4:7],
    "y_query": np.array([3.0, 5.0, 7.0]),
    "t": np.array([2.0, 6.0]),
    "levels": np.array([0.0, 1.0]),
    "size": 2,
    "rng": 0,
    "bandwidth": np.array([2.0, 3.0]),
    "bandwidth_x": np.array([2.0, 3.0]),
    "bandwidth_y": np.array([4.0]),
    "period": np.array([8.0, 9.0]),
    "period_x": np.array([8.0, 9.0]),
    "period_y": np.array([20.0]),
    "sample_weight": np.arange(12.0) % 3 + 1,
}
FUNCTIONS = ["lp_weights", "lp_mean", "lp_cdf", "lp_quantile", "lp_sample", "periodic_density"]


def spoiled(name):
    """The good value with one bad number in it, and then with bad shapes and types."""
    good = GOOD[name]
    for number in np.nan, np.inf, -np.inf, 1e308:
        bad = good.copy()
        bad.flat[-1] = number
        yield bad
    yield from (good[None, None], good.astype(str), good + 1j, [[1], [1, 2]], {"a": 1})
    yield np.ma.masked_equal(good, good.flat[0])


BAD_WIDTHS = [0, -1, 1e-310, [1, 2, 3], "cv"]
BAD = {
    "x": [*spoiled("x"), X[:0], X[:, :0], 1.0, None],
    "y": [*spoiled("y"), np.arange(11), [], None],
    "x_query": [*spoiled("x_query"), np.ones((3, 3)), np.ones(3), None],
    "y_query": [*spoiled("y_query"), np.ones((3, 2)), np.ones(4)],
    "t": [[np.nan], [[1, 2]], "a", None],
    "levels": [*spoiled("levels"), -1e-9, [0.5, 1.0001]],
    "size": [-1, 2.5, None, True, 2**40],
    "rng": ["seed", -1, 0.5],
    **{k: [*spoiled(k), *BAD_WIDTHS, None] for k in ("bandwidth", "bandwidth_x", "bandwidth_y")},
    **{k: [*spoiled(k), *BAD_WIDTHS] for k in ("period", "period_x", "period_y")},
    "sample_weight": [*spoiled("sample_weight"), np.arange(12) - 1, np.zeros(12), np.ones(5), 1],
    "degree": [-1, 1.5, "1", None, True, 21, 10**30],
    "kernel": ["gaussian", None, 0],
    "fallback": ["ignore", None],
    "threshold": [-1, np.nan, np.inf, "auto"],
    "min_density": [-1, np.nan, np.inf, None],
    "max_density": [0, -1, np.nan, None],
    "monotone": ["yes", None],
    "grid": ["yes", None],
    "n_jobs": [0, 1.5, "all"],
}


def parameters(function):
    return inspect.signature(getattr(condist, function)).parameters


def call(function, **changes):
    arguments = {k: v for k, v in (GOOD | changes).items() if k in parameters(function)}
    result = getattr(condist, function)(**arguments)
    return result.weights.toarray() if function == "lp_weights" else result


@pytest.mark.parametrize(("function", "name"), [(f, p) for f in FUNCTIONS for p in parameters(f)])
def test_an_error_names_the_argument(function, name):
    for value in BAD[name]:
        with pytest.raises((ValueError, TypeError), match=rf"^{name}\b"):
            call(function, **{name: value})


def test_limits_are_stated():
    with pytest.raises(ValueError, match=r"degree 3 on 30 columns.* 5456 terms.* limit of 500"):
        condist.lp_weights(np.ones((2, 30)), np.ones((1, 30)), bandwidth=1, degree=3)
    with pytest.raises(ValueError, match="bandwidth_y must be at most 1000 periods"):
        call("periodic_density", bandwidth_y=1e6)
    with pytest.raises(ValueError, match="y must have one column"):
        call("lp_mean", y=X)


def read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


FORMS = {
    "plain": np.copy,
    "list": np.ndarray.tolist,
    "int64": lambda a: a.astype(np.int64),
    "uint8": lambda a: a.astype(np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "object": lambda a: a.astype(object),
    "big-endian": lambda a: a.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_any_array_works_and_is_left_alone(function, form):
    given = {k: FORMS[form](v.copy()) for k, v in GOOD.items() if isinstance(v, np.ndarray)}
    assert_array_equal(call(function, **given), call(function))
    for name, value in given.items():
        assert_array_equal(value, GOOD[name])


@pytest.mark.parametrize("empty", [[], np.empty((0, 2))])
def test_no_queries_give_an_empty_result(empty):
    shapes = [call(function, x_query=empty, y_query=[]).shape for function in FUNCTIONS]
    assert shapes == [(0, 12), (0,), (0, 2), (0, 2), (2, 0), (0,)]
    assert call("periodic_density", x_query=empty, grid=True).shape == (0, 3)


def test_no_points_give_an_empty_result():
    assert call("lp_cdf", t=[]).shape == call("lp_quantile", levels=[]).shape == (3, 0)
    assert call("lp_sample", size=0).shape == (0, 3)
    assert call("periodic_density", y_query=[], grid=True).shape == (3, 0)
