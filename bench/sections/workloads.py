"""One call at one size, measured for time and memory in the process that runs it."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from isolation import peak_memory
from samples import DECILES, sample
from timing import Call, best_time, timed

import condist

FUNCTIONS = ["lp_weights", "lp_mean", "lp_cdf", "lp_quantile", "lp_sample", "periodic_density"]
WINDOW_ROWS = 300


class Workload(NamedTuple):
    call: str  # a function, or an estimator's "Name.fit" or "Name.predict"
    n: int
    m: int
    d: int
    kind: str = "uniform"


class Cost(NamedTuple):
    seconds: float
    added: float  # peak bytes beyond those held before the call
    peak: float  # bytes of the whole process


def bandwidth(x: np.ndarray, queries: np.ndarray) -> float:
    """The half-width at which a typical window holds WINDOW_ROWS rows, or half of a small table."""
    rows = x[:100_000]
    share = min(WINDOW_ROWS / len(x), 0.5)
    reaches = [np.quantile(np.abs(rows - query).max(axis=1), share) for query in queries]
    # The margin keeps tied rows off the window's edge.
    return max(1.01 * float(np.median(reaches)), 1e-4)


def prepare(work: Workload) -> Call:
    x, y, queries = sample(work.n, work.m, work.d, work.kind)
    name, _, method = work.call.partition(".")
    target = getattr(condist, name)
    if method == "fit":
        return lambda: target().fit(x, y)
    if method == "predict":
        return partial(target().fit(x, y).predict, queries, DECILES)
    h = bandwidth(x, x[-9:])
    if name == "periodic_density":
        at = np.resize(y, work.m)
        return partial(target, x, y, queries, at, bandwidth_x=h, bandwidth_y=0.1, period_y=None)
    arguments = {
        "lp_weights": (x, queries),
        "lp_mean": (x, y, queries),
        "lp_cdf": (x, y, queries, DECILES),
        "lp_quantile": (x, y, queries, DECILES),
        "lp_sample": (x, y, queries, len(DECILES)),
    }
    return partial(target, *arguments[name], bandwidth=h)


def measure(work: Workload) -> Cost:
    warnings.simplefilter("ignore", condist.SupportWarning)
    # Loading code and starting threads are no part of the cost.
    prepare(Workload(work.call, 100, 100, 1))()
    call = prepare(work)
    before = peak_memory(reset=True)
    seconds = timed(call)[0]
    peak = peak_memory()
    if seconds < 0.05:
        seconds = min(seconds, best_time(call, 0.03))
    return Cost(seconds, peak - before, peak)
