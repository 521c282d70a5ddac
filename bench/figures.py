"""Redraws the figures of the README, the tutorial and the guides, from the pages' own code."""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

from condist import DistributionRegressor, demo

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = [DOCS / "tutorial.md", DOCS / "trust.md", *sorted(DOCS.glob("guides/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def readme_fan() -> None:
    X, temperature, wind, day = demo.load_weather()
    models = [
        DistributionRegressor(periods=demo.PERIODS, y_period=period).fit(X, y, groups=day)
        for y, period in [(temperature, None), (wind, 360)]
    ]
    figure = plt.figure(figsize=(10, 4), layout="constrained")
    demo.draw_laws(models, X, figure.add_subplot(121), figure.add_subplot(122, polar=True))
    figure.savefig("fan.png")


def main() -> None:
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        readme_fan()
        for page in PAGES:
            exec(compile("\n".join(BLOCK.findall(page.read_text("utf-8"))), page, "exec"), {})
            plt.close("all")
        for path in Path(folder).glob("*.png"):
            with Image.open(path) as image:
                # A palette makes the file about a third of the size.
                small = image.convert("RGB").quantize(256, dither=Image.Dither.NONE)
            small.save(DOCS / "figures" / path.name, optimize=True)


if __name__ == "__main__":
    main()
