"""The peers' scores, kept in JSON files because computing them takes half an hour."""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import peers
from peers import Peer, Scores
from report import Page
from tables import Table

Cache = dict[str, dict[str, Scores]]  # by table, then by peer


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peers",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="caches of the peers' scores, by table name; what they lack is added to the last",
    )


def read(path: Path) -> Cache:
    """A bare number stands for a peer's score."""
    cache = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {
        name: {peer: s if isinstance(s, dict) else {"score": s} for peer, s in scores.items()}
        for name, scores in cache.items()
    }


def measure(peer: Peer, table: Table) -> Scores:
    """The mean scores over the splits, and the CPU seconds per split."""
    start = time.process_time()
    runs = [peer(train, test) for train, test in table.splits()]
    means = {key: float(f"{np.mean([run[key] for run in runs]):.5g}") for key in runs[0]}
    return means | {"cpu_seconds": round((time.process_time() - start) / len(runs), 2)}


def peer_scores(
    tables: dict[str, Table],
    paths: Sequence[Path],
    page: Page,
    chosen: dict[str, Peer] | None = None,
    known: Path | None = None,
) -> Cache:
    """Reads `known` and every path, and adds what none of them holds to the last path."""
    found: Cache = {name: {} for name in tables}
    for cache in map(read, [known, *paths] if known else paths):
        for name in tables:
            found[name] |= cache.get(name, {})
    for name, table in tables.items():
        for title, peer in (chosen or (peers.SCALAR if table.scalar else peers.VECTOR)).items():
            if title in found[name]:
                continue
            print(f"Scoring {title} on {name}", flush=True)
            with page.attempt(f"{title} on {name}"):
                found[name][title] = measure(peer, table)
            if paths and title in found[name]:
                cache = read(paths[-1])
                cache.setdefault(name, {})[title] = found[name][title]
                paths[-1].write_text(json.dumps(cache, indent=1) + "\n", "utf-8")
    return found
