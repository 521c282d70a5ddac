"""DistributionRegressor against a quantile forest: a fit and 50 quantiles, with equal threads."""

from argparse import Namespace
from functools import partial
from importlib.metadata import version

from held_out import fit_and_score
from peers import quantile_forest
from public_tables import public_tables
from report import Page, duration, table, times
from scores import geometric_mean
from tables import folder_tables, smallest
from timing import race

from condist._base.config import thread_count


def run(page: Page, options: Namespace) -> None:
    tables = folder_tables(options.data) if options.data else public_tables()
    tables = {name: own for name, own in tables.items() if own.scalar}
    threads, rows, gains = thread_count(None), [], {}
    jobs = partial(fit_and_score, threads=threads), partial(quantile_forest, leaf=5, jobs=threads)
    if options.quick:
        tables = smallest(tables)
    # Imports and thread pools must not count against the first table.
    for job in jobs:
        job(*next(min(tables.values(), key=len).splits()))

    for name, own in tables.items():
        train, test = next(own.splits())
        with page.attempt(name):
            found = race(*(partial(job, train, test) for job in jobs), budget=0.3, pause=0.05)
            (ours, score), (theirs, other) = found
            gains[name] = theirs / ours
            size, ratio = f"{len(train):,} × {train.x.shape[1]}", f"{score / other['score']:.3f}"
            rows.append([name, size, duration(theirs), duration(ours), times(gains[name]), ratio])
    mean, least = geometric_mean(gains.values()), min(gains, key=gains.__getitem__)
    page.write(
        "forest",
        "performance.py forest" + (" --data FOLDER" if options.data else ""),
        f"Speed-up over quantile-forest {version('quantile-forest')}: geometric mean "
        f"**{times(mean)}**, least **{times(gains[least])}**, on {least}.",
        table(["Table", "Training size", "Forest", "Ours", "Speed-up", "Our CRPS over its"], rows),
    )
