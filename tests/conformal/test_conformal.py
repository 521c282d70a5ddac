import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import condist
from condist import Conformal, KernelConditionalDensity, LocalPolynomialCDF

KINDS = {
    "real": (lambda x, r: 2 * x + (0.1 + x) * r.normal(size=len(x)), {}),
    "bounded": (lambda x, r: r.beta(0.7 + 2 * x, 2), {"y_bounds": (0, 1)}),
    "periodic": (lambda x, r: r.normal(100 * x - 50, 30) % 360, {"y_period": 360}),
    "whole": (lambda x, r: r.poisson(1 + 8 * x) * 1.0, {}),
    "hour": (lambda x, r: r.normal(8 * x - 4, 3).round() % 24, {"y_period": 24}),
    "atom": (lambda x, r: np.maximum(r.normal(x, 1), 0), {"y_bounds": (0, None)}),
}
MODELS = {
    "regressor": lambda **options: condist.DistributionRegressor(random_state=0, **options),
    "kernel": KernelConditionalDensity,
    "discrete": LocalPolynomialCDF,
    # Windows of a few rows: many responses fall outside the law's range.
    "overfit": lambda **options: LocalPolynomialCDF(0.008, degree=0, **options),
}


def draw(kind, rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    return x[:, None], KINDS[kind][0](x, rng)


def inside(y, low, high):
    return np.where(low <= high, (low <= y) & (y <= high), (low <= y) | (y <= high))


def in_regions(y, regions):
    return np.array(
        [inside(value, *region.T).any() for value, region in zip(y, regions, strict=True)]
    )


def point_at_zero(**options):
    return LocalPolynomialCDF(1.0, **options).fit(np.zeros((5, 1)), np.zeros(5))


def calibrated_on(y, **options):
    return Conformal(point_at_zero(**options)).calibrate(np.zeros((len(y), 1)), y)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", MODELS)
def test_coverage_is_valid_and_tight(name, kind):
    model = MODELS[name](**KINDS[kind][1]).fit(*draw(kind, 300, 0))
    (X, y), (X_new, y_new) = draw(kind, 999, 1), draw(kind, 1500, 2)
    conformal = Conformal(model).calibrate(X, y)
    for holds in (
        lambda X, y: inside(y, *conformal.predict_interval(X, 0.8)),
        lambda X, y: in_regions(y, conformal.predict_region(X, 0.8)),
    ):
        # The guarantee follows from the sets holding the calibration rows up to the rank.
        assert holds(X, y).sum() >= 800
        assert 0.75 < holds(X_new, y_new).mean() < (0.93 if name == "overfit" else 0.86)


@pytest.mark.parametrize("kind", ["real", "periodic", "whole", "atom"])
def test_every_row_left_out_in_turn_is_covered_often_enough(kind):
    # Given the set of rows, each is equally likely to be the new one: this is the exact coverage.
    model = MODELS["overfit"](**KINDS[kind][1]).fit(*draw(kind, 400, 0))
    levels = np.arange(1, 10) / 10
    for seed in range(1, 6):
        X, y = draw(kind, 10, seed)
        held = np.zeros((2, len(levels)))
        for i in range(10):
            conformal = Conformal(model).calibrate(np.delete(X, i, 0), np.delete(y, i))
            for k, level in enumerate(levels):
                held[0, k] += inside(y[i], *conformal.predict_interval(X[[i]], level))[0]
                held[1, k] += in_regions(y[[i]], conformal.predict_region(X[[i]], level))[0]
        assert (held >= np.arange(1, 10)).all()


def test_six_residuals_give_the_largest():
    low, high = calibrated_on([1, -2, 3, -4, 5, -6]).predict_interval([[0]], 0.8)
    assert (low[0], high[0]) == pytest.approx((-6, 6))


@pytest.mark.parametrize(
    ("rows", "level", "rank"),
    [
        (99, 0.07, 7),
        (99, 0.55, 55),
        (19, 0.95, 19),
        (9, 1 - 0.1, 9),
        (2, 2 / 3, 2),
        (9, 0.1 + 0.2, 3),
        (99, 0.9001, 91),
    ],
)
def test_the_rank_survives_rounding(rows, level, rank):
    high = calibrated_on(np.arange(1, rows + 1)).predict_interval([[0]], level)[1]
    assert high[0] == pytest.approx(rank)


@pytest.mark.parametrize(
    ("options", "support"),
    [({}, [-np.inf, np.inf]), ({"y_bounds": (0, 50)}, [0, 50]), ({"y_period": 24}, [0, 24])],
)
def test_too_few_rows_give_the_support(options, support):
    conformal = calibrated_on(np.arange(10), **options)
    with pytest.warns(UserWarning, match="at least 19 calibration rows"):
        assert np.ravel(conformal.predict_interval([[0]], 0.95)).tolist() == support
    with pytest.warns(UserWarning, match="at least 19 calibration rows"):
        assert conformal.predict_region([[0]], 0.95)[0].tolist() == [support]


def test_an_arc_grows_across_the_seam():
    low, high = calibrated_on([1, 358, 3, 356], y_period=360).predict_interval([[0]], 0.8)
    assert (low[0], high[0]) == pytest.approx((356, 4))


def test_widths_adapt():
    model = KernelConditionalDensity().fit(*draw("real", 1000, 0))
    low, high = Conformal(model).calibrate(*draw("real", 300, 1)).predict_interval([[0.1], [0.9]])
    assert high[1] - low[1] > 2.5 * (high[0] - low[0])


def test_a_region_leaves_out_the_gap_between_modes():
    rng = np.random.default_rng(0)
    X, y = rng.random((800, 1)), rng.normal(rng.choice([-3, 3], 800), 0.4)
    conformal = Conformal(KernelConditionalDensity().fit(X[:500], y[:500]))
    regions = conformal.calibrate(X[500:], y[500:]).predict_region([[0.5]] * 3)
    assert in_regions([-3, 0, 3], regions).tolist() == [True, False, True]


@pytest.mark.parametrize("name", ["regressor", "kernel", "discrete"])
def test_vectors(name):
    rng = np.random.default_rng(0)
    X, noise = rng.random((1800, 1)), rng.normal(size=(1800, 2))
    y = (0.3 + X) * np.column_stack([noise[:, 0], 30 * (noise[:, 0] + 0.3 * noise[:, 1])])
    model = MODELS[name](y_period=[None, 360]).fit(X[:500], y[:500])
    conformal = Conformal(model).calibrate(X[500:999], y[500:999])
    assert conformal.predict_region(X[500:999], 0.8).contains(y[500:999]).sum() == 400
    X, y = X[999:], y[999:]
    region = conformal.predict_region(X, 0.8)
    held = region.contains(y)
    assert 0.73 < held.mean() < 0.87
    assert held[X[:, 0] > 0.7].mean() > 0.65
    assert region.contains(np.zeros((3, 1, 2))).shape == (3, len(X))
    with pytest.raises(ValueError, match="y must"):
        region.contains(y[:5])
    y[:, 1] %= 360
    assert 0.73 < inside(y, *conformal.predict_interval(X, 0.8)).all(axis=1).mean() < 0.87


@pytest.mark.parametrize("piped", [False, True])
def test_refits_and_pickles_keep_the_calibrated_fit(piped):
    model = KernelConditionalDensity(0.5)
    model = make_pipeline(StandardScaler(), model) if piped else model
    X, y = draw("real", 100, 1)
    conformal = Conformal(model.fit(*draw("real", 100, 0))).calibrate(X, y)
    before = conformal.predict_interval(X)
    model.fit(X * 1.2, y + 100)
    loaded = pickle.loads(pickle.dumps(conformal))
    loaded.model.fit(X, -y)
    np.testing.assert_array_equal(conformal.predict_interval(X), before)
    np.testing.assert_array_equal(loaded.predict_interval(X), before)
    assert conformal.calibrate(X * 1.2, y + 100).predict_interval(X)[0].min() > 90


def test_a_newer_or_damaged_state_is_refused():
    state = calibrated_on([1, 2, 3]).__getstate__()
    with pytest.raises(ValueError, match="format version"):
        Conformal.__new__(Conformal).__setstate__(state | {"format_version": 99})
    state["fit"]["interval_scores"] = np.zeros(2)
    with pytest.raises(ValueError, match="damaged"):
        Conformal.__new__(Conformal).__setstate__(state)


def test_no_queries():
    conformal = calibrated_on(np.arange(20))
    assert conformal.predict_interval(np.empty((0, 1)))[0].shape == (0,)
    assert conformal.predict_region(np.empty((0, 1))) == []


def test_bad_input_is_named():
    conformal = calibrated_on(np.arange(20), y_bounds=(0, None))
    for level in 90, 1.2, "0.9", np.nan:
        for method in conformal.predict_interval, conformal.predict_region:
            with pytest.raises((TypeError, ValueError), match="level"):
                method([[0]], level)
    for y, message in ([-1], "y_bounds"), ([np.nan], "y must be finite"), ([1, 2], "y must have"):
        with pytest.raises(ValueError, match=message):
            conformal.calibrate([[0]], y)
    with pytest.raises(NotFittedError, match="calibrate"):
        Conformal(point_at_zero()).predict_interval([[0]])
    with pytest.raises(NotFittedError, match="fit"):
        Conformal(LocalPolynomialCDF()).calibrate([[0]], [0])
    with pytest.raises(TypeError, match="model"):
        Conformal(StandardScaler())
