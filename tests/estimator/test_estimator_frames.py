"""Frames, as their libraries read them from text, from fit to answer."""

import io
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import every_estimator, make, quantiles, wave
from numpy.testing import assert_array_equal

N = 60
SIZE, HOURS = np.arange(N) * 37 % N / 4, np.arange(N) * 5
SHOP, OPEN = np.arange(N) % 3, np.arange(N) % 2
Y = (wave(N)[1] + SHOP + SIZE / 4).round(3)
WHEN = np.datetime64("2024-01-01T00:00:00") + HOURS * np.timedelta64(1, "h")
TABLE = pd.DataFrame(
    {"size": SIZE, "when": WHEN, "shop": np.array(["n", "e", "s"])[SHOP], "open": OPEN > 0, "y": Y}
)
READERS = {
    "pandas": lambda text: pd.read_csv(text, sep=";", parse_dates=["when"]),
    "nullable": lambda text: READERS["pandas"](text).convert_dtypes(),
    "arrow": lambda text: READERS["pandas"](text).convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda text: pl.read_csv(text, separator=";", try_parse_dates=True),
}
FEATURES = ["size", "when", "shop", "open"]
every_reader = pytest.mark.parametrize("reader", READERS)


def read(reader, table, **options):
    return READERS[reader](io.BytesIO(table.to_csv(sep=";", index=False, **options).encode()))


@every_estimator
@every_reader
def test_a_frame_gives_the_answers_of_a_clean_array(estimator, reader):
    clean = np.column_stack([SIZE, WHEN.astype(float), SHOP, OPEN])
    expected = quantiles(
        make(estimator, periods={1: 86400}, categorical=[2, 3]).fit(clean, Y), clean
    )
    frame = read(reader, TABLE)
    model = make(estimator, periods={"when": timedelta(days=1)}).fit(frame[FEATURES], frame["y"])
    assert_array_equal(quantiles(model, frame[FEATURES]), expected)
    assert_array_equal(quantiles(model, TABLE[FEATURES][:3]), expected[:3])
    law = model.predict_distribution(frame[FEATURES])
    assert_array_equal(law.crps(frame["y"]), law.crps(Y))
    assert model.predict(frame[FEATURES][:0]).shape == (0,)


@every_estimator
def test_durations_are_seconds(estimator):
    frame = pd.DataFrame({"wait": pd.to_timedelta(HOURS, unit="h")})
    seconds = HOURS[:, None] * 3600.0
    expected = quantiles(make(estimator).fit(seconds, Y), seconds)
    assert_array_equal(quantiles(make(estimator).fit(frame, Y), pl.from_pandas(frame)), expected)


@every_estimator
@every_reader
def test_a_decimal_comma_is_an_error_that_names_the_column(estimator, reader):
    frame = read(reader, TABLE, decimal=",")
    with pytest.raises(ValueError, match="column 'size' of X looks like numbers"):
        make(estimator).fit(frame[FEATURES], Y)
    with pytest.raises(ValueError, match="Found text in y"):
        make(estimator).fit(TABLE[FEATURES], frame["y"])
    with pytest.raises(ValueError, match="Found text in column 'size'"):
        make(estimator).fit(TABLE[FEATURES], Y).predict(frame[FEATURES])
