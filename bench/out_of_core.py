"""Worker memory and traffic of condist.dask, on more rows than the workers can hold.

python bench/out_of_core.py
"""

import resource
import sys
from unittest.mock import patch

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import condist.dask
from condist.dask._table import Table

WORKERS, LIMIT = 2, 250e6
LEVELS = [0.1, 0.5, 0.9]
CALLS = {
    "lp_mean": lambda x, y, at: condist.dask.lp_mean(x, y, at, bandwidth=0.1),
    "lp_cdf": lambda x, y, at: condist.dask.lp_cdf(x, y, at, LEVELS, bandwidth=0.1),
    "lp_quantile": lambda x, y, at: condist.dask.lp_quantile(x, y, at, LEVELS, bandwidth=0.1),
    "periodic_density": lambda x, y, at: condist.dask.periodic_density(
        x, y, at, LEVELS, bandwidth_x=0.1, bandwidth_y=0.1, grid=True
    ),
}


def make_chunk(block_info: dict) -> np.ndarray:
    info = block_info[None]
    shape = info["chunk-shape"]
    return np.random.default_rng([len(shape), info["chunk-location"][0]]).random(shape)


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def sent_between_workers(client: Client) -> int:
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def measure(client: Client, name: str, rows: int, partitions: int, queries: int) -> np.ndarray:
    """Prints one line of the table. The rows are made again in each pass, as if read from disk."""
    lengths = (rows // partitions,) * partitions
    x = da.map_blocks(make_chunk, chunks=(lengths, (2,)), meta=np.empty((0, 0)))
    y = da.map_blocks(make_chunk, chunks=(lengths,), meta=np.empty(0))
    messages, ask = [], Table.ask

    def counting(*arguments):
        reply = ask(*arguments)
        messages.append((arguments[-1].nbytes, sum(part.nbytes for part in reply)))
        return reply

    before, at = sent_between_workers(client), np.random.default_rng(0).random((queries, 2))
    with patch.object(Table, "ask", counting):
        answer = CALLS[name](x, y, at)
    sizes = *np.sum(messages, axis=0), sent_between_workers(client) - before
    cells = f"`{name}`", f"{rows:,}", partitions, queries, 1 + len(messages)
    print("|", " | ".join([*map(str, cells), *(f"{s / 1e3:,.1f}" for s in sizes)]), "|", flush=True)
    return answer


def main() -> None:
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=LIMIT,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        workers, idle = set(client.nthreads()), max(client.run(peak_memory).values())
        print("| Function | Rows | Chunks | Queries | Passes | Requests, kB | Replies, kB ", end="")
        print("| Between workers, kB |\n|---" + "|--:" * 7 + "|")
        for name in CALLS:
            measure(client, name, 240_000, 8, 10)
        for partitions, queries in (32, 10), (8, 100):
            measure(client, "lp_quantile", 240_000, partitions, queries)
        rows = 30_000_000
        quantiles = measure(client, "lp_quantile", rows, 100, 10)
        if set(client.nthreads()) != workers:
            raise SystemExit("a worker was restarted, so its peak memory is unknown")
        peak = max(client.run(peak_memory).values())
    print(f"\nRows: {rows * 24 / 1e6:.0f} MB. Limit: {WORKERS} workers of {LIMIT / 1e6:.0f} MB.")
    print(f"Peak memory of a worker: {peak / 1e6:.0f} MB, from {idle / 1e6:.0f} MB when idle.")
    print(f"Largest error against the true quantiles: {np.abs(quantiles - LEVELS).max():.4f}")


if __name__ == "__main__":
    main()
