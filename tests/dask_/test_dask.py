"""condist.dask against the local functions and estimators."""

import inspect
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condist

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
cd = pytest.importorskip("condist.dask")
Table = pytest.importorskip("condist.dask._table").Table

KERNELS = "box", "epanechnikov", "biweight", "triweight"
FALLBACKS = "widen", "zero", "nan"
LEVELS = [0.5, 0.0, 0.01, 0.25, 0.8, 0.99, 1.0]
UNEVEN = (0, 90, 1, 0, 40, 169, 0)


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


@pytest.fixture
def client(cluster, one_thread):
    with distributed.Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def chunked(array, rows=UNEVEN):
    return None if array is None else da.from_array(array, chunks=(rows, *[1] * (array.ndim - 1)))


def recorded(function, *args, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*args, **keywords)
    ours = [w for w in caught if w.category is condist.SupportWarning]
    return result, [(str(w.message), w.filename) for w in ours]


def agree(name, x, y, *args, rows=UNEVEN, sample_weight=None, **keywords):
    expected, warned = recorded(
        getattr(condist, name), x, y, *args, sample_weight=sample_weight, **keywords
    )
    x, y, weight = (chunked(array, rows) for array in (x, y, sample_weight))
    found, also_warned = recorded(getattr(cd, name), x, y, *args, sample_weight=weight, **keywords)
    assert type(found) is np.ndarray and found.shape == expected.shape
    assert also_warned == warned
    tolerance = 0 if name == "lp_quantile" else 1e-9
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    return found


def weights_of_kind(kind, rng):
    if kind == 0:
        return None
    weight = rng.integers(0, 4, 300).astype(float)
    # Whole numbers in some chunks only must not be taken for counts.
    weight[200:] *= 1 if kind == 1 else rng.random(100)
    weight[91:131] = 0
    return weight


@pytest.mark.parametrize("seed", range(18))
def test_local_polynomials_agree(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 4)
    x = rng.random((300, d)).round(rng.choice([1, 12]))
    x = x[np.argsort(x[:, 0])] if seed % 2 else x
    y = (3 * x[:, 0] + rng.normal(size=300)).round(rng.choice([0, 1, 12]))
    queries = np.vstack([rng.uniform(-0.1, 1.1, (12, d)), x[:2], np.full((1, d), 2.5)])
    keywords = {
        "bandwidth": rng.uniform(0.15, 0.4, d),
        "degree": int(rng.integers(3)),
        "kernel": KERNELS[seed % 4],
        "threshold": 1e-3 if seed >= 9 else None,
        "fallback": FALLBACKS[seed % 3],
        "period": [1.0] + [None] * (d - 1) if rng.random() < 0.4 else None,
        "sample_weight": weights_of_kind(seed // 3 % 3, rng),
        "n_jobs": rng.choice([None, 2]),
    }
    t = [0.0, np.inf, -np.inf, 1.0, 1.0, *y[:4]]
    agree("lp_mean", x, y, queries, **keywords)
    agree("lp_quantile", x, y, queries, LEVELS, **keywords)
    agree("lp_cdf", x, y, queries, t, monotone=seed % 5 > 0, **keywords)


@pytest.mark.parametrize("seed", range(18))
def test_densities_agree(seed):
    rng = np.random.default_rng(seed)
    d, q = rng.integers(1, 3, 2)
    x, y, grid = 0.6 * rng.random((300, d)), rng.normal(size=(300, q)), seed % 2 == 1
    agree(
        "periodic_density",
        x,
        y,
        rng.random((20, d)),
        rng.random((7 if grid else 20, q)),
        bandwidth_x=rng.choice([0.1, 0.1, 0.7], d),
        bandwidth_y=rng.uniform(0.2, 1.2, q),
        kernel=KERNELS[seed % 4],
        period_x=rng.choice([None, 1.0]),
        period_y=rng.choice([None, 1.0]),
        min_density=rng.choice([0.0, 1.5, 1e6]),
        max_density=rng.choice([1.05, np.inf]),
        grid=grid,
        fallback=FALLBACKS[seed % 3],
        sample_weight=weights_of_kind(seed // 3 % 3, rng),
    )


@pytest.mark.parametrize("decimals", [1, 12])
def test_first_crossings_and_peaks_where_the_sum_falls(decimals):
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    y = ((x - 0.1) % 1 + 0.05 * rng.normal(size=len(x))).round(decimals)
    queries, t = [0.0, 0.03, 1.0], np.linspace(-0.2, 1.2, 5)
    keywords = {"bandwidth": 0.8, "degree": 2, "rows": 7000}
    raw = agree("lp_cdf", x, y, queries, t, monotone=False, **keywords)
    monotone = agree("lp_cdf", x, y, queries, t, **keywords)
    # The peaks lie between the points, so a running maximum over the points alone would be wrong.
    assert (monotone - np.maximum.accumulate(raw.clip(0, 1), axis=1)).max() > 1e-3
    below_peaks = (monotone.ravel() - 1e-7).clip(0, 1)
    agree("lp_quantile", x, y, queries, [*np.linspace(0, 1, 41), *below_peaks], **keywords)


def test_eight_tenths_reach_their_level():
    found = agree("lp_quantile", np.zeros(10), np.arange(10.0), [0.0], 0.8, bandwidth=1, rows=3)
    assert found == 7


def test_rounding_allowance_is_that_of_the_rows():
    n = 2**17
    levels = 0.5 + np.array([5e-12, 1e-11])
    found = agree("lp_quantile", np.zeros(n), np.arange(n), [0.0], levels, bandwidth=1, rows=n // 3)
    assert_array_equal(found, [[n // 2 - 1, n // 2]])


@pytest.mark.parametrize(
    "y",
    [
        np.geomspace(1e-300, 1e300, 300) * (-1) ** np.arange(300),
        1e9 + np.arange(300) * np.spacing(1e9),
        np.resize([0.0, -0.0, 5e-324, -5e-324], 300),
        np.full(300, 7.0),
    ],
)
def test_extreme_responses_take_few_passes(y):
    x, reads = np.random.default_rng(0).random(300), []
    counted = chunked(x, 300).map_blocks(lambda a: reads.append(1) or a, meta=x[:0])
    found = cd.lp_quantile(counted, chunked(y), [0.0, 0.5], LEVELS, bandwidth=0.4)
    assert_array_equal(found, condist.lp_quantile(x, y, [0.0, 0.5], LEVELS, bandwidth=0.4))
    assert 3 < len(reads) <= 18


def test_degree_is_lowered_and_threshold_dropped():
    x = np.resize([0.0, 1.0], 300)
    found = agree("lp_mean", x, 2 * x, [0.5], bandwidth=0.6, degree=2, threshold=1e9)
    assert found == pytest.approx(1)


def test_large_requests_are_sent_in_parts():
    rng = np.random.default_rng(0)
    x, y, queries, t = rng.random(300), rng.random(300), rng.random(700), rng.random(1000)
    with mock.patch.object(Table, "ask", autospec=True, side_effect=Table.ask) as ask:
        agree("lp_cdf", x, y, queries, t, bandwidth=0.3, rows=150)
    # In one piece, the first request for buckets would hold two edges per query and point.
    sizes = sorted(len(call.args[-1]) for call in ask.call_args_list)
    assert sizes[-1] < 2 * len(queries) * len(t) < sum(sizes[-2:])


def test_nothing_asked():
    x = np.linspace(0, 1, 300)
    assert agree("lp_mean", x, x, [], bandwidth=0.2).shape == (0,)
    assert agree("lp_cdf", x, x, [0.5], [], bandwidth=0.2).shape == (1, 0)
    assert agree("lp_quantile", x, x, [0.5], [], bandwidth=0.2).shape == (1, 0)
    widths = {"bandwidth_x": 0.2, "bandwidth_y": 0.2}
    assert agree("periodic_density", x, x, [0.5], [], grid=True, **widths).shape == (1, 0)


def test_other_containers_and_chunks():
    rng = np.random.default_rng(0)
    x, y = rng.random(300).astype(np.float32), rng.integers(9, size=300)
    frame = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), npartitions=4)
    kept = frame[frame.x >= 0]
    unknown = chunked(x)[chunked(x) >= 0]
    expected = condist.lp_mean(x, y, [0.2, 0.9], bandwidth=0.2)
    for pair in (kept[["x"]], kept.y), (unknown, chunked(y, 77)), (x.tolist(), chunked(y)):
        assert_allclose(cd.lp_mean(*pair, [0.2, 0.9], bandwidth=0.2), expected)
    assert np.isnan(unknown.size)


@pytest.mark.parametrize("name", ["lp_mean", "lp_cdf", "lp_quantile", "periodic_density"])
def test_same_parameters(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters.values() for m in (cd, condist))
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in theirs
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", np.resize([0.0, np.nan, np.inf], 12)),
        ("x", np.zeros((12, 1, 1))),
        ("x", np.zeros(0)),
        ("x", np.zeros((12, 0))),
        ("x", np.full(12, "a")),
        ("y", np.full(12, 1e301)),
        ("y", np.zeros(11)),
        ("y", np.zeros((12, 2))),
        ("y", np.zeros(12, complex)),
        ("sample_weight", np.zeros(12)),
        ("sample_weight", np.arange(12.0) - 1),
        ("sample_weight", np.full(12, np.nan)),
        ("sample_weight", np.ones(5)),
        ("x_query", [[0.0, 1.0]]),
        ("levels", [1.5]),
        ("bandwidth", 0),
        ("degree", -1),
        ("kernel", "normal"),
        ("threshold", -1),
        ("fallback", "drop"),
        ("period", -1),
        ("n_jobs", 0),
    ],
)
def test_same_errors(name, value):
    arguments = {"x": np.arange(12.0), "y": np.ones(12), "x_query": [1.0], "levels": [0.5]}
    arguments |= {"bandwidth": 3, name: value}
    with pytest.raises((TypeError, ValueError), match=name) as expected:
        condist.lp_quantile(**arguments)
    lazy = {k: chunked(v, 5) if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
    with pytest.raises(expected.type) as found:
        cd.lp_quantile(**lazy)
    assert str(found.value) == str(expected.value)


def test_import_without_dask_names_the_extra():
    code = "import sys; sys.modules['dask'] = None; import condist.dask"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: condist.dask needs" in result.stderr and ".[dask]" in result.stderr


@pytest.fixture(
    scope="module",
    params=[
        ("LocalPolynomialCDF", ()),
        ("LocalPolynomialCDF", (2,)),
        ("DistributionRegressor", ()),
    ],
    ids=str,
)
def model(request):
    name, shape = request.param
    rng = np.random.default_rng(0)
    return getattr(condist, name)().fit(rng.random((200, 2)), rng.normal(size=(200, *shape)))


NEW = np.random.default_rng(1).uniform(0.2, 0.8, (300, 2))


def test_predict(model):
    for quantiles in [None] if model.response_shape_ else [None, 0.5, [0.1, 0.9]]:
        expected = model.predict(NEW, quantiles=quantiles)
        lazy = cd.predict(model, chunked(NEW), quantiles)
        assert isinstance(lazy, da.Array) and lazy.shape == expected.shape
        assert_allclose(lazy.compute(), expected, atol=1e-12)


def test_frames_keep_their_columns():
    frame = pd.DataFrame({"a": NEW[:, 0], "kind": np.resize(["p", "q"], 300)})
    fitted = condist.LocalPolynomialCDF().fit(frame, NEW[:, 1] + (frame.kind == "p"))
    lazy = dd.from_pandas(frame, npartitions=3).map_partitions(lambda p: p[p.index >= 100])
    assert_allclose(cd.predict(fitted, lazy).compute(), fitted.predict(frame[100:]))
    assert cd.sample(fitted, lazy, 3, rng=0).compute().shape == (3, 200)


def test_draws_are_reproducible_and_follow_the_law(model):
    same = chunked(np.tile(NEW[0], (40, 1)), (20, 0, 20))
    lazy = cd.sample(model, same, 50, rng=0)
    draws = lazy.compute()
    assert draws.shape == lazy.shape == (50, 40, *model.response_shape_)
    assert_array_equal(draws, cd.sample(model, same, 50, np.random.default_rng(0)).compute())
    assert (draws != cd.sample(model, same, 50, rng=1).compute()).mean() > 0.5
    assert (draws[:, :20] != draws[:, 20:]).mean() > 0.5
    first = draws.reshape(2000, -1)[:, 0]
    law = model.predict_distribution(NEW[:1])
    median = (law.marginal(0) if model.response_shape_ else law).median()
    assert (first < median).mean() < 0.55 and (first <= median).mean() > 0.45


def test_bad_model_arguments(model):
    X = chunked(NEW)
    for call, message in [
        (partial(cd.predict, type(model)(), X), "model must be a fitted"),
        (partial(cd.predict, model, NEW), "X must be a Dask"),
        (partial(cd.predict, model, X[:, 0]), "X must have two"),
        (partial(cd.predict, model, X[:, :1]), "X must have the model's 2 columns"),
        (partial(cd.predict, model, X, [2]), "quantiles must lie"),
        (partial(cd.sample, model, X, -1), "size must be"),
        (partial(cd.sample, model, X, 1, "a"), "rng must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def fatal(array, log, reads):
    """`array`, except that the worker that makes the `reads`-th read of a chunk dies."""

    def read(chunk):
        with open(log, "ab", buffering=0) as file:
            file.write(b".")
            if file.tell() == reads:
                os._exit(1)
        return chunk

    return array.map_blocks(read, meta=array._meta)


def test_functions_survive_a_death(client, tmp_path):
    rng = np.random.default_rng(0)
    x, y, queries = rng.random((6000, 2)), rng.normal(size=6000), rng.random((9, 2))
    workers = set(client.nthreads())
    # Six chunks a pass, so the death comes while the brackets narrow.
    doomed = fatal(da.from_array(x, (1000, 2)), tmp_path / "reads", 27)
    found = cd.lp_quantile(doomed, chunked(y, 1000), queries, LEVELS, bandwidth=0.3)
    assert_array_equal(found, condist.lp_quantile(x, y, queries, LEVELS, bandwidth=0.3))
    assert workers - set(client.nthreads())
    agree("lp_cdf", x, y, queries, [0.0, 1.0], bandwidth=0.3, rows=2000)
    agree("periodic_density", x, y, queries, y[:9], bandwidth_x=0.2, bandwidth_y=0.2, rows=2000)


def test_model_reaches_each_worker_once(client, tmp_path):
    class Arrival:
        """Leaves a new file behind whenever it is unpickled."""

        def __reduce__(self):
            return tempfile.mkstemp, ("", "arrival", str(tmp_path))

    fitted = condist.LocalPolynomialCDF().fit(NEW, NEW.sum(axis=1))
    fitted.witness = Arrival()
    found = cd.predict(fitted, da.from_array(NEW, (15, 2))).compute()
    assert_allclose(found, fitted.predict(NEW))
    assert len(list(tmp_path.glob("arrival*"))) == 1
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    for log in logs.values():
        assert sum(str(key).startswith("loads-") for entry in log for key in entry["keys"]) <= 1


def test_draws_survive_a_death(client, tmp_path):
    fitted = condist.LocalPolynomialCDF().fit(NEW, NEW.sum(axis=1))
    X = da.from_array(NEW, (15, 2))
    expected = cd.sample(fitted, X, 5, rng=0).compute(scheduler="synchronous")
    workers = set(client.nthreads())
    found = cd.sample(fitted, fatal(X, tmp_path / "reads", 12), 5, rng=0).compute()
    assert_array_equal(found, expected)
    assert workers - set(client.nthreads())


def test_merged_frames_stay_paired_on_a_cluster(client):
    rows = pd.DataFrame({"x": NEW[:, 0], "y": NEW.sum(axis=1), "key": np.arange(300) % 20})
    keys = dd.from_pandas(pd.DataFrame({"key": np.arange(20), "z": 1.0}), npartitions=3)
    merged = dd.from_pandas(rows, npartitions=3).merge(keys, on="key")
    found = cd.lp_mean(merged[["x"]], merged.y * merged.z, [0.3, 0.6], bandwidth=0.1)
    assert_allclose(found, condist.lp_mean(rows.x, rows.y, [0.3, 0.6], bandwidth=0.1))
