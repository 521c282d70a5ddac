"""Every form of table gives the answer of a frame, or an error that says what to pass."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import every_estimator, make, wave
from numpy.testing import assert_array_equal

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF

X, Y = wave(60, 2)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["p", "q"] * 30})
FORMS = {
    "lists": lambda frame: frame.to_dict("list"),
    "series": lambda frame: dict(frame.items()),
    "records": lambda frame: frame.to_dict("records"),
    "structured": lambda frame: frame.to_records(index=False),
}


def fixed(X, y=Y):
    return LocalPolynomialCDF([0.4] * len(FRAME.columns)).fit(X, y)


@every_estimator
def test_dicts_and_records_are_frames(estimator):
    model = make(estimator).fit(FRAME, Y)
    expected = model.predict(FRAME)
    for form in FORMS.values():
        assert_array_equal(make(estimator).fit(form(FRAME), Y).predict(FRAME), expected)
        for rows in 2, 60:
            assert_array_equal(model.predict(form(FRAME.iloc[:rows, ::-1])), expected[:rows])
    for row in FRAME.iloc[3], FRAME.iloc[3, ::-1], FRAME.iloc[3].to_dict():
        assert_array_equal(model.predict(row), expected[3:4])


def test_a_key_that_a_record_lacks_is_missing():
    model = make(DistributionRegressor).fit(FRAME, Y)
    records = [{"a": 0.5, "kind": "p"}, {"a": 0.1, "b": 0.2, "kind": "q"}]
    assert_array_equal(model.predict(records), model.predict(pd.DataFrame(records)[list(FRAME)]))


@pytest.mark.parametrize("series", [FRAME["a"], pl.Series("a", X[:, 0])], ids=type)
def test_a_series_is_one_column(series):
    model, reference = (LocalPolynomialCDF(0.3).fit(x, Y) for x in (series, FRAME[["a"]]))
    assert model.feature_names_in_.tolist() == ["a"]
    assert_array_equal(model.predict(series), reference.predict(FRAME[["a"]]))
    for other in FRAME["b"], FRAME.iloc[0]:
        with pytest.raises(ValueError, match="unseen at fit time"):
            model.predict(other)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME["a"], r"one column, but the model has 3. Pass a data frame"),
        (FRAME.to_dict(), "must map each name to a list .* 'a' holds a dict"),
        ({"a": [1, 2], "b": [1], "kind": ["p"]}, r"'a' has shape \(2,\) and 'b' has \(1,\)"),
        ({"a": [1, 2], "b": 1, "kind": "p"}, "all of one length"),
        ({"a": X, "b": X, "kind": X}, r"'a' has shape \(60, 2\)"),
        ([{"a": 1, "b": 1, "kind": "p"}, [1, 1, "p"]], "only dicts, but row 1 is list"),
        ([{"a": 1, "kind": "p"}], "now missing:\n- b"),
        ({}, "now missing"),
        (iter([[1, 1, "p"]]), "a dict of columns or a list of records, not list_iterator"),
    ],
)
def test_errors_say_what_to_pass(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fixed(FRAME).predict(table)


@pytest.mark.parametrize("labels", [["a", 0, 1], [("a", 0), ("a", 1), ("b", 0)], [0.5, 1.5, 2.5]])
def test_labels_that_are_not_text_are_checked(labels):
    frame = FRAME.set_axis(pd.Index(labels), axis=1)
    model = fixed(frame)
    assert_array_equal(model.predict(frame), fixed(FRAME).predict(FRAME))
    for rows in 1, 60:
        with pytest.raises(ValueError, match="same order"):
            model.predict(frame.iloc[:rows, [1, 0, 2]])


def test_labels_that_read_alike_are_refused():
    with pytest.raises(ValueError, match="unique column names, but two read '0'"):
        fixed(FRAME.set_axis([0, "0", "kind"], axis=1))


RESPONSES = pd.DataFrame({"size": np.exp(Y), "angle": 100 * Y % 360})


@every_estimator
def test_bounds_and_periods_take_names(estimator):
    def draws(y, **options):
        return make(estimator, **options).fit(X, y).predict_distribution(X[:5]).sample(20, rng=0)

    expected = draws(RESPONSES, y_bounds=[(0, None), None], y_period=[None, 360])
    for y in RESPONSES, RESPONSES.to_dict("list"):
        assert_array_equal(
            draws(y, y_bounds={"size": (0, None)}, y_period={"angle": 360}), expected
        )
    assert_array_equal(
        draws(RESPONSES.to_numpy(), y_bounds={0: (0, None)}, y_period={-1: 360}), expected
    )
    angle = RESPONSES["angle"]
    assert_array_equal(draws(angle, y_period={"angle": 360}), draws(angle, y_period=360))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_period": {"angel": 360}}, r"`y_period` refers to 'angel'.* y has \['size', 'angle'\]"),
        ({"y_period": {"angle": 360, 1: 24}}, "refers to a column twice"),
        ({"y_bounds": {"size": 0, "angle": 400}}, r"must map columns to \(low, high\) pairs"),
        ({"y_bounds": {"size": (0, 1, 2)}}, "y_bounds must be a"),
        ({"y_bounds": {"size": (0, 1)}}, "outside y_bounds"),
    ],
)
def test_bad_named_bounds_and_periods(options, message):
    with pytest.raises(ValueError, match=message):
        KernelConditionalDensity(0.3, **options).fit(X, RESPONSES)


@every_estimator
def test_the_limits_on_values_hold_for_queries_and_periods(estimator):
    model = make(estimator).fit(X, Y)
    for rows in 1, 30:
        for form in np.array, np.ndarray.tolist, pd.DataFrame:
            with pytest.raises(ValueError, match="'x0' of X has values beyond the limit"):
                model.predict(form(np.full((rows, 2), -1e301)))
    assert np.isfinite(model.predict([[1e300, 0]])).all()
    for period in 1e-301, 1e301:
        with pytest.raises(ValueError, match="period of column 'x0' of X must lie within"):
            make(estimator, periods={0: period}).fit(X, Y)


def test_a_density_bandwidth_is_at_most_a_thousand_periods():
    with pytest.raises(ValueError, match="bandwidth must be at most 1000 periods"):
        KernelConditionalDensity([1001, 1], bandwidth_y=1, periods={0: 1}).fit(X, Y)
    model = KernelConditionalDensity([np.inf, 1001], bandwidth_y=1, periods={0: 1}).fit(X, Y)
    assert model.bandwidth_.tolist() == [np.inf, 1001]
