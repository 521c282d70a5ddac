"""The rows' order shows their dependence, and merely sorting them shows none."""

import numpy as np
import pytest
from models import every_estimator, make, quantiles, wave
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

from condist import LocalPolynomialCDF
from condist._holdout import choose_plan
from condist._input.table import read

N = 600
STEP = np.arange(N)


def holdout(X, y, categorical=None, weight=None):
    model = LocalPolynomialCDF(categorical=categorical)
    table = read(model, X, y, weight, None, allow_missing=True)
    return choose_plan(table, 1).describe(table.layout)


def wandering(rng, shape=N, memory=0.85):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape), axis=0)


def by_patient(rng):
    return rng.normal(size=N)[STEP // 5]


def in_turn(rng):
    return wandering(rng, (N // 6, 6)).ravel()


DEPENDENT = {
    "a series": lambda rng: (wandering(rng)[:, None], wandering(rng)),
    "errors alone": lambda rng: (rng.random((N, 2)), wandering(rng)),
    "a time column": lambda rng: (STEP[:, None], wandering(rng)),
    "uneven times": lambda rng: (rng.uniform(1, 3, (N, 1)).cumsum(axis=0), wandering(rng)),
    "a steep trend": lambda rng: (STEP[:, None], STEP / 6 + wandering(rng)),
    "a random walk": lambda rng: (STEP[:, None], rng.normal(size=N).cumsum()),
    "day and hour": lambda rng: (np.c_[STEP // 24, STEP % 24], wandering(rng)),
    "a panel": lambda rng: (np.c_[by_patient(rng), STEP % 5], by_patient(rng) + rng.random(N)),
    "a panel with ids": lambda rng: (np.c_[STEP // 5, STEP % 5], by_patient(rng) + rng.random(N)),
    "stacked series": lambda rng: (np.c_[STEP // 200, STEP % 200], wandering(rng), [0]),
    "a panel by date": lambda rng: (np.c_[STEP % 6, STEP // 6], in_turn(rng), [0]),
    "series in turn": lambda rng: (np.c_[STEP % 6, in_turn(rng)], in_turn(rng), [0]),
}


@pytest.mark.parametrize("case", DEPENDENT)
def test_dependent_rows_are_held_out_in_runs(case):
    kinds = [holdout(*DEPENDENT[case](np.random.default_rng(seed))).kind for seed in range(10)]
    assert kinds.count("runs") >= 9


def test_runs_are_consecutive_and_the_reason_names_a_column():
    rng = np.random.default_rng(0)
    found = holdout(np.c_[rng.random(N), wandering(rng)], rng.random(N))
    assert_array_equal(found.blocks, STEP // 20)
    assert "column 'x1'" in found.reason


@pytest.mark.parametrize(
    ("case", "time"), [("stacked series", STEP % 200), ("a panel by date", STEP // 6)]
)
def test_parallel_series_share_their_runs(case, time):
    found = holdout(*DEPENDENT[case](np.random.default_rng(0)))
    assert len(set(zip(time, found.blocks, strict=True))) == time.max() + 1


def test_a_long_visit_is_never_cut():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(8), np.arange(40, 120, 10))
    found = holdout(np.c_[rng.random(8)[patient], rng.random(N)], rng.random(N))
    assert_array_equal(found.blocks, patient)


def independent(rng, n):
    """Columns: continuous, its noisy copy, tied, blank at times, a few numbers, and a category."""
    u, v, w = rng.random((3, n))
    few, level = rng.integers(0, 3, (2, n))
    blanks = np.where(rng.random(n) < 0.1, np.nan, w)
    X = np.c_[u, u + 0.1 * rng.normal(size=n), v.round(1), blanks, few, level]
    return X, np.sin(6 * u) + v + w + few + level + 0.3 * rng.normal(size=n)


#: The last key comes first, as for `lexsort`.
SORT_KEYS = {
    "nothing": lambda X, y: [0 * y],
    "a column": lambda X, y: [X[:, 0]],
    "a column, descending": lambda X, y: [-X[:, 0]],
    "a tied column": lambda X, y: [X[:, 2]],
    "a column with blanks": lambda X, y: [X[:, 3]],
    "two columns": lambda X, y: [X[:, 0], X[:, 2]],
    "y": lambda X, y: [y],
    "a column, then y": lambda X, y: [y, X[:, 2]],
    "a few numbers, out of order": lambda X, y: [X[:, 4] * 2 % 3],
    "a category": lambda X, y: [X[:, 5] * 2 % 3],
    "a category, then a column": lambda X, y: [X[:, 0], X[:, 5]],
}


@pytest.mark.parametrize("keys", SORT_KEYS)
def test_sorted_independent_rows_seldom_raise_an_alarm(keys):
    alarms = 0
    for seed, n in enumerate([40, 150, 600] * 15):
        X, y = independent(np.random.default_rng(seed), n)
        order = np.lexsort(SORT_KEYS[keys](X, y))
        alarms += holdout(X[order], y[order], [5]).kind != "rows"
    assert alarms <= 1


def test_many_columns_raise_no_alarm():
    for seed in range(40):
        assert holdout(*wave(100, 200, seed)).kind == "rows"


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_smooth_signal_that_the_pilot_misses_is_not_dependence(noise):
    rng = np.random.default_rng(0)
    grid = np.indices((20, 20)).reshape(2, -1).T / 20
    crossed = np.sin(6 * grid[:, 0]) * np.cos(6 * grid[:, 1])
    assert holdout(grid, crossed + noise * rng.normal(size=400)).kind == "rows"
    x = np.sort(rng.random(N))
    assert holdout(x[:, None], np.sin(60 * x) + noise * rng.normal(size=N)).kind == "rows"


@pytest.mark.parametrize("rows", [25, 100, 200])
def test_a_short_sine_is_not_dependence(rows):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, rows)
    for _ in range(60):
        assert holdout(x[:, None], np.sin(12 * x) + 0.2 * rng.normal(size=rows)).kind == "rows"


@pytest.mark.parametrize("dependent", [False, True])
def test_adjacent_copies_equal_a_weight(dependent):
    rng = np.random.default_rng(0)
    X, y = DEPENDENT["a series"](rng) if dependent else wave(N)
    times = rng.integers(0, 4, N)
    copies, weighted = holdout(X.repeat(times, 0), y.repeat(times)), holdout(X, y, weight=times)
    assert copies == weighted and (copies.kind == "runs") == dependent
    assert_array_equal(copies.blocks, weighted.blocks.repeat(times))


@every_estimator
def test_sorting_independent_rows_changes_no_answer(estimator):
    X, y = wave(200, 2)
    expected = quantiles(make(estimator).fit(X, y), X)
    for order in (np.argsort(X[:, 0]), np.argsort(y)):
        assert_array_equal(quantiles(make(estimator).fit(X[order], y[order]), X), expected)
