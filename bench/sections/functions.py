"""The functions against the Numba baseline: whole calls, same threads, same answers."""

import os
from argparse import Namespace
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from isolation import isolated
from report import INSTRUCTION_SETS, Page, duration, table, times
from samples import DECILES, sample
from scores import geometric_mean
from threadpoolctl import threadpool_limits
from timing import Call, race

import condist
from condist._base.config import thread_count
from condist._base.native import available_instruction_sets, core

BUDGET, PAUSE = 0.4, 0.05


class Case(NamedTuple):
    n: int
    m: int
    d: int
    degree: int | None = None  # None for a density
    points: int = 0  # of the density's grid; 0 for paired rows

    @property
    def job(self) -> str:
        if self.degree is not None:
            return f"9 quantiles, degree {self.degree}"
        return f"density, grid of {self.points}" if self.points else "density, paired"

    def call(self, baseline: Any = None) -> Call:
        """Our call, or that of the baseline module."""
        x, y, queries = sample(self.n, self.m, self.d)
        if self.degree is not None:
            h = self.n ** (-1 / (2 * self.degree + 2 + self.d))
            function = (baseline or condist).lp_quantile
            return partial(function, x, y, queries, DECILES, bandwidth=h, degree=self.degree)
        rng, points, h = np.random.default_rng(1), self.points, self.n ** (-1 / (5 + self.d))
        y = (x[:, :1] + 0.2 * rng.normal(size=(self.n, 1))) % 1
        at = np.arange(points)[:, None] / points if points else rng.random((self.m, 1))
        if baseline:
            function = baseline.periodic_density_grid if points else baseline.periodic_density
            return partial(function, x, y, queries, at, h, h)
        keywords = {"bandwidth_x": h, "bandwidth_y": h, "grid": points > 0}
        return partial(condist.periodic_density, x, y, queries, at, **keywords)


GROUPS = {
    "main": [
        Case(2_000, 2_000, 1, degree=1),
        Case(100_000, 10_000, 1, degree=1),
        Case(100_000, 10_000, 2, degree=1),
        Case(100_000, 10_000, 3, degree=2),
        Case(100_000, 10_000, 5, degree=1),
        Case(1_000_000, 10_000, 2, degree=1),
        Case(2_000, 2_000, 2),
        Case(100_000, 10_000, 2),
        Case(100_000, 10_000, 4),
        Case(1_000_000, 10_000, 2),
        Case(100_000, 1_000, 2, points=256),
    ],
    "other": [
        Case(100_000, 2_000, 2, degree=0),
        Case(100_000, 2_000, 2, degree=2),
        Case(100_000, 2_000, 1, degree=3),
        Case(20_000, 2_000, 8, degree=1),
        Case(100_000, 1, 2, degree=1),
        Case(100_000, 2_000, 1),
        Case(10_000, 1_000, 1, points=64),
        Case(100_000, 1, 2),
    ],
}
# These also make Numba compile before anything is timed.
TINY = [Case(500, 3, 2, degree=1), Case(500, 3, 2), Case(500, 3, 2, points=8)]


def against_baseline(case: Case, budget: float) -> tuple[float, float]:
    import baseline

    with threadpool_limits(thread_count(None), "blas"):
        found = race(case.call(), case.call(baseline), budget=budget, pause=PAUSE)
    (ours, answer), (theirs, expected) = found
    agree = np.isclose(answer, expected, rtol=1e-8, atol=1e-10).mean()
    if agree < 0.9999:
        raise AssertionError(f"only {agree:.2%} of the answers agree")
    return ours, theirs


def alone(cases: list[Case], budget: float) -> list[float]:
    for case in TINY:
        case.call()()
    return [race(case.call(), budget=budget, pause=PAUSE)[0][0] for case in cases]


def run(page: Page, options: Namespace) -> None:
    groups, budget = ({"main": TINY}, 0.0) if options.quick else (GROUPS, BUDGET)
    # Not set_num_threads: Numba first gives this count to OpenMP, whose runtime condist shares.
    os.environ["NUMBA_NUM_THREADS"] = str(thread_count(None))
    for case in TINY:
        against_baseline(case, 0.0)
    ours, theirs = {}, {}
    for group in groups.values():
        for case in group:
            with page.attempt(f"{case.job} on {case.n:,} × {case.d}"):
                ours[case], theirs[case] = against_baseline(case, budget)

    seconds = {core.instruction_set: ours}
    for name in ("avx2", "baseline"):
        if name not in available_instruction_sets():
            page.skip(f"the {name} build", "not available")
        elif name not in seconds:
            with page.attempt(f"the {name} build"), patch.dict(os.environ, CONDIST_ISA=name):
                found = isolated(partial(alone, list(ours), budget), limit=120, fresh=True)
                seconds[name] = dict(zip(ours, found, strict=True))

    rows = []
    for title, group in groups.items():
        cases = [case for case in group if case in ours]
        gains = [[theirs[case] / own[case] for case in cases] for own in seconds.values()]
        for case, *own in zip(cases, *gains, strict=True):
            sizes = f"{case.n:,}", f"{case.m:,}", case.d
            spans = duration(theirs[case]), duration(ours[case])
            rows.append([case.job, *sizes, *spans, *map(times, own)])
        for label, reduce in ("geometric mean", geometric_mean), ("least", min):
            if cases:
                cells = (f"**{times(reduce(own))}**" for own in gains)
                rows.append([f"**{title} cases: {label}**", *[""] * 5, *cells])
    header = ["Job", "Rows", "Queries", "Columns", "Numba", "condist"]
    header += [f"Speed-up, `{name}` build" for name in seconds]
    page.write("functions", "performance.py functions", table(header, rows))
    results = (
        f"{times(geometric_mean(theirs[c] / own[c] for c in groups['main'] if c in own))} "
        f"with {INSTRUCTION_SETS[name]}"
        for name, own in seconds.items()
    )
    page.headline("The formulas as functions", f"a speed-up of {', '.join(results)}")
