"""A frame of responses is read by its column names."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from models import wave
from numpy.testing import assert_array_equal

from condist import KernelConditionalDensity

X, Y = wave(40)
COLUMNS = {"a": Y % 1, "b": (Y + X[:, 0]) % 1, "c": X[:, 0] ** 2}
POINTS = np.column_stack(list(COLUMNS.values()))
JOINT = ["pdf", "logpdf", "pmf", "log_likelihood", "to_uniform", "from_uniform"]
SCALAR = [*JOINT, "cdf", "ccdf", "logcdf", "logccdf", "zscore", "crps", "hdr_level"]

every_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@pytest.fixture(scope="module")
def law():
    return KernelConditionalDensity(0.3).fit(X, pd.DataFrame(COLUMNS)).predict_distribution(X)


@every_library
def test_every_method_finds_its_columns(law, frame):
    y = frame({"note": ["text"] * len(X), **dict(reversed(COLUMNS.items()))})
    rest = law.given({"a": COLUMNS["a"]})
    for part, points in (law, POINTS), (rest, POINTS[:, 1:]), (law.marginal("b"), POINTS[:, 1]):
        for method in JOINT if part.event_shape else SCALAR:
            read = getattr(part, method)
            assert_array_equal(read(y), read(points), strict=True, err_msg=method)
        assert_array_equal((part + y).mean(), part.mean() + points)


@every_library
def test_wrong_or_missing_names_are_refused(law, frame):
    y = frame({"a": Y, "B": Y, "c": Y})
    for read in law.logpdf, law.marginal("b").cdf, law.__add__:
        with pytest.raises(ValueError, match=r"lacks the columns \['b'\] .* it has \['a'"):
            read(y)


def test_a_row_of_a_frame_is_read_by_name(law):
    row = pd.DataFrame(COLUMNS).iloc[3][::-1]
    for part in law, law[0]:
        assert_array_equal(part.logpdf(row), part.logpdf(POINTS[3]), strict=True)


def test_without_names_columns_are_read_by_position(law):
    assert_array_equal(law.logpdf(pd.DataFrame(POINTS)), law.logpdf(POINTS))
    model = KernelConditionalDensity(0.3)
    unnamed = model.fit(X, POINTS).predict_distribution(X)
    assert_array_equal(unnamed.logpdf(pd.DataFrame(COLUMNS)), unnamed.logpdf(POINTS))
    scalar = model.fit(X, Y).predict_distribution(X)
    assert_array_equal(scalar.cdf(pd.DataFrame({"y": Y})), scalar.cdf(Y), strict=True)
