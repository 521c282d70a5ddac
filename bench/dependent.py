"""Scores DistributionRegressor on later rows and on new groups, for docs/accuracy.md."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import peer_cache
import peers
import public_tables
import report
import unseen_tables
from accuracy import FLOOR, best
from held_out import evaluate, run_all
from peers import Peer, Scores
from report import BLANK, Page, number
from scores import geometric_mean
from tables import DATA_HELP, Table, manifest_tables

from condist import DistributionRegressor

FOREST = "extra_trees_leaf5"
PEERS = ["forest_leaf5", "forest_leaf20", FOREST, "lightgbm"]
CASES = ["Defaults", "With `groups`", "Shuffled", "Random split"]


def shuffled(table: Table) -> Table:
    return table.rows(np.random.default_rng(0).permutation(len(table)))


def prepared(peer: Peer, train: Table, test: Table) -> Scores:
    """The peer's scores with blanks below every value, since the forests refuse them."""
    below = train.x.select_dtypes("number").min() - 1
    train, test = (replace(table, x=table.x.fillna(below)) for table in (train, test))
    # LightGBM stops on its first rows, which must not be one season or a few groups.
    return peer(shuffled(train), test)


def summary(ratios: np.ndarray, covers: np.ndarray) -> list[list[str]]:
    """Rows for the mean and the worst, from a row per table and a column per case."""
    mean, worst = ["**Mean**", "", ""], ["**Worst**", "", ""]
    for ratio, cover in zip(ratios.T, covers.T, strict=True):
        ratio, cover = ratio[~np.isnan(ratio)], cover[~np.isnan(cover)]
        if not ratio.size:
            mean, worst = [*mean, BLANK, BLANK], [*worst, BLANK, BLANK]
            continue
        mean += cells(geometric_mean(np.maximum(ratio, FLOOR)), cover.mean())
        worst += cells(ratio.max(), cover.min())
    return [mean, worst]


def cells(ratio: float, cover: float) -> list[str]:
    return [number(ratio, ".3f"), number(cover, ".1%")]


def compare(
    tables: dict[str, Table], caches: list[Path], known: Path | None, page: Page
) -> tuple[str, str]:
    """The table, and the headline."""
    plain = {name: replace(table, labelled=False) for name, table in tables.items()}
    mixed = {f"{name}, at random": replace(table, split="random") for name, table in plain.items()}
    chosen = {title: partial(prepared, peers.SCALAR[title]) for title in PEERS}
    theirs = peer_cache.peer_scores(tables, caches, page, chosen, known)
    forests = peer_cache.peer_scores(mixed, caches, page, {FOREST: chosen[FOREST]})
    splits = {}
    for (name, table), at_random in zip(tables.items(), mixed.values(), strict=True):
        unlabelled = splits[name, "Defaults"] = list(plain[name].splits())
        splits[name, "With `groups`"] = list(table.splits())
        splits[name, "Random split"] = list(at_random.splits())
        if table.split == "groups":
            splits[name, "Shuffled"] = [(shuffled(train), test) for train, test in unlabelled]
    jobs = {key: partial(evaluate, DistributionRegressor, own) for key, own in splits.items()}
    results, rows, ratios, covers = run_all(jobs, page), [], [], []
    for (name, table), forest in zip(tables.items(), forests.values(), strict=True):
        peer, score = best(theirs[name])
        ours = [results.get((name, case), {"score": np.nan, "90%": np.nan}) for case in CASES]
        ratios.append(np.divide([run["score"] for run in ours], [score] * 3 + [best(forest)[1]]))
        covers.append([run["90%"] for run in ours])
        shown = (cell for pair in zip(ratios[-1], covers[-1], strict=True) for cell in cells(*pair))
        rows.append([name, table.split, peer, *shown])
    header = ["Table", "Split", "Best peer", *(title for case in CASES for title in (case, "90%"))]
    mean, worst = summary(np.array(ratios), np.array(covers))
    headline = (
        f"{mean[3]} of its error, at worst {worst[3]}, on {len(rows)} tables; "
        f"90% intervals cover {mean[4]}, at least {worst[4]}"
    )
    return report.table(header, [*rows, mean, worst], labels=3), headline


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help=f'{DATA_HELP}. Each also has a split, "later" or "groups", and a group column. '
        "A peers.json there, of scores by table and peer, is read but never written",
    )
    peer_cache.add_option(parser)
    options = parser.parse_args()

    page = Page("accuracy.md", options.quick)

    def measured(tables: dict[str, Table], known: Path | None = None) -> tuple[str, str]:
        if options.quick:
            by_size = sorted(tables.items(), key=lambda pair: -len(pair[1]))
            tables = dict({table.split: (name, table) for name, table in by_size}.values())
        return compare(tables, options.peers, known, page)

    if options.data:
        tables = manifest_tables(options.data, blanks=True)
        found, _ = measured(tables, options.data / "peers.json")
        page.write("dependent", "dependent.py --data FOLDER", found)
    for block, source in (("dependent_public", public_tables), ("dependent_unseen", unseen_tables)):
        found, headline = measured(public_tables.series_and_panels(source.SERIES, source.PANELS))
        credit = public_tables.credit([*source.SERIES, *source.PANELS])
        page.write(block, "dependent.py", found, credit)
    page.headline("Score on later rows and new groups", headline)


if __name__ == "__main__":
    main()
