"""The C++ library without Python, from its Google Benchmark executable."""

import json
import subprocess
from argparse import Namespace

from report import BLANK, Page, duration, table

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def run(page: Page, options: Namespace) -> None:
    if not options.cpp:
        print("The C++ table stays as it is: --cpp names the executable.")
        return
    flags = ["--benchmark_format=json", f"--benchmark_min_time={0.001 if options.quick else 0.05}"]
    if options.quick:
        flags.append("--benchmark_filter=n:10000/.*threads:1")
    output = subprocess.check_output([options.cpp.resolve(), *flags], timeout=300)
    jobs: dict[str, dict[str, str]] = {}
    for result in json.loads(output)["benchmarks"]:
        parts = result["name"].removesuffix("/real_time").split("/")
        job = "/".join(part for part in parts if ":" not in part)
        size = ", ".join(part.replace(":", "=") for part in parts if ":" in part)
        jobs.setdefault(job, {})[size] = duration(
            result["real_time"] * SECONDS[result["time_unit"]]
        )
    sizes = list(dict.fromkeys(size for own in jobs.values() for size in own))
    rows = [[f"`{job}`", *(own.get(size, BLANK) for size in sizes)] for job, own in jobs.items()]
    page.show("performance.py cpp --cpp FILE", table(["Job", *sizes], rows))
