"""Scores the untuned estimators against the best peer on each table, for docs/accuracy.md."""

from functools import partial
from pathlib import Path

import numpy as np
import report
from held_out import INTERVALS, evaluate, fit, run_all
from matplotlib.figure import Figure
from peer_cache import Cache, add_option, peer_scores
from peers import Scores
from public_tables import credit, table_sets
from report import BLANK, Page, number
from scores import geometric_mean
from tables import DATA_HELP, Table, smallest
from unseen_tables import RANDOM, random_tables

from condist import DistributionRegressor, KernelConditionalDensity, LocalPolynomialCDF, plot

# So that one easy table cannot carry the mean.
FLOOR = 0.5


def best(scores: dict[str, Scores]) -> tuple[str, float]:
    pairs = ((peer, found["score"]) for peer, found in scores.items())
    return min(pairs, key=lambda pair: pair[1], default=(BLANK, np.nan))


def mean_ratio(ratios: dict[str, float]) -> float:
    return geometric_mean(max(ratio, FLOOR) for ratio in ratios.values())


def summary(ratios: dict[str, float], gains: list[float], misses: list[str]) -> str:
    worst = max(ratios, key=ratios.__getitem__)
    text = (
        f"Geometric mean of the ratios, counting none below {FLOOR}: **{mean_ratio(ratios):.3f}**. "
        f"Worst: **{ratios[worst]:.3f}**, on {worst}. "
        f"Above 1, in bold: {sum(ratio > 1 for ratio in ratios.values())} of {len(ratios)} tables. "
        f"Tables without atoms that miss a level by more than 3 points: {len(misses)}"
        + (f" ({', '.join(misses)})." if misses else ".")
    )
    if gains:
        text += (
            f" Of the {len(gains)} scalar tables with no held-out row on an atom, −logpdf is below "
            f"NGBoost's on {sum(gain > 0 for gain in gains)}; the mean gain is "
            f"{np.mean(gains):.2f} nats."
        )
    return text


def regressor(tables: dict[str, Table], peers: Cache, page: Page) -> tuple[str, str, str]:
    """The summary, the table and the headline."""
    largest_first = sorted(tables, key=lambda name: -tables[name].x.size)
    jobs = {
        name: partial(evaluate, DistributionRegressor, list(tables[name].splits()))
        for name in largest_first
    }
    results = run_all(jobs, page)
    levels = [f"{level:.0%}" for level in INTERVALS]
    rows, ratios, gains, misses = [], {}, [], []
    for name in filter(results.__contains__, tables):
        ours, (peer, theirs) = results[name], best(peers[name])
        ratio = ours["score"] / theirs
        nll, ngboost = ours.get("nll", np.nan), peers[name].get("ngboost", {}).get("nll", np.nan)
        if peers[name]:
            ratios[name] = ratio
        if ours.get("atoms") == 0 and not np.isnan(ngboost):
            gains.append(ngboost - nll)
        if ours.get("atoms") == 0 and any(abs(ours[f"{p:.0%}"] - p) > 0.03 for p in INTERVALS):
            misses.append(name)
        size = f"{len(tables[name]):,} × {tables[name].x.shape[1]}"
        shown = f"**{ratio:.3f}**" if ratio > 1 else number(ratio, ".3f")
        shares = (number(ours.get(key, np.nan), ".1%") for key in ["atoms", *levels])
        rows.append([name, peer, size, shown, number(nll, ".2f"), number(ngboost, ".2f"), *shares])
    header = ["Table", "Best peer", "Size", "Ratio", "−logpdf", "NGBoost's", "On atoms", *levels]
    table = report.table(header, rows, labels=2)
    if not ratios:
        return "", table, BLANK
    headline = f"{mean_ratio(ratios):.3f} of its error, at worst {max(ratios.values()):.3f}"
    return summary(ratios, gains, misses), table, f"{headline}, on {len(ratios)} tables"


def windows(tables: dict[str, Table], peers: Cache, page: Page) -> str:
    estimators = LocalPolynomialCDF, KernelConditionalDensity
    jobs = {
        (estimator.__name__, name): partial(evaluate, estimator, list(table.splits()))
        for name, table in tables.items()
        for estimator in estimators
    }
    results, rows = run_all(jobs, page), []
    for name in tables:
        peer, theirs = best(peers[name])
        ours = (results.get((e.__name__, name), {}).get("score", np.nan) for e in estimators)
        rows.append([name, peer, *(number(score / theirs, ".3f") for score in ours)])
    return report.table(["Table", "Best peer", *(f"`{e.__name__}`" for e in estimators)], rows, 2)


def draw_density(table: Table) -> Figure:
    """The kernel density along the first column, and three slices of it."""
    model, column = fit(KernelConditionalDensity, table), table.x.columns[0]
    figure = Figure(figsize=(10, 4), layout="constrained")
    heat, slices = figure.subplots(1, 2)
    plot.density(model, table.x, ax=heat).set_ylabel(table.y.columns[0])
    queries = table.x.iloc[[0, 0, 0]].copy()
    queries[column] = np.quantile(table.x[column], [0.1, 0.5, 0.9])
    grid = np.linspace(table.response.min(), table.response.max(), 400)
    labels = [f"{column} = {value:.4g}" for value in queries[column]]
    slices.semilogy(grid, model.predict_distribution(queries).pdf(grid[:, None]), label=labels)
    top = slices.get_ylim()[1]
    slices.set(xlabel=table.y.columns[0], ylabel="density", ylim=(top / 1e4, top))
    slices.legend(frameon=False)
    return figure


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=DATA_HELP)
    add_option(parser)
    parser.add_argument(
        "--density", nargs=2, metavar=("TABLE", "PNG"), help="also draw this table's kernel density"
    )
    options = parser.parse_args()

    page = Page("accuracy.md", options.quick)
    sets = table_sets(options.data, options.quick)
    if options.density:
        name, path = options.density
        tables = {k: v for own in table_sets(options.data).values() for k, v in own.items()}
        if name not in tables:
            parser.error(f"there is no table {name!r}")
        report.save(draw_density(tables[name]), Path(path))

    if tables := sets.get("main"):
        command, peers = "accuracy.py --data FOLDER", peer_scores(tables, options.peers, page)
        page.write("main", command, *regressor(tables, peers, page)[:2])
        if others := {name: table for name, table in tables.items() if not table.scalar}:
            page.write("windows", command, windows(others, peers, page))
    peers = peer_scores(sets["public"], options.peers, page)
    found, table, _ = regressor(sets["public"], peers, page)
    print(table)
    page.write("public", "accuracy.py", found, credit())
    unseen = smallest(random_tables()) if options.quick else random_tables()
    found, table, headline = regressor(unseen, peer_scores(unseen, options.peers, page), page)
    page.write("unseen", "accuracy.py", found, table, credit(RANDOM))
    page.headline("Score on random rows", headline)


if __name__ == "__main__":
    main()
