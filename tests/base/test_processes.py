"""Forks, exits and thread binding, each in a process of its own."""

import os
import sys

import pytest
from models import run_python

from condist._base.native import core

needs_gnu_openmp = pytest.mark.skipif(
    sys.platform != "linux" or not core.openmp_threads() or "lang" in core.compiler,
    reason="concerns the GNU runtime",
)


@needs_gnu_openmp
@pytest.mark.parametrize("in_parent", ["import condist", ""])
def test_a_child_works_after_another_library_started_openmp(in_parent):
    script = f"""
        import ctypes, os, signal, numpy as np
        {in_parent}
        nothing = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
        ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
        if not (child := os.fork()):
            signal.alarm(20)
            import condist
            x = np.linspace(0, 1, 4000)
            found = condist.lp_mean(x, 2 * x, x, bandwidth=0.3, kernel="biweight", n_jobs=2)
            os._exit(0 if np.allclose(found, 2 * x) else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(script).split() == ["0"]


CALLS = {
    "long": "condist.lp_quantile(x, x, x, 0.5, bandwidth=1, kernel='biweight', n_jobs=1)",
    "threaded": "condist.lp_quantile(x, x, x, 0.5, bandwidth=1, kernel='biweight', n_jobs=2)",
    "short": "condist.lp_mean(x[:300], x[:300], x[:300], bandwidth=1, n_jobs=1)",
    "calling back": "core.drive_lp_mean(whole, x[:1, None], 0.0, options, carry)",
}


@pytest.mark.parametrize("call", CALLS)
def test_the_interpreter_exits_while_a_daemon_thread_is_in_a_call(call):
    script = f"""
        import sys, threading, time, types, numpy as np, condist
        from condist._base.native import core
        x, zero = np.linspace(0, 1, 100_000), np.zeros(1)
        totals = core.totals(core.Rows(x[:, None], x[:, None], None, zero, zero))
        whole = core.partition(x[:0, None], x[:0, None], None, zero, zero, totals, False, 1)
        options = core.LpOptions([1.0], 0, core.Kernel.box)
        def carry(request):
            while True:
                time.sleep(0.001)
        def serve():
            while True:
                {CALLS[call]}
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)  # so that the thread asks for the GIL during finalisation
        sys.modules["slow"] = types.ModuleType("slow")
        sys.modules["slow"].slow = Slow()
        condist.lp_mean(x, x, [0.5], bandwidth=1)
        (thread := threading.Thread(target=serve, daemon=True)).start()
        time.sleep(0.2)
        print(thread.is_alive())
    """
    assert run_python(script).split() == ["True"]


@needs_gnu_openmp
@pytest.mark.parametrize("first", ["", "import sklearn"])
def test_bound_threads_spread_over_the_cores(first):
    script = f"""
        import os, joblib, numpy as np
        del os.environ["OMP_NUM_THREADS"]
        cores = joblib.cpu_count()
        {first}
        before = os.sched_getaffinity(0)
        import condist
        from condist._base.config import thread_count
        print(os.sched_getaffinity(0) == before)
        import sklearn
        others = set(os.listdir("/proc/self/task"))
        x = np.linspace(0, 1, 4000)
        condist.lp_mean(x, x, x, bandwidth=0.3, kernel="biweight")
        team = set(os.listdir("/proc/self/task")) - others
        used = set().union(*(os.sched_getaffinity(int(thread)) for thread in [0, *team]))
        print(thread_count(None) == cores, len(used) >= min(cores, 2))
    """
    found = run_python(script, OMP_PROC_BIND="true", OMP_NUM_THREADS=str(os.cpu_count()))
    assert found.split() == ["True"] * 3
