"""Dask frames keep x, y and the weights together, however they were made."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import condist

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
cd = pytest.importorskip("condist.dask")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.random((300, 3)), columns=["a", "b", "w"])
FRAME = FRAME.assign(y=np.sin(6 * FRAME.a) + FRAME.b, key=np.arange(300) * 7 % 20)
QUERIES = [0.25, 0.8]
EXPECTED = condist.lp_mean(FRAME.a, FRAME.y, QUERIES, bandwidth=0.2, sample_weight=FRAME.w)
KEYS = pd.DataFrame({"key": np.arange(20), "z": 0.0})
REORDERED = {
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, npartitions=3), on="key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "sort": lambda frame: frame.sort_values("key"),
    "set_index": lambda frame: frame.set_index("key"),
    "unseeded": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1)),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def frame():
    return dd.from_pandas(FRAME, npartitions=4)


@pytest.fixture
def parquet(frame, tmp_path):
    frame.to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


def mean(x, y, weight):
    return cd.lp_mean(x, y, QUERIES, bandwidth=0.2, sample_weight=weight)


@pytest.mark.parametrize("step", REORDERED)
def test_rows_stay_paired(frame, step):
    moved = REORDERED[step](frame)
    assert_allclose(mean(moved[["a"]], moved.y, moved.w), EXPECTED)
    # Dask would repeat the shuffle for this even within one optimised expression.
    renamed = moved.rename(columns={"y": "t"})
    assert_allclose(mean(moved.a, renamed.t, 2 * moved.w), EXPECTED)


def test_arrays_from_separate_shuffles_are_refused(frame):
    moved = frame.shuffle("key")
    for y in moved.y.to_dask_array(), FRAME.y.to_numpy():
        with pytest.raises(ValueError, match=r"x and y do not come .* columns of one Dask frame"):
            mean(moved.a.to_dask_array(), y, None)
    with pytest.raises(ValueError, match="x and sample_weight do not come"):
        mean(moved.a, moved.y, FRAME.w)
    whole = moved[["a", "y", "w"]].to_dask_array(lengths=True)
    assert_allclose(mean(*whole.T), EXPECTED)


def test_frames_of_other_partitions_pair_by_position(frame):
    y = dd.from_pandas(FRAME.y.set_axis(FRAME.index + 1000), npartitions=3)
    assert_allclose(mean(frame[["a"]], y, FRAME.w), EXPECTED)


def test_only_the_selected_columns_of_parquet_are_read(parquet, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine as Engine

    read, original = set(), Engine.read_partition

    def spy(fs, pieces, columns, *args, **keywords):
        read.update(columns)
        return original(fs, pieces, columns, *args, **keywords)

    monkeypatch.setattr(Engine, "read_partition", spy)
    assert_allclose(mean(parquet[["a"]], parquet.y, parquet.w), EXPECTED)
    assert read & set(FRAME) == {"a", "y", "w"}


def test_predictions_keep_the_partitions_of_parquet(parquet):
    model = condist.LocalPolynomialCDF(0.3).fit(FRAME[["a"]], FRAME.y)
    for X in parquet[["a"]].fillna(0), parquet.a:
        found = cd.predict(model, X)
        assert found.numblocks == (4,)
        assert_allclose(found.compute(), model.predict(FRAME[["a"]]))


def test_jobs_do_not_share_keys_when_calls_are_pure(frame):
    rows = FRAME[["a"]].to_numpy()
    model, X = condist.LocalPolynomialCDF(0.3).fit(rows, FRAME.y), da.from_array(rows, 100)
    with dask.config.set(delayed_pure=True):
        lazy = [cd.predict(model, X, level) for level in (0.1, 0.9)]
        lazy += [cd.sample(model, X, 2, rng) for rng in (0, 1)]
        *quantiles, first, second = dask.compute(*lazy)
        assert_allclose(mean(frame.a, frame.y, frame.w), EXPECTED)
    assert_allclose(np.transpose(quantiles), model.predict(rows, quantiles=[0.1, 0.9]))
    assert (first != second).mean() > 0.5


@pytest.mark.parametrize("module", [condist, cd])
def test_queries_with_columns_in_another_order_are_refused(frame, module):
    rows, swapped = (frame if module is cd else FRAME), FRAME[["b", "a"]]
    with pytest.raises(ValueError, match="x_query must have its columns in the order of x"):
        module.lp_mean(rows[["a", "b"]], rows.y, swapped, bandwidth=0.3)
    with pytest.raises(ValueError, match="y_query must have its columns in the order of y"):
        module.periodic_density(
            rows.w, rows[["a", "b"]], FRAME.w, swapped, bandwidth_x=0.3, bandwidth_y=0.3
        )
