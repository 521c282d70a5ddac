import pickle
import pickletools
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from condist._input import columns
from condist._input.columns import read_response, read_table

NAN = np.nan
NOON = datetime(2024, 3, 1, 12, 0, 0, 123000)
NOON_SECONDS = 1709294400.123
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


def fit(X, periods=None, categorical=None, allow_missing=True):
    return read_table(
        X, periods=periods, categorical=categorical, allow_missing=allow_missing, owner="Model"
    )


def encode(schema, X, allow_missing=True):
    return schema.encode(X, allow_missing=allow_missing, owner="Model")


def respond(y, n_rows=3):
    return read_response(y, n_rows, owner="Model")


def storages(values, arrow_type, *pandas_types):
    """One column named "a", as each library stores it."""
    table = pa.table({"a": pa.array(values, arrow_type)})
    frames = [table, pl.from_arrow(table), table.to_pandas()]
    frames.append(table.to_pandas(types_mapper=pd.ArrowDtype))
    return frames + [pd.DataFrame({"a": pd.Series(values, dtype=t)}) for t in pandas_types]


TYPED_COLUMNS = [
    (storages([3, None, 1], pa.int8(), "Int64", "UInt8", object, "Sparse[float]"), [3, NAN, 1]),
    (storages([1.5, None, NAN], pa.float32(), "Float64", object), [1.5, NAN, NAN]),
    (storages([Decimal("0.10"), None], pa.decimal128(5, 2)), [0.1, NAN]),
    (storages([None, None], pa.null()), [NAN, NAN]),
    (storages([True, None, False, True], pa.bool_(), "boolean", "category"), [0, 1, 2, 0]),
    (storages([True, False], pa.bool_(), object), [0, 1]),
    (storages(["z", None, "b", "z"], pa.string(), "string", "string[pyarrow]"), [0, 1, 2, 0]),
    (storages(["z", None, "b"], pa.dictionary(pa.int8(), pa.string())), [0, 1, 2]),
    (storages([date(1970, 1, 3), None], pa.date32(), "period[D]"), [172800, NAN]),
    (storages([time(1, 0, 1, 500000), None], pa.time64("us")), [3601.5, NAN]),
    *[
        case
        for unit in ("ms", "us", "ns")
        for case in [
            (storages([NOON, None], pa.timestamp(unit), object), [NOON_SECONDS, NAN]),
            (
                storages([NOON.replace(tzinfo=UTC), None], pa.timestamp(unit, "Asia/Tokyo")),
                [NOON_SECONDS, NAN],
            ),
            (storages([timedelta(seconds=-1.5), None], pa.duration(unit), object), [-1.5, NAN]),
        ]
    ],
    (storages([5, None], pa.duration("ns")), [5e-9, NAN]),
    ([pl.DataFrame({"a": pl.Series([3, None], dtype=pl.Int128)})], [3, NAN]),
]


@pytest.mark.parametrize(("frames", "expected"), TYPED_COLUMNS)
def test_every_storage_gives_the_same_numbers_in_any_batch(frames, expected):
    expected = np.array(expected, float)[:, None]
    reference, _ = fit(frames[0])
    for frame in frames:
        schema, encoded = fit(frame)
        assert schema == reference
        assert_array_equal(encoded, expected)
        for rows in [0], [1], list(range(len(frame))) * 20:
            batch = frame[rows] if isinstance(frame, pl.DataFrame) else frame.take(rows)
            assert_array_equal(encode(schema, batch), expected[rows])
        assert encode(schema, frame[:0]).shape == (0, 1)


@pytest.mark.parametrize(
    "X",
    [
        np.arange(2000.0).reshape(-1, 2),
        np.arange(2000, dtype=np.int16).reshape(-1, 2),
        np.array([[1.5, NAN], [2.0, 3.0]]),
        [[1.5, "b"], [2.0, "a"]],
        *[
            frame({"a": [1.5, None], "b": ["z", "y"], "c": [NOON, NOON]})
            for frame in (pd.DataFrame, pl.DataFrame)
        ],
    ],
)
def test_clean_arrays_and_short_batches_skip_the_columns(X):
    schema, by_columns = fit(X)
    with mock.patch.object(columns, "read_column", wraps=columns.read_column) as read:
        assert_array_equal(encode(schema, X), by_columns)
    read.assert_not_called()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, np.int64, object])
def test_arrays_become_new_contiguous_floats(dtype):
    X = np.arange(12).reshape(3, 4).astype(dtype)[::-1, ::2]
    X.flags.writeable = False
    schema, at_fit = fit(X)
    assert (schema.names, schema.levels, schema.label(1)) == (None, (None, None), "x1")
    for encoded in at_fit, encode(schema, X), encode(schema, X.tolist()):
        assert_array_equal(encoded, [[8, 10], [4, 6], [0, 2]])
        assert encoded.dtype == np.float64
        assert encoded.flags.c_contiguous
        assert not np.shares_memory(encoded, X)
    assert encode(schema, X[:0]).shape == (0, 2)


def test_lists_keep_numbers_beside_text():
    schema, encoded = fit([[1.5, "b"], [2.5, "a"], [3, "b"]])
    assert schema.levels == (None, ("b", "a"))
    assert_array_equal(encoded, [[1.5, 0], [2.5, 1], [3, 0]])


@pytest.mark.parametrize("dtype", ["U", "S", object])
def test_string_arrays_are_categories(dtype):
    assert fit(np.array([["b"], ["a"], ["b"]], dtype))[0].levels == (("b", "a"),)


def test_arrow_string_views_with_gaps():
    table = pa.table({"a": pa.array(["b", None, "a"], pa.string_view())})
    assert fit(table)[0].levels == (("b", None, "a"),)


def test_masked_cells_are_missing():
    X = np.ma.array([[1, 7], [2, 8], [3, 9]], mask=[[0, 1], [1, 0], [0, 0]])
    schema, encoded = fit(X, categorical=1)
    assert schema.levels == (None, (None, 8, 9))
    assert_array_equal(encoded, [[1, 0], [NAN, 1], [3, 2]])


def test_declared_order_and_unused_categories_do_not_matter():
    values, declared = ["m", "s", "m"], ["unused", "s", "m"]
    for frame in (
        pd.DataFrame({"a": pd.Categorical(values, declared, ordered=True)}),
        pl.DataFrame({"a": pl.Series(values, dtype=pl.Enum(declared))}),
    ):
        schema, encoded = fit(frame)
        assert schema.levels == (("m", "s"),)
        assert_array_equal(encoded, [[0], [1], [0]])


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("make", FRAMES)
def test_levels_match_by_value(make, repeats):
    big = 2**60
    schema, _ = fit(
        pd.DataFrame({"a": [7, 1], "b": [True, False], "c": [big + 1, big]}), None, [0, 2]
    )
    X = make({"a": [1.0, 5.0, None] * repeats, "b": [1, 0, 2] * repeats, "c": [big] * 3 * repeats})
    assert_array_equal(encode(schema, X), [[1, 0, 1], [-1, 1, 1], [-1, -1, 1]] * repeats)


def test_pickle_holds_only_builtins_and_no_caches():
    X = pd.DataFrame({"bin": pd.cut([1, 5], [0, 2, 9]), "day": [NOON] * 2, "k": np.int8([4, 2])})
    schema, encoded = fit(X, categorical=["day", "k"])
    assert schema.levels == (("(0, 2]", "(2, 9]"), (NOON_SECONDS,), (4, 2))
    saved = pickle.dumps(schema)
    assert_array_equal(encode(schema, X), encoded)
    assert pickle.dumps(schema) == saved
    assert sum("GLOBAL" in op.name for op, _, _ in pickletools.genops(saved)) == 1
    assert_array_equal(encode(pickle.loads(saved), X), encoded)


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize("good", [1.5, "u", NOON])
def test_missing_values_are_counted_when_refused(make, good):
    X = make({"a": [good, None, None]})
    message = r"\(NaN\) in 2 of 3 rows of column 'a'"
    with pytest.raises(ValueError, match=message):
        fit(X, allow_missing=False)
    with pytest.raises(ValueError, match=message):
        encode(fit(X[:1])[0], X, allow_missing=False)


@pytest.mark.parametrize("categorical", [None, 0])
def test_infinity_is_always_refused(categorical):
    X = np.array([[1.0], [-np.inf]])
    with pytest.raises(ValueError, match="infinity in 1 of 2 rows of column 'x0'"):
        fit(X, categorical=categorical)
    with pytest.raises(ValueError, match="infinity in 1 of 2 rows of column 'x0'"):
        encode(fit(X[:1], categorical=categorical)[0], X)


def test_a_column_blank_at_fit_accepts_text_later():
    schema, _ = fit(pd.DataFrame({"a": [None, None]}))
    assert_array_equal(encode(schema, pd.DataFrame({"a": ["u"]})), [[NAN]])


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize(
    ("before", "after"), [(1.5, "u"), (NOON, 1.5), ("1", 1), (1, NOON), (NOON, timedelta(1))]
)
def test_a_change_of_kind_is_refused(make, before, after):
    schema, _ = fit(make({"a": [before]}))
    with pytest.raises(ValueError, match="in column 'a' of X, but Model was fitted on"):
        encode(schema, make({"a": [after]}))


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize("cell", [[1, 2], {"k": 1}, b"raw"])
def test_nested_and_binary_columns_are_refused(make, cell):
    with pytest.raises(TypeError, match="column 'a'"):
        fit(make({"a": [cell, cell]}))
    with pytest.raises(TypeError, match="column 'a'"):
        encode(fit(make({"a": [1.0]}))[0], make({"a": [cell]}))


@pytest.mark.parametrize(
    "values",
    [
        ["3,14", "2,5", "7"],
        ["1.234,5", "n/a", "-", "17,0", "oops"],
        ["1,200", "950"],
        ["1.5", "2e-3"],
        ["$12", "-$4"],
        ["12 %", "7 %"],
        ["3.5 kg", "4 kg"],
        ["2024-03-01", "2024-03-02T10:00:00Z"],
        ["01.03.2024", "3/1/24"],
        ["Mar 1, 2024", "2 March 2024"],
        ["08:30", "17:45:10"],
        [str(k) for k in range(21)] * 9,
        [str(k * 37) for k in range(12)],
        [1.5, 2.5, "n/a"],
    ],
)
def test_numbers_and_dates_left_as_text_are_refused_unless_declared(values):
    X = pd.DataFrame({"a": values})
    with pytest.raises(ValueError, match=r"column 'a'.*`categorical`") as error:
        fit(X)
    assert repr(str(values[0])) in str(error.value)
    levels = (tuple(dict.fromkeys(values)),)
    assert fit(X, categorical="a")[0].levels == fit(X.astype("category"))[0].levels == levels


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3"],
        ["1", "2", "3", "4+", "n/a"],
        [str(k) for k in range(12)] * 2,
        ["2 door", "4 door"],
        ["10-19", "20-29"],
        ["Jan", "May"],
        ["market1", "market2"],
        [f"c{k}" for k in range(1000)],
    ],
)
def test_real_labels_are_categories(values):
    assert fit(pl.DataFrame({"a": values}))[0].levels == (tuple(dict.fromkeys(values)),)


def test_periods_by_name_index_and_timedelta():
    X = pd.DataFrame({"hour": [1], "when": [NOON], "lag": [timedelta(1)], "other": [0.5]})
    schema, _ = fit(X, {"hour": 24, 1: timedelta(days=1), -2: np.timedelta64(1, "h")})
    assert schema.periods == (24.0, 86400.0, 3600.0, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periods": {"nope": 1}}, "`periods` refers to 'nope'"),
        ({"categorical": [2]}, "`categorical` refers to 2"),
        ({"categorical": [True, False]}, "`categorical` refers to True"),
        ({"periods": {"a": 1}, "categorical": 0}, "column 'a' of X, which is also categorical"),
        ({"periods": {"b": 1}}, "column 'b' of X, which is also categorical"),
        ({"periods": [24, None]}, "`periods` must map"),
        *[
            ({"periods": {"a": period}}, "`periods` must give column 'a'")
            for period in (0, -1, np.inf, NAN, "24", [1], timedelta(1))
        ],
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(pd.DataFrame({"a": [1.0], "b": ["u"]}), **options)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (pl.LazyFrame({"a": [1]}), "LazyFrame"),
        ([[1, 2], [3]], "X is not a table"),
        (np.ones((0, 2)), r"0 sample\(s\)"),
        (np.ones((2, 0)), r"0 feature\(s\)"),
        (np.ones((2, 2), complex), "Complex data not supported"),
        (scipy.sparse.csr_array(np.eye(2)), "Sparse data"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "unique column names"),
        (pa.table([[1], [2]], names=["a", "a"]), "unique column names"),
        (pd.DataFrame({"a": [NOON, 1.5]}), "mix of dates and numbers in column 'a'"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(X)


def test_feature_names_are_checked():
    frame = pd.DataFrame({"a": [1.0], "b": [2.0]})
    named, unnamed = fit(frame)[0], fit(pd.DataFrame([[1.0, 2.0]], columns=[1, 0]))[0]
    with pytest.raises(ValueError, match="same order"):
        encode(named, frame[["b", "a"]])
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- c\n.*missing:\n- b\n"):
        encode(named, frame.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match="X has 1 features, but Model is expecting 2"):
        encode(unnamed, np.ones((1, 1)))
    with pytest.warns(UserWarning, match="X does not have valid feature names, but Model"):
        assert_array_equal(encode(named, frame.to_numpy()), [[1, 2]])
    with pytest.warns(UserWarning, match="X has feature names, but Model was fitted without"):
        assert_array_equal(encode(unnamed, frame), [[1, 2]])
    assert_array_equal(encode(unnamed, pd.DataFrame([[1.0, 2.0]], columns=[1, 0])), [[1, 2]])


@pytest.mark.parametrize(
    ("y", "expected", "names"),
    [
        ([True, False, True], [1, 0, 1], None),
        (np.uint8([[1], [2], [3]]), [[1], [2], [3]], None),
        (pd.Series([1, 2, 3], dtype="Int64", name="k"), [1, 2, 3], ("k",)),
        (pd.Series([5, 2, 5], dtype="category"), [5, 2, 5], None),
        (pl.Series([1, 2, 3]), [1, 2, 3], None),
        (pa.array([1, 2, 3]), [1, 2, 3], None),
        (pl.DataFrame({"u": [1, 2, 3], "v": [4, 5, 6]}), [[1, 4], [2, 5], [3, 6]], ("u", "v")),
    ],
)
def test_responses(y, expected, names):
    response, found = respond(y)
    assert_array_equal(response, np.array(expected, float), strict=True)
    assert found == names


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "the target y is None"),
        ([1, None, NAN], r"\(NaN\) in 2 of 3 rows of y"),
        ([[NAN, NAN], [1, 2], [3, 4]], r"\(NaN\) in 1 of 3 rows of y"),
        ([1, 2, np.inf], "infinity in 1 of 3 rows of y"),
        (["1", "2", "3"], "text in y"),
        (pd.DataFrame({"when": [NOON] * 3}), "dates in column 'when' of y"),
        ([1, 2], "X has 3 rows and y has 2"),
        (np.ones((3, 0)), "y must have shape"),
        (1.0, "y must have shape"),
    ],
)
def test_bad_responses(y, message):
    with pytest.raises(ValueError, match=message):
        respond(y)
