"""DistributionRegressor against a quantile forest: a fit and 50 quantiles, with equal threads."""

import os
from argparse import Namespace
from functools import partial
from importlib.metadata import version
from unittest.mock import patch

from dependent import prepared
from held_out import fit_and_score
from isolation import isolated
from peers import quantile_forest
from report import INSTRUCTION_SETS, Page, duration, table, times
from scores import geometric_mean
from tables import Table, manifest_tables, smallest
from timing import race
from unseen_tables import random_tables

from condist._base.config import thread_count
from condist._base.native import available_instruction_sets, core

Split = tuple[Table, Table]


def timed(splits: list[Split], of_forest: bool) -> list[tuple[float, float]]:
    """The seconds and the score on each split."""
    threads = thread_count(None)

    def job(train: Table, test: Table) -> float:
        if not of_forest:
            return fit_and_score(train, test, threads)
        return prepared(partial(quantile_forest, leaf=5, jobs=threads), train, test)["score"]

    # Imports and thread pools must not count against the first table.
    job(*min(splits, key=lambda split: len(split[0])))
    return [race(partial(job, *split), budget=0.3, pause=0.05)[0] for split in splits]


def run(page: Page, options: Namespace) -> None:
    tables = manifest_tables(options.data, blanks=True) if options.data else random_tables()
    tables = {name: own for name, own in tables.items() if own.scalar}
    names = sorted(smallest(tables) if options.quick else tables, key=lambda n: len(tables[n]))
    splits = [next(tables[name].splits()) for name in names]
    theirs, ours = timed(splits, True), {core.instruction_set: timed(splits, False)}
    if "avx2" in available_instruction_sets() and "avx2" not in ours:
        with patch.dict(os.environ, CONDIST_ISA="avx2"):
            ours["avx2"] = isolated(partial(timed, splits, False), limit=600, fresh=True)

    gains = {
        INSTRUCTION_SETS[build]: [a[0] / b[0] for a, b in zip(theirs, own, strict=True)]
        for build, own in ours.items()
    }
    rows = [
        [
            name,
            f"{len(train):,} × {train.x.shape[1]}",
            duration(forest[0]),
            duration(own[0]),
            *map(times, speeds),
            f"{own[1] / forest[1]:.3f}",
        ]
        for name, (train, _), forest, own, *speeds in zip(
            names, splits, theirs, ours[core.instruction_set], *gains.values(), strict=True
        )
    ]
    result = "; ".join(
        f"{times(geometric_mean(own))} with {build}, at least {times(min(own))}"
        for build, own in gains.items()
    )
    header = ["Table", "Training size", "Forest", "Ours", *gains, "Our CRPS over its"]
    parts = (
        f"Speed-up over quantile-forest {version('quantile-forest')}: {result}.",
        table(header, rows),
    )
    if options.data:
        page.show("performance.py forest --data FOLDER", *parts)
    else:
        page.write("forest", "performance.py forest", *parts)
        page.headline("Fit and 50 quantiles", f"a speed-up of {result}")
