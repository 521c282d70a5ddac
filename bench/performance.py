"""Measures speed and memory, and rewrites docs/performance.md. Some tables are only printed."""

import importlib
import time
import traceback
from pathlib import Path

import report

SECTIONS = ["functions", "peers", "forest", "latency", "scaling", "methods", "limits", "cpp"]


def main() -> None:
    # Not at the top, because every worker process imports this file.
    from tables import DATA_HELP

    parser = report.parser(__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=f"for forest: {DATA_HELP}")
    parser.add_argument("--cpp", type=Path, metavar="FILE", help="the condist_bench executable")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")

    page, failed = report.Page("performance.md", options.quick), []
    for name in options.sections or SECTIONS:
        start = time.perf_counter()
        try:
            importlib.import_module(f"sections.{name}").run(page, options)
        except Exception:
            traceback.print_exc()
            page.skipped.clear()
            failed.append(name)
        print(f"Section {name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    if failed:
        raise SystemExit(f"These sections failed, and may keep old tables: {', '.join(failed)}")


if __name__ == "__main__":
    main()
