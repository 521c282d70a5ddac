"""Fitted models under threads, forks and limits on cores."""

import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from models import every_estimator, make, quantiles, run_python, wave
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from condist._base import config as _config
from condist._base.native import core

needs_openmp = pytest.mark.skipif(not core.openmp_threads(), reason="built without OpenMP")


@pytest.fixture
def quota(monkeypatch):
    """Sets the number of cores that joblib finds in the container."""

    def limit(cores):
        monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
        _config._cores_within_quota.cache_clear()

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    yield limit
    _config._cores_within_quota.cache_clear()


@every_estimator
def test_results_do_not_depend_on_the_thread_count(estimator):
    X, y = wave(400, 2)
    one, three = (make(estimator, n_jobs=n).fit(X, y).predict_distribution(X) for n in (1, 3))
    assert_array_equal(one.crps(y), three.crps(y))
    assert_array_equal(one.sample(20, rng=0), three.sample(20, rng=0))


@every_estimator
def test_many_threads_share_one_model_and_one_distribution(estimator):
    X, y = wave(300, 2)
    model, reference = (make(estimator, n_jobs=2).fit(X, y) for _ in range(2))
    law = model.predict_distribution(X)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: (law.cdf(y), quantiles(model, X)), range(24)))
    expected = reference.predict_distribution(X).cdf(y), quantiles(reference, X)
    for cdf, values in found:
        assert_array_equal(cdf, expected[0])
        assert_array_equal(values, expected[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_work_after_the_parent_used_threads():
    script = """
        import multiprocessing
        from models import ESTIMATORS, make, quantiles, wave
        X, y = wave(400, 2)
        fitted = [make(estimator, n_jobs=2).fit(X, y) for estimator in ESTIMATORS]
        def answers(refit):
            return [quantiles(m.fit(X, y) if refit else m, X).tolist() for m in fitted]
        expected = answers(False)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            found = pool.map_async(answers, [False, True], chunksize=1).get(120)
        print(found == [expected, expected], answers(False) == expected)
    """
    assert run_python(script).split() == ["True", "True"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
@needs_openmp
def test_no_thread_starts_under_a_limit_of_one():
    script = """
        import os, joblib
        from threadpoolctl import threadpool_limits
        from models import ESTIMATORS, make, quantiles, wave
        from condist._base import config as _config
        X, y = wave(300, 2)
        def started(n_jobs=None):
            before = len(os.listdir("/proc/self/task"))
            for estimator in ESTIMATORS:
                quantiles(make(estimator, n_jobs=n_jobs).fit(X, y), X)
            return len(os.listdir("/proc/self/task")) - before
        os.environ.pop("OMP_NUM_THREADS", None)
        with threadpool_limits(1):
            print(started())
        print(started(n_jobs=1))
        joblib.cpu_count = lambda: 1
        _config._cores_within_quota.cache_clear()
        print(started(), started(n_jobs=3))
    """
    assert run_python(script).split() == ["0", "0", "0", "2"]


@needs_openmp
@pytest.mark.parametrize(("cores", "limit", "expected"), [(1, 16, 1), (16, 3, 3), (4, 16, 4)])
def test_the_default_is_the_lesser_of_quota_and_limit(quota, cores, limit, expected):
    quota(cores)
    with threadpool_limits(limit, "openmp"):
        assert _config.thread_count(None) == _config.thread_count(-1) == expected
        assert _config.thread_count(5) == 5


def test_joblib_workers_split_the_cores():
    script = """
        import os, joblib
        from condist._base.config import thread_count
        os.environ.pop("OMP_NUM_THREADS", None)
        counts = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
        print(sum(counts), max(joblib.cpu_count(), 2))
    """
    threads, cores = map(int, run_python(script).split())
    assert threads <= cores


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
@needs_openmp
def test_a_call_starts_no_threads_while_another_holds_the_cores_and_not_the_gil():
    script = """
        import os, threading, time, joblib, numpy as np
        from models import quantiles, wave
        from condist import LocalPolynomialCDF
        joblib.cpu_count = lambda: 2
        X, y = wave(20_000)
        model = LocalPolynomialCDF(1.0, n_jobs=2).fit(X, y)
        count = lambda: len(os.listdir("/proc/self/task"))
        before = count()
        threading.Thread(target=model.predict, args=[wave(10**6)[0]], daemon=True).start()
        while count() < before + 2:
            time.sleep(0.01)
        time.sleep(0.3)
        quantiles(model, X[:200])
        print(count() - before, flush=True)
        os._exit(0)
    """
    assert run_python(script).split() == ["2"]
