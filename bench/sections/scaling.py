"""Time and peak memory as the rows, the queries and the columns grow, and by kind of data."""

from argparse import Namespace
from functools import partial

from isolation import isolated
from report import BLANK, Page, duration, number, table
from samples import ESTIMATORS, KINDS

from sections.workloads import FUNCTIONS, WINDOW_ROWS, Cost, Workload, measure

COMMAND = "performance.py scaling"
FIT_COLUMNS = dict(zip(ESTIMATORS, (10, 3, 3), strict=True))
FITS = [f"{name}.fit" for name in ESTIMATORS]
PREDICTIONS = [f"{name}.predict" for name in ESTIMATORS]
# Seconds after which a case is stopped, so that one slow corner cannot hold up the page.
LIMIT, LARGEST_FIT_LIMIT = 20, 240
LARGEST_FIT = 1_000_000
MAX_WEIGHTS = 50_000_000

Sweep = dict[str, dict[int | str, Workload]]  # by call, then by the value that varies
Costs = dict[str, dict[int | str, Cost]]


def sweeps(quick: bool) -> dict[str, tuple[str, Sweep]]:
    """Each sweep, with the sizes that stay fixed in it."""
    n, m = (300, 20) if quick else (10_000, 1000)
    rows = [100, 1000] if quick else [10**k for k in range(2, 8)]
    queries = [1, 100] if quick else [1, 100, 10_000, 100_000, 1_000_000]
    columns = [1, 5] if quick else [1, 2, 5, 10, 20, 50]

    by_rows: Sweep = {call: {k: Workload(call, k, m, 2) for k in rows} for call in FUNCTIONS}
    for call, d in zip(FITS, FIT_COLUMNS.values(), strict=True):
        by_rows[call] = {k: Workload(call, k, 0, d) for k in rows if k <= LARGEST_FIT}
    by_queries: Sweep = {
        call: {
            k: Workload(call, n, k, 2)
            for k in queries
            if call != "lp_weights" or k * WINDOW_ROWS <= MAX_WEIGHTS
        }
        for call in FUNCTIONS + PREDICTIONS
    }
    by_columns = {c: {d: Workload(c, n, m, d) for d in columns} for c in FUNCTIONS + FITS}
    by_kind = {c: {k: Workload(c, n, m, 3, k) for k in KINDS} for c in FUNCTIONS + FITS}
    widths = ", ".join(f"{d} for `{name}`" for name, d in FIT_COLUMNS.items())
    return {
        "rows": (f"Functions: 2 columns and {m:,} queries. Columns in fits: {widths}.", by_rows),
        "queries": (f"{n:,} rows and 2 columns; `predict` gives nine quantiles.", by_queries),
        "columns": (f"{n:,} rows, and {m:,} queries for the functions.", by_columns),
        "data": (f"{n:,} rows and 3 columns, and {m:,} queries for the functions.", by_kind),
    }


def label(value: int | str) -> str:
    return value if isinstance(value, str) else f"{value:,}"


def run_sweep(page: Page, axis: str, sweep: Sweep) -> Costs:
    costs: Costs = {call: {} for call in sweep}
    for call, points in sweep.items():
        for value, work in points.items():
            largest = call in FITS and work.n == LARGEST_FIT
            limit = LARGEST_FIT_LIMIT if largest else LIMIT
            what = f"`{call}`, {axis}: {label(value)}"
            with page.attempt(what):
                try:
                    # Only a fresh process counts all the memory of its libraries.
                    costs[call][value] = isolated(partial(measure, work), limit, fresh=largest)
                except TimeoutError:
                    ordered = isinstance(value, int)
                    page.skip(what + " and above" * ordered, f"stopped after {limit} s")
                    if ordered:
                        break
    return costs


def tabulate(axis: str, sweep: Sweep, costs: Costs) -> str:
    def cell(cost: Cost | None) -> str:
        return f"{duration(cost.seconds)}, {number(cost.added / 1e6, ',.0f')} MB" if cost else BLANK

    values = list(dict.fromkeys(value for points in sweep.values() for value in points))
    rows = [[f"`{call}`", *(cell(own.get(v)) for v in values)] for call, own in costs.items()]
    return table([axis.capitalize(), *map(label, values)], rows)


def largest_fits(sweep: Sweep, costs: Costs) -> str:
    rows = []
    for call in FITS:
        work = sweep[call][max(sweep[call])]
        if cost := costs[call].get(work.n):
            peak = f"{number(cost.peak / 1e6)} MB"
            rows.append([f"`{call}`", f"{work.n:,} × {work.d}", duration(cost.seconds), peak])
    return table(["Largest fits", "Size", "Time", "Peak of the whole process"], rows)


def run(page: Page, options: Namespace) -> None:
    for axis, (fixed, sweep) in sweeps(options.quick).items():
        costs = run_sweep(page, axis, sweep)
        parts = [fixed, tabulate(axis, sweep, costs)]
        if axis == "rows":
            page.write(axis, COMMAND, *parts, largest_fits(sweep, costs))
        else:
            page.show(COMMAND, *parts)
