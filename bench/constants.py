"""Chooses DistributionRegressor's tuned constants, by trying other values on validation rows.

A value replaces the present one if its score is clearly better, or no worse and its fit clearly
faster. A constant that switches a part on is worth keeping only while switching it off loses.
"""

import pkgutil
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import report
from held_out import fit_and_score, run_all
from peers import Scores
from public_tables import public_tables
from tables import DATA_HELP, Table, manifest_tables

TRAINING = "condist._regressor.training"
ADDITIVE = "condist._additive"
# Each constant, and the values to try instead of its own.
TRIALS: dict[str, tuple[float, ...]] = {
    f"{ADDITIVE}.screening._DETAILED_KNOTS": (170, 700),
    f"{ADDITIVE}.screening._CURVED_COLUMNS": (12,),
    f"{ADDITIVE}.model._LEAST_PRIOR": (0.001,),
    f"{TRAINING}.trend._UNEVEN_SCALE": (np.inf,),
    f"{TRAINING}.coordinates._MOST_SEARCHED": (16, 32),
    f"{TRAINING}.coordinates._MOST_READ": (24,),
    f"{TRAINING}.coordinates._ROWS_PER_READ": (8, 40),
    f"{TRAINING}.coordinates._STRETCH_SHARE": (0.3,),
    f"{TRAINING}.network._MEMBERS": (4, 8),
    f"{TRAINING}.trend._DOUBT_DECAY": (0.5,),
    f"{TRAINING}.network._VISITS_PER_ROOT_ROW": (900, 3600),
    f"{TRAINING}.network._SPARE_ROOT": (0,),
    f"{TRAINING}.network._DECAY_BY_ROOT_ROWS": (0.025, 0.1),
    f"{TRAINING}.descent._BATCH_PER_ROOT_ROW": (1.0, 2.0),
    f"{TRAINING}.local.STEPS": (25, 70),
    f"{TRAINING}.local._MAX_CURVED": (6,),
    f"{TRAINING}.local._NEIGHBOURS_PER_ROOT_ROW": (1.3, 3.0),
    f"{TRAINING}.local._KRIGING_NEIGHBOURS": (31, 79),
    f"{TRAINING}.centre._FAIR_SHARE": (0.0, np.inf),
    f"{TRAINING}.blending._EVENNESS": (0.0, 60.0),
    f"{TRAINING}.centre._LEAST_GAIN": (0.0, 0.025),
    f"{TRAINING}.centre._CLOSE": (0.0,),
    f"{TRAINING}.sample._AMPLE_ROWS": (np.inf,),
    f"{TRAINING}.jumps._LEAST_EVIDENCE": (3.5, np.inf),
    f"{TRAINING}.shape._LEAST_BATCH": (32,),
    f"{TRAINING}.scale._OFFER_DOUBT": (0.0, 2.0),
    f"{TRAINING}.folds._FOLD_QUERIES": (500, 3000),
    f"{TRAINING}.shape.STEPS": (60, 240),
    f"{TRAINING}.calibration._SMOOTHING_ROWS": (150,),
    f"{TRAINING}.sharing.ROWS": (500, 2500),
}
PRESENT = "present", ""
# A gain counts from this many standard errors, and a saving of time from this share.
CLEAR, SAVING = 2.0, 0.05
# Fits of easy tables differ by chance far more than others', and must not decide.
MOST_CHANGE = 0.05


def trial(change: tuple[str, float] | None, train: Table, test: Table) -> Scores:
    job, start = partial(fit_and_score, train, test, threads=1), time.process_time()
    score = patch(*change)(job)() if change else job()
    return {"score": score, "seconds": time.process_time() - start}


def validation_split(table: Table, rows: int) -> tuple[Table, Table]:
    """Of the first split's training rows, so that no test row is seen."""
    train, test = next(next(table.splits())[0].splits())
    return train.rows(slice(rows)), test.rows(slice(rows))


def compared(tried: list[Scores], present: list[Scores]) -> list[str]:
    score, seconds = (
        np.log([a[key] / b[key] for a, b in zip(tried, present, strict=True)])
        for key in ("score", "seconds")
    )
    score = score.clip(-MOST_CHANGE, MOST_CHANGE)
    change, error = score.mean(), score.std() / np.sqrt(len(score))
    wins = change < -CLEAR * error or (change <= 0 and seconds.mean() < -SAVING)
    verdict = "no difference" if not score.any() else "the other" if wins else "the present"
    return [f"{change:+.2%} ± {error:.2%}", f"{seconds.mean():+.0%}", verdict]


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("names", nargs="*", help="parts of the constants' names; all by default")
    parser.add_argument(
        "--data", type=Path, nargs="+", metavar="FOLDER", help=f"for the public set: {DATA_HELP}"
    )
    parser.add_argument("--rows", type=int, default=2500, help="the most rows of a table")
    options = parser.parse_args()

    found = [manifest_tables(folder, blanks=True) for folder in options.data or ()]
    tables = {name: t for own in found or [public_tables()] for name, t in own.items() if t.scalar}
    names = list(tables)[: 2 if options.quick else None]
    splits = {n: validation_split(tables[n], 200 if options.quick else options.rows) for n in names}
    changes = {PRESENT: None} | {
        (path, str(value)): (path, value)
        for path, values in TRIALS.items()
        if any(part in path for part in options.names or [""])
        for value in values
    }
    # A table's trials run side by side, so that the machine's load affects them alike.
    jobs = {(*key, n): partial(trial, changes[key], *splits[n]) for n in names for key in changes}
    results, rows = run_all(jobs, report.Page("accuracy.md", quick=True)), []
    for path, value in list(changes)[1:]:
        ran = [n for n in names if (path, value, n) in results and (*PRESENT, n) in results]
        tried, present = ([results[*key, n] for n in ran] for key in ((path, value), PRESENT))
        name = ".".join(path.split(".")[-2:])
        rows.append([name, pkgutil.resolve_name(path), value, *compared(tried, present)])
    print(report.table(["Constant", "Present", "Other", "Score", "Time", "Choice"], rows))


if __name__ == "__main__":
    main()
