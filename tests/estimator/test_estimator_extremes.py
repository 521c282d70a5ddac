"""Extreme, tied and degenerate tables give a proper law."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import KERNELS, WINDOWED, every_estimator, make

from condist import LocalPolynomialCDF

SCALES = st.sampled_from([1.0, 1.0, 1e-150, 1e150])


@st.composite
def column(draw, n):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    shapes = [
        rng.standard_normal(n),
        rng.integers(0, 3, n),
        np.ones(n),
        np.maximum(rng.standard_normal(n), 0),
        1 + 2.0**-52 * rng.integers(0, 3, n),
        1e9 + rng.random(n),
        np.append(1.0, 1e-150 * rng.random(n - 1)),
    ]
    return draw(st.sampled_from(shapes)) * draw(SCALES)


@st.composite
def problem(draw, estimator):
    n, d, q = (
        draw(st.sampled_from([1, 2, 3, 4, 9, 40])),
        draw(st.integers(1, 3)),
        draw(st.integers(1, 2)),
    )
    X, Y = (np.column_stack([draw(column(n)) for _ in range(k)]) for k in (d, q))
    uneven = np.arange(n) % 3
    weight = draw(st.sampled_from([None, 2 - uneven, 1e-150**uneven, 1e15 ** (uneven % 2)]))
    options = draw(st.sampled_from([{}, {"categorical": [0]}, {"periods": {0: draw(SCALES)}}]))
    bounds = [(y.min(), np.nextafter(y.max(), np.inf)) for y in Y.T]
    options |= draw(st.sampled_from([{}, {"y_period": draw(SCALES)}, {"y_bounds": bounds}]))
    if estimator in WINDOWED:
        options["kernel"] = draw(st.sampled_from(KERNELS))
        options["bandwidth"] = draw(st.sampled_from(["cv", "cv", "rate", [draw(SCALES)] * d]))
        if "categorical" in options and isinstance(options["bandwidth"], list):
            options["bandwidth"][0] = 0
    if estimator is LocalPolynomialCDF:
        options["degree"] = draw(st.sampled_from([0, 1, 2, "cv"]))
    queries = np.vstack([X[:2], np.column_stack([draw(column(2)) for _ in range(d)])])
    return options, X, Y, weight, queries


def check_scalar_law(law, y, low=-np.inf, high=np.inf):
    found = law.quantiles([0, 0.01, 0.25, 0.5, 0.75, 0.99, 1])
    assert np.isfinite(found[:, 1:-1]).all() and (found[:, 1:] >= found[:, :-1]).all()
    for probability in (law.cdf(y), law.ccdf(y), law.pmf(y), law.hdr_level(y)):
        assert ((probability >= 0) & (probability <= 1)).all()
    assert np.abs(law.cdf(y) + law.ccdf(y) - 1).max() < 1e-6
    assert (law.pdf(y) >= 0).all() and (law.logpdf(y) < np.inf).all()
    assert (law.crps(y) >= 0).all() and np.isfinite(law.crps(y)).all()
    assert (law.variance() >= 0).all()
    for values in (law.mean(), law.median(), law.mode(), *law.interval(0.8), *law.sample(9, 0)):
        assert np.isfinite(values).all()
        assert ((values >= low) & (values <= high)).all()
    assert all(len(region) and np.isfinite(region).all() for region in law.hdr(0.8))


@every_estimator
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_every_call_gives_a_proper_answer(estimator, data):
    options, X, Y, weight, queries = data.draw(problem(estimator))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = make(estimator, **options).fit(X, Y, weight)
        law = model.predict_distribution(queries)
        assert np.isfinite(model.predict(queries)).all()
        assert np.abs(model.local_weights(queries).sum(axis=1) - 1).max() < 1e-6
        assert (law.effective_size > 0.99).all()
        draws = law.sample(5, rng=0)
        assert np.isfinite(draws).all() and not np.isnan(law.log_likelihood(draws)).any()
        assert np.abs(law.to_uniform(draws) - 0.5).max() <= 0.5
        for j, y in enumerate(Y.T):
            limits = options["y_bounds"][j] if "y_bounds" in options else ()
            limits = (0, options["y_period"]) if "y_period" in options else limits
            check_scalar_law(law.marginal(j), y[:3, None], *limits)


@every_estimator
@pytest.mark.parametrize("scale", [1e-320, 1e-300, 1e298])
def test_the_ends_of_the_floating_point_range(estimator, scale):
    values = np.random.default_rng(0).random((30, 2)) * scale
    law = make(estimator).fit(values[:, :1], values[:, 1]).predict_distribution(values[:3, :1])
    check_scalar_law(law, values[:3, 1:])


@every_estimator
@pytest.mark.parametrize(
    ("X", "y", "weight", "message"),
    [
        (np.empty((0, 2)), [], None, "0 sample"),
        (np.empty((3, 0)), [1, 2, 3], None, "0 feature"),
        ([[1], [2]], np.empty((2, 0)), None, "y must have shape"),
        ([[1], [2]], [1], None, "inconsistent numbers"),
        ([[1], [2]], [1, 2], [0, 0], "sample_weight"),
        ([[1], [2]], [1, 2], [1, -1], "sample_weight"),
        ([[1], [1e308]], [1, 2], None, "X has values beyond"),
        ([[1], [2]], [1, 1e308], None, "y has values beyond"),
    ],
)
def test_tables_with_no_answer_are_refused(estimator, X, y, weight, message):
    with pytest.raises(ValueError, match=message):
        make(estimator).fit(X, y, weight)
