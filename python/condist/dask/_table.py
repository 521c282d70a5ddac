# mypy: allow-untyped-calls
"""Training rows that stay in their chunks: their checks, and passes over them."""

import math
import uuid
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed

from .._base import checks as check
from .._base.checks import Floats
from .._base.config import thread_count
from .._base.native import core
from ._frames import as_arrays, is_frame, refuse_separate_shuffles

T = TypeVar("T")
Reply: TypeAlias = tuple[Floats, Floats]
#: Takes a function that builds a chunk's rows, sorted or not; the thread count; and a request.
Responder: TypeAlias = Callable[[Callable[[bool], core.Rows], int, Floats], Reply]

NAMES = "x", "y", "sample_weight"
#: How many replies one task combines, and so holds at once.
FAN_IN = 4


class Survey(NamedTuple):
    """What the first pass finds. Each array has an entry for each of `NAMES`."""

    not_finite: Floats
    low: Floats
    high: Floats
    totals: Any  # None without a row of positive weight.


class Table:
    """`x`, `y` and the weights, cut at the same rows. Only `survey` and `ask` read them."""

    def __init__(self, x: Any, y: Any, sample_weight: Any) -> None:
        given = {"x": x, "y": y}
        if sample_weight is not None:
            given["sample_weight"] = sample_weight
        if frames := {name: value for name, value in given.items() if is_frame(value)}:
            given |= as_arrays(frames)
        given = {name: _array(value, name) for name, value in given.items()}
        refuse_separate_shuffles(given)
        arrays = list(given.values())
        self.covariates, self.responses = _columns(arrays[0], "x"), _columns(arrays[1], "y")
        rows = len(arrays[0])
        check.same_rows(arrays[1], "y", rows, "x")
        if sample_weight is not None:
            check.one_weight_per_row(arrays[2].shape, rows)
        # Cutting wherever any array is cut never joins rows that were apart.
        cuts = np.unique(np.concatenate([np.cumsum((0, *a.chunks[0])) for a in arrays]))
        chunks = tuple(np.diff(cuts).tolist())
        self._arrays = [a.rechunk((chunks, *a.shape[1:])) for a in arrays]

    def survey(self, period_x: Floats, period_y: Floats) -> core.Rows:
        """Checks the values, and returns the empty partition that a driver takes."""
        found = self._reduce(partial(_survey, period_x, period_y), _merge_surveys)
        for k, name in enumerate(NAMES[: len(self._arrays)]):
            check.refuse_not_finite(int(found.not_finite[k]), name)
            extremes = check.finite([found.low[k], found.high[k]], name)
            if name == "sample_weight":
                check.sample_weight(extremes, 2)
        self.origin = float(np.clip(0.0, found.low[1], found.high[1]))
        self._layout = period_x, period_y, found.totals
        x, y = np.empty((0, self.covariates)), np.empty((0, self.responses))
        return core.partition(x, y, None, *self._layout, False, 1)

    def ask(self, respond: Responder, n_jobs: int | None, request: Floats) -> Reply:
        return self._reduce(partial(_reply, self._layout, respond, n_jobs, request), _merge_replies)

    def _reduce(self, job: Callable[..., T], merge: Callable[[T, T], T]) -> T:
        """One pass. The tree is fixed, so rounding does not depend on which worker ran what."""
        # As a key of its own the job reaches each worker once, and can be sent again after a death.
        shared = delayed(job, name=f"condist-job-{uuid.uuid4().hex}")
        # Blockwise fuses the making of a chunk's x, y and weights, so they meet on one worker.
        axes = "ij"[: max(array.ndim for array in self._arrays)]
        indexed = [item for array in self._arrays for item in (array, axes[: array.ndim])]
        meta = np.empty((0,) * len(axes), object)
        replies = da.blockwise(_run, axes, shared, None, *indexed, align_arrays=False, meta=meta)
        level, combine = replies.to_delayed().ravel().tolist(), delayed(reduce)
        while len(level) > 1:
            level = [combine(merge, level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        return level[0].compute()


def _array(value: Any, name: str) -> Any:
    if not isinstance(value, da.Array):
        if is_dask_collection(value):
            raise TypeError(f"{name} must be an array or a frame, not {type(value).__name__}")
        return da.from_array(check.numbers(value, name), chunks=-1, name=False)
    check.numbers(np.empty(0, value.dtype), name)
    # The copy keeps the caller's array as it was.
    return value.copy().compute_chunk_sizes() if math.isnan(value.size) else value


def _columns(array: Any, name: str) -> int:
    check.table_dimensions(array.shape, name)
    if not array.size:
        check.table(np.empty(array.shape), name)
    return math.prod(array.shape[1:])


def _run(job: Callable[..., T], *chunks: Any) -> T:
    x, y, *weight = map(check.numbers, chunks, NAMES)
    return job(x.reshape(len(x), -1), y.reshape(len(y), -1), *weight)


def _survey(period_x: Floats, period_y: Floats, x: Floats, y: Floats, *weight: Floats) -> Survey:
    arrays = x, y, *weight
    bad = np.array([a.size - np.count_nonzero(np.isfinite(a)) for a in arrays], dtype=np.float64)
    low, high = np.array([(a.min(), a.max()) for a in arrays]).T
    if bad.any() or (weight and high[2] <= 0):
        return Survey(bad, low, high, None)
    rows = core.Rows(x, y, weight[0] if weight else None, period_x, period_y, sorted=False)
    return Survey(bad, low, high, core.totals(rows))


def _merge_surveys(a: Survey, b: Survey) -> Survey:
    both = a.totals and b.totals
    return Survey(
        a.not_finite + b.not_finite,
        np.fmin(a.low, b.low),
        np.fmax(a.high, b.high),
        core.merge_totals(a.totals, b.totals) if both else a.totals or b.totals,
    )


def _reply(
    layout: tuple[Floats, Floats, Any],
    respond: Responder,
    n_jobs: int | None,
    request: Floats,
    x: Floats,
    y: Floats,
    weight: Floats | None = None,
) -> Reply:
    # Dask already runs a task per core.
    threads = 1 if n_jobs is None else thread_count(n_jobs)
    return respond(
        lambda ranked: core.partition(x, y, weight, *layout, ranked, threads), threads, request
    )


def _merge_replies(a: Reply, b: Reply) -> Reply:
    return a[0] + b[0], np.minimum(a[1], b[1])
