"""Switches off each part of DistributionRegressor in turn, for docs/accuracy.md."""

from dataclasses import fields, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import report
from held_out import evaluate, run_all
from peers import Scores
from public_tables import table_sets
from report import BLANK, Page
from scores import geometric_mean
from tables import DATA_HELP, Table

from condist import DistributionRegressor
from condist._regressor.training.context import Recipe

PARTS = [field.name for field in fields(Recipe)]
WHOLE = "whole method"


def without(part: str, table: Table, folds: int) -> Scores:
    recipe = Recipe() if part == WHOLE else replace(Recipe(), **{part: False})

    class Ablated(DistributionRegressor):
        _recipe = recipe

    return evaluate(Ablated, islice(table.splits(), folds))


def changes(part: str, names: list[str], results: dict[tuple[str, str], Scores]) -> list[str]:
    pairs = {
        name: (results[part, name], results[WHOLE, name])
        for name in names
        if (part, name) in results and (WHOLE, name) in results
    }
    if not pairs:
        return [BLANK] * 3
    ratios = {name: off["score"] / on["score"] for name, (off, on) in pairs.items()}
    nats = np.mean([off["log_score"] - on["log_score"] for off, on in pairs.values()])
    most = max(ratios, key=lambda name: abs(np.log(ratios[name])))
    mean = geometric_mean(ratios.values())
    return [f"{mean - 1:+.2%}", f"{nats:+.3f}", f"{most} {ratios[most] - 1:+.1%}"]


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=DATA_HELP)
    parser.add_argument("--rows", type=int, default=2500, help="the most rows of a table")
    parser.add_argument("--folds", type=int, default=3, help="the most splits of a small table")
    options = parser.parse_args()
    command = f"ablation.py --rows {options.rows} --folds {options.folds}"

    sets = table_sets(options.data, options.quick)
    if options.data:
        command += " --data FOLDER"
    if options.quick:
        options.rows, options.folds = 100, 1

    # Choices rest on this table, so it splits the first split's training rows again.
    jobs = {
        (part, name): partial(without, part, rows, options.folds)
        for tables in sets.values()
        for name, table in tables.items()
        for rows in [next(table.splits())[0].rows(slice(options.rows))]
        for part in [WHOLE, *PARTS]
    }
    page = Page("accuracy.md", options.quick)
    results = run_all(jobs, page)
    header, rows = ["Part left out"], [[f"`{part}`"] for part in PARTS]
    for title, tables in sets.items():
        header += [f"{title.capitalize()} set: score", "Log score", "Most affected"]
        for part, row in zip(PARTS, rows, strict=True):
            row += changes(part, list(tables), results)
    page.write("ablation", command, report.table(header, rows))


if __name__ == "__main__":
    main()
