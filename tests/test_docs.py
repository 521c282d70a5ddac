"""Runs the Python examples of the README and the manual. A page's blocks share a namespace."""

import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Each block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text("utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        for block in BLOCK.finditer(text)
    ]


PAGES = [p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if examples(p)]


def test_examples_are_found():
    assert ROOT / "docs" / "functions.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    namespace = {"__name__": "__main__"}
    try:
        for code in examples(page):
            exec(compile(code, page, "exec"), namespace)
    finally:
        plt.close("all")
