"""Writes tables and figures into the docs, each with its command and hardware."""

import argparse
import contextlib
import io
import math
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from condist._base.config import thread_count
from condist._base.native import core

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"
README = DOCS.parent / "README.md"
INSTRUCTION_SETS = {"avx512": "AVX-512", "avx2": "AVX2", "baseline": "the baseline build"}
BLANK = "–"


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument(
        "--quick", action="store_true", help="tiny sizes, written to a temporary copy of the page"
    )
    return found


def hardware() -> str:
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next(line for line in lines if line.startswith("model name")).split(": ")[1]
    return (
        f"{name} ({core.instruction_set}), {thread_count(None)} of {os.cpu_count()} logical cores, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """Markdown, with the columns after the first `labels` aligned to the right."""
    rule = ["---" if k < labels else "--:" for k in range(len(header))]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, rule, *rows])


def number(value: float, spec: str = "") -> str:
    """In the given format, or to three figures with no exponent. NaN stands for not measured."""
    if math.isnan(value):
        return BLANK
    if spec or not value or math.isinf(value):
        return format(value, spec or "g")
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return BLANK
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{number(seconds * scale)} {unit}"


def times(ratio: float) -> str:
    return BLANK if math.isnan(ratio) else f"{number(ratio)}×"


class Page:
    """A page of the docs, with generated blocks between `<!-- name -->` and `<!-- /name -->`."""

    def __init__(self, name: str, quick: bool) -> None:
        self.path = DOCS / name
        self.quick = quick
        self.skipped: list[str] = []
        if quick:
            self.path = Path(shutil.copy(self.path, tempfile.mkdtemp(prefix="condist-bench-")))

    def skip(self, what: str, why: str) -> None:
        """Has the next block say what it lacks."""
        print(f"Not measured: {what} ({why})", flush=True)
        self.skipped.append(f"{what} ({why})")

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # The message may hold local paths, so only the terminal gets it.
            print(f"{what}: {error}", flush=True)
            self.skip(what, type(error).__name__)

    def show(self, command: str, *parts: str) -> str:
        """Prints a block, and returns it."""
        lacking = f"Not measured: {'; '.join(self.skipped)}." if self.skipped else ""
        self.skipped = []
        source = f"`python bench/{command}` on {hardware()}."
        print(block := "\n\n".join(filter(None, [*parts, lacking, source])), "\n", flush=True)
        return block

    def write(self, marker: str, command: str, *parts: str) -> None:
        block = self.show(command, *parts)
        start, end = f"<!-- {marker} -->", f"<!-- /{marker} -->"
        before, opened, rest = self.path.read_text("utf-8").partition(start)
        _, closed, after = rest.partition(end)
        if not (opened and closed):
            raise ValueError(f"{self.path.name} needs the markers {start} and {end}")
        self.path.write_text(f"{before}{start}\n\n{block}\n\n{end}{after}", "utf-8")

    def headline(self, job: str, result: str) -> None:
        """Sets the last cell of the README's row for this job."""
        row = re.compile(rf"^(\| {re.escape(job)} \|[^|]*\|).*$", re.MULTILINE)
        text, found = row.subn(lambda m: f"{m[1]} {result} |", README.read_text("utf-8"))
        if not found:
            raise ValueError(f"the README has no row for {job!r}")
        if not self.quick:
            README.write_text(text, "utf-8")

    def figure(self, figure: "Figure", name: str, caption: str) -> str:
        """Saves the figure beside the page, and returns the Markdown that shows it."""
        save(figure, self.path.parent / "figures" / f"{name}.png")
        return f"![{caption}](figures/{name}.png)"


def save(figure: "Figure", path: Path) -> None:
    from PIL import Image

    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    path.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(drawn) as image:
        # A palette makes the file about a third of the size.
        image.convert("RGB").quantize(256, dither=Image.Dither.NONE).save(path, optimize=True)
