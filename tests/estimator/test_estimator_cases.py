"""Faults that users met in other libraries, tried on the estimators."""

import numpy as np
import pandas as pd
import pytest
from models import (
    KERNELS,
    WINDOWED,
    every_estimator,
    every_smooth_estimator,
    every_window_estimator,
    make,
    quantiles,
    wave,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from condist import KernelConditionalDensity, LocalPolynomialCDF


def unconditional(model, y, weight=None):
    return model.fit(np.zeros((len(y), 1)), y, weight).predict_distribution([[0.0]])[0]


def epanechnikov(gap, h):
    return 0.75 * np.maximum(1 - (np.asarray(gap) / h) ** 2, 0) / h


@every_estimator
def test_a_thousand_times_the_draws_give_a_thousand_times_the_law(estimator):
    y = np.random.default_rng(0).standard_normal(200)
    plain, scaled = (unconditional(make(estimator), y * scale) for scale in (1, 1000))
    assert_allclose(scaled.icdf([0.1, 0.6]), 1000 * plain.icdf([0.1, 0.6]), rtol=1e-6)
    assert_allclose(1000 * scaled.pdf(500), plain.pdf(0.5), rtol=1e-6)
    assert_allclose(scaled.cdf(500), plain.cdf(0.5), rtol=1e-6)


def test_the_density_is_divided_by_the_response_bandwidth():
    hx, hy = 1.83 * 5**0.5, 1.5 * 5**0.5
    model = KernelConditionalDensity(hx, bandwidth_y=hy).fit([[2], [3]], [3, 4])
    weights = epanechnikov([1.5, 2.5], hx)
    expected = weights @ epanechnikov([1.5, 2.5], hy) / weights.sum()
    assert_allclose(model.predict_distribution([[0.5]]).pdf(1.5), expected, rtol=1e-6)


@every_estimator
def test_every_output_is_finite_with_a_factor(estimator):
    x, y = wave(60)
    X = pd.DataFrame({"x": x[:, 0], "factor": pd.Categorical(list("abc") * 20)})
    law = make(estimator).fit(X, y).predict_distribution(X)
    outputs = [law.mean(), law.median(), law.mode(), law.variance(), law.effective_size]
    outputs += [law.pdf(y), law.pmf(y), law.cdf(y), law.ccdf(y), law.crps(y), law.hdr_level(y)]
    outputs += [*law.interval(0.9), *law.hdr(0.9), law.sample(9)]
    assert all(np.isfinite(output).all() for output in outputs)


@every_estimator
def test_mostly_equal_responses(estimator):
    model = make(estimator)
    law = unconditional(model, [2] * 12 + [3, 4, 6])
    grid = np.arange(-3000, 3000, 0.02) + 0.01
    smooth = estimator is KernelConditionalDensity
    mass = 0.02 * law.pdf(grid).sum() if smooth else law.pmf(np.arange(-3000, 3000)).sum()
    assert mass == pytest.approx(1, abs=1e-3)
    assert abs(law.median() - 2) < 0.5
    assert not smooth or 0.1 < model.bandwidth_y_[0] < 10


@every_estimator
@pytest.mark.parametrize("value", [5, 0.1])
def test_a_constant_response(estimator, value):
    X = wave(20)[0]
    law = make(estimator).fit(X, np.full(20, value)).predict_distribution(X)
    assert (law.quantiles([0, 0.3, 1]) == value).all() and (law.sample(9) == value).all()
    assert (law.mean() == value).all() and (law.variance() == 0).all()


@every_estimator
def test_a_constant_column_changes_nothing(estimator):
    X, y = wave(80)
    padded = np.column_stack([np.full(80, 3.3), X])
    expected = quantiles(make(estimator).fit(X, y), X)
    assert_allclose(quantiles(make(estimator).fit(padded, y), padded), expected, atol=1e-6)


@every_estimator
def test_points_on_a_line(estimator):
    x = np.arange(30.0)[:, None]
    law = make(estimator).fit(x, x[:, 0]).predict_distribution(x)
    assert_allclose(law.mean()[5:25], x[5:25, 0], atol=0.3)
    assert np.isfinite([law.mean(), law.variance(), law.crps(x[:, 0])]).all()


def test_local_linear_weights_reproduce_a_line():
    x = np.arange(30.0)[:, None]
    model = LocalPolynomialCDF(5.0).fit(x, x[:, 0])
    assert_allclose(model.local_weights(x) @ x, x, atol=1e-10)
    assert_allclose(model.predict(x[4:26]), x[4:26, 0])


@every_window_estimator
def test_every_searched_bandwidth_is_positive_and_finite(estimator):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 50)
    for _ in range(200):
        model = make(estimator).fit(x[:, None], np.sin(12 * x) + 0.2 * rng.standard_normal(50))
        assert 0.02 < model.bandwidth_[0] < 1


@every_estimator
@pytest.mark.parametrize("far", [1000, -1e300, 1e300])
def test_a_far_query_is_flagged_and_leaves_its_batch_alone(estimator, far):
    for options in [{"kernel": k} for k in KERNELS] if estimator in WINDOWED else [{}]:
        model = make(estimator, **options).fit(np.arange(10)[:, None], np.arange(10))
        queries = [[3.0], [6.0], [far]]
        law = model.predict_distribution(queries)
        assert law.supported.tolist() == [True, True, False]
        # Windows stay at the data's end, and the regressor follows the line.
        assert abs(law.mean()[2] - 5) < (15 if estimator in WINDOWED else abs(far))
        assert_array_equal(law.mean(), [model.predict([query])[0] for query in queries])


def test_a_point_beyond_the_kernels_leaves_its_batch_alone():
    law = unconditional(KernelConditionalDensity(0.1, kernel="box"), np.linspace(0, 1, 999))
    assert_allclose(law.pdf([0.3, 0.6, 5]), [1, 1, 0], atol=0.01)
    assert law.pdf([0.3, 0.6, 5]).tolist() == [law.pdf(y) for y in (0.3, 0.6, 5)]


@every_estimator
@pytest.mark.parametrize("weight", [(9, 1), (0.9, 0.1)])
def test_weights_reach_the_cdf_the_quantiles_and_the_draws(estimator, weight):
    options = {"bandwidth": 5**0.5} if estimator in WINDOWED else {}
    y = np.repeat([0, 10], 100) + np.tile(np.linspace(-1e-6, 1e-6, 100), 2)
    law = unconditional(make(estimator, **options), y, np.repeat(weight, 100))
    assert law.cdf(5) == pytest.approx(0.9, abs=1e-6 if options else 0.02)
    assert law.icdf(0.85) < 5 < law.icdf(0.95)
    assert (law.sample(10_000, rng=0) < 5).mean() == pytest.approx(0.9, abs=0.02)
    if estimator is KernelConditionalDensity:
        assert law.pdf(0) == pytest.approx(0.9 * epanechnikov(0, 5**0.5))


@every_estimator
def test_the_two_ends_of_a_circle_meet(estimator):
    options = {"bandwidth": 10 * 5**0.5} if estimator in WINDOWED else {}
    law = unconditional(make(estimator, y_period=360, **options), [2, 358])
    # The regressor keeps its neighbours in single precision.
    assert min(law.mean(), 360 - law.mean()) < (1e-6 if options else 360 * 2.0**-23)
    assert law.pdf(0) == law.pdf(360) == law.pdf(-360)
    assert law.pdf(np.arange(0, 360, 0.01)).sum() / 100 + law.pmf([2, 358]).sum() == pytest.approx(
        1, abs=1e-3
    )
    if estimator is KernelConditionalDensity:
        assert min(law.mode(), 360 - law.mode()) < 1e-4
        assert_allclose(law.hdr(0.5).sum(axis=1), [360])


@pytest.mark.parametrize("peak", [0.01, 359.99])
def test_a_mode_beside_the_seam(peak):
    law = unconditional(KernelConditionalDensity(30, y_period=360), [peak - 2, peak + 2])
    assert law.mode() == pytest.approx(peak, abs=1e-4)


@every_smooth_estimator
def test_the_log_density_does_not_underflow(estimator):
    found = unconditional(make(estimator), [0.5, 1.25]).logpdf([50, 1e10, 1e100, 1e300])
    assert np.isfinite(found).all() and (np.diff(found) < 0).all()


def test_the_log_density_matches_a_direct_sum_as_rows_are_added():
    rng = np.random.default_rng(0)
    Y, points, h = rng.standard_normal((100, 64)), 2 * rng.standard_normal((20, 64)), 14.0
    for n in range(70, 101):
        law = unconditional(KernelConditionalDensity(h), Y[:n])
        direct = logsumexp(np.log(epanechnikov(points[:, None] - Y[:n], h)).sum(axis=2), axis=1)
        assert_allclose(law.logpdf(points), direct - np.log(n), atol=1e-4)


@every_smooth_estimator
def test_hdr_respects_a_bound(estimator):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.append(rng.exponential(size=500), rng.normal(10, size=500)))
    law = unconditional(make(estimator, y_bounds=(0, None)), y)
    region = law.hdr(0.95)
    assert region.shape == (2, 2) and region[0, 0] == 0
    assert np.diff(law.cdf(region)).sum() == pytest.approx(0.95)


@every_estimator
def test_levels_must_be_probabilities(estimator):
    X, y = wave(20)
    model = make(estimator).fit(X, y)
    law = model.predict_distribution(X[:2])
    calls = {"levels": law.quantiles, "p": law.icdf, "quantiles": lambda q: model.predict(X, q)}
    for name, call in calls.items():
        for bad in (95, -0.2, np.nan, [0.5, 95], [0.5, np.nan]):
            with pytest.raises(ValueError, match=rf"{name} must lie in \[0, 1\]"):
                call(bad)
    for call in (law.interval, law.hdr):
        for bad in (90, 1.2, "0.9"):
            with pytest.raises((ValueError, TypeError), match=r"level must .* \[0, 1\]"):
                call(bad)


@every_estimator
@pytest.mark.parametrize(("n", "d"), [(32, 10), (200, 1)])
def test_quantiles_never_cross(estimator, n, d):
    rng = np.random.default_rng(0)
    X = rng.random((n, d))
    model = make(estimator).fit(X, X[:, 0] * (1 + rng.standard_normal(n)))
    queries = np.vstack([X[:20], np.outer([-0.05, 0, 1, 1.05], np.ones(d))])
    levels = np.linspace(0.01, 0.99, 99)
    together = model.predict(queries, quantiles=levels)
    assert (np.diff(together) >= 0).all()
    assert_array_equal(together.T[::7], [model.predict(queries, quantiles=p) for p in levels[::7]])


@every_smooth_estimator
def test_no_mass_leaks_past_bounds_and_no_dip_at_them(estimator):
    options = {"bandwidth": 0.05 * 5**0.5} if estimator in WINDOWED else {}
    y = np.random.default_rng(0).random(10_000)
    law = unconditional(make(estimator, y_bounds=(0, 1), **options), y)
    assert_allclose(law.pdf([0, 1]), 1, atol=0.15)
    assert law.pdf([-1e-9, 1 + 1e-9]).tolist() == [0, 0]
    assert law.cdf([0, 1]).tolist() == [0, 1]


@every_estimator
def test_seeded_draws_ignore_the_global_state(estimator):
    law = unconditional(make(estimator), wave(50)[1])
    first = law.sample(10, rng=3)
    np.random.random(5)  # noqa: NPY002
    before = np.random.get_state()  # noqa: NPY002
    assert_array_equal(law.sample(10, rng=3), first)
    unconditional(estimator(), wave(50)[1]).sample(10)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@every_estimator
@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float32])
def test_other_number_types(estimator, dtype):
    def answer(y):
        return quantiles(make(estimator).fit(y[::-1, None], y, y), y[:, None])

    values = np.array([1.0, 2, 4, 7, 11])
    assert_array_equal(answer(values.astype(dtype)), answer(values), strict=True)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@every_estimator
@pytest.mark.parametrize(
    "arrange",
    [
        read_only,
        np.asfortranarray,
        lambda a: a.repeat(2, axis=0)[::2],
        lambda a: a[::-1].copy()[::-1],
    ],
)
def test_any_memory_layout_works_and_is_left_alone(estimator, arrange):
    def answer(X, y, weight):
        law = make(estimator, periods={1: 0.5}).fit(X, y, weight).predict_distribution(X)
        return law.cdf(y), law.icdf(weight)

    X, y = wave(50, 2)
    plain = X, y, np.linspace(0.1, 0.9, 50)
    arranged = [arrange(array.copy()) for array in plain]
    assert_array_equal(answer(*arranged), answer(*(array.copy() for array in plain)))
    np.testing.assert_equal(arranged, list(plain))


@every_estimator
def test_missing_values_are_refused_by_row(estimator):
    X, y = wave(20)
    X[3] = np.nan
    if estimator in WINDOWED:
        with pytest.raises(ValueError, match=r"1 of 20 rows of column 'x0' of X, first at row 3"):
            make(estimator).fit(X, y)
    y[11] = np.nan
    with pytest.raises(ValueError, match="1 of 20 rows of y, first at row 11"):
        make(estimator).fit(np.nan_to_num(X), y)
