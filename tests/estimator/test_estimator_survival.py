"""Interrupts, failed refits and shortage of memory leave the process and its models usable."""

import signal
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from models import every_estimator, make, quantiles, run_python, wave
from numpy.testing import assert_array_equal

import condist
from condist import KernelConditionalDensity

needs_timer = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads memory use from /proc")


@contextmanager
def interrupted(after=0.15):
    """Ctrl-C arrives after so many seconds of CPU time, which a busy machine does not stretch.

    A call that ignored it would still raise on its return, so the work done is bounded too.
    """
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, after)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert time.process_time() - start < after + 2


@pytest.fixture(scope="module")
def large():
    return wave(200_000, 2)


@needs_timer
@every_estimator
def test_an_interrupted_refit_keeps_the_earlier_fit(estimator):
    X, y = wave(60)
    model = make(estimator, n_jobs=2).fit(X, y)
    before = quantiles(model, X)
    wide, _ = wave(40_000, 12)
    with interrupted(0.3):
        model.fit(wide, np.sin(6 * wide).sum(axis=1))
    assert_array_equal(quantiles(model, X), before)


@every_estimator
def test_a_failed_refit_keeps_the_earlier_fit(estimator):
    X, y = wave(60)
    model = make(estimator).fit(X, y)
    before = quantiles(model, X)
    with pytest.raises(ValueError, match="y_bounds"):
        model.set_params(y_bounds=(0, 1)).fit(*wave(30, 3))
    assert model.n_features_in_ == 1
    assert_array_equal(quantiles(model, X), before)


LONG_CALLS = {
    "mean": lambda law: law.mean(),
    "variance": lambda law: law.variance(),
    "mode": lambda law: law.mode(),
    "quantiles": lambda law: law.quantiles([0.5]),
    "hdr": lambda law: law.hdr(0.9),
    "crps": lambda law: law.crps(0.0),
    "sample": lambda law: law.sample(2),
    "supported": lambda law: law.supported,
    "one law's cdf": lambda law: law[0].cdf(np.zeros(2 * 10**6)),
    "one law's hdr_level": lambda law: law[0].hdr_level(np.zeros(10**6)),
}


@pytest.fixture(scope="module")
def slow_model(large):
    X, y = large
    return KernelConditionalDensity(1.0, kernel="box", n_jobs=2).fit(X, np.column_stack([y, y]))


@needs_timer
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_method(slow_model, large, call):
    law = slow_model.predict_distribution(large[0]).marginal(1)
    with interrupted():
        LONG_CALLS[call](law)
    assert abs(law[0].mean() - large[1].mean()) < 1e-3


@needs_timer
@pytest.mark.parametrize(
    "call", [lambda law: law.sample(10**5), lambda law: law.logpdf(np.zeros((10**5, 2)))]
)
def test_ctrl_c_stops_a_joint_method(slow_model, call):
    with interrupted():
        call(slow_model.predict_distribution([[0.5, 0.5]]))


@needs_timer
@every_estimator
@pytest.mark.parametrize("method", ["predict", "local_weights"])
def test_ctrl_c_stops_a_prediction(estimator, method):
    model = make(estimator, n_jobs=2).fit(*wave(1000))
    queries = wave(2 * 10**6)[0]
    with interrupted():
        getattr(model, method)(queries)


@needs_timer
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y, **o: condist.lp_weights(x, x[:5000], bandwidth=0.3, degree=6, **o),
        lambda x, y, **o: condist.lp_mean(x, y, x, bandwidth=0.3, degree=6, **o),
        lambda x, y, **o: condist.lp_cdf(x, y, x, [0.0], bandwidth=0.3, **o),
        lambda x, y, **o: condist.lp_quantile(x, y, x, [0.5], bandwidth=0.3, **o),
        lambda x, y, **o: condist.lp_sample(x, y, x, 1, bandwidth=0.3, **o),
        lambda x, y, **o: condist.periodic_density(
            x, y, x, y, bandwidth_x=0.4, bandwidth_y=0.4, **o
        ),
    ],
)
def test_ctrl_c_stops_a_function(large, call):
    with interrupted():
        call(*large, kernel="triweight", n_jobs=2)


MEMORY = """
        import gc, pickle, resource, numpy as np
        from models import ESTIMATORS, WINDOWED, make, quantiles, wave
        def used(field):
            return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
        def allow(megabytes):
            hard = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (used(0) + megabytes * 2**20, hard))
"""


@needs_linux
def test_running_out_of_memory_is_a_memory_error():
    script = """
        X, y = wave(1000)
        many, large = wave(200_000)[0], wave(10**6)
        models = [make(estimator, n_jobs=2).fit(X, y) for estimator in ESTIMATORS]
        expected = [quantiles(model, X) for model in models]
        allow(40)
        for model, before in zip(models, expected):
            for call in (
                lambda: model.fit(*large),
                lambda: model.local_weights(many),
                lambda: model.predict_distribution(X).sample(10**5),
            ):
                try:
                    call()
                except MemoryError:
                    print((quantiles(model, X) == before).all())
                else:
                    print("fitted")
    """
    assert set(run_python(MEMORY + script).split()) == {"True"}


@needs_linux
def test_memory_follows_the_input_and_the_output():
    script = """
        X, y = wave(20_000)
        allow(200)
        for estimator in ESTIMATORS:
            options = {"bandwidth": 0.01} if estimator in WINDOWED else {}
            print(make(estimator, **options).fit(X, y).predict(X, quantiles=[0.1, 0.9]).size)
            wide = wave(400, 16)[0]
            for table, response in ((wide, y[:400]), (X[:400], wide)):
                law = make(estimator).fit(table, response).predict_distribution(table[:5])
                assert np.isfinite(law.log_likelihood(law.sample(3, rng=0))).all()
    """
    assert set(run_python(MEMORY + script).split()) == {"40000"}


@needs_linux
def test_many_calls_leak_nothing():
    script = """
        X, y = wave(200)
        def calls(model, count):
            for _ in range(count):
                law = pickle.loads(saved).predict_distribution(X[:2])
                law.sample(50), law.hdr(0.5), law.crps(0.0), model.local_weights(X[:2])
                try:
                    law.icdf(2)
                except ValueError:
                    pass
            gc.collect()
            return used(1)
        for estimator in ESTIMATORS:
            model = make(estimator).fit(X, y)
            saved = pickle.dumps(model)
            # The allocator can grow in one step, but a leak shows in every round.
            print(min(np.diff([calls(model, 500) for _ in range(3)])))
    """
    assert max(map(int, run_python(MEMORY + script).split())) < 100_000
