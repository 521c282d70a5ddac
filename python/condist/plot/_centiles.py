"""The centile chart."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from .._base import checks as check
from .._base.checks import Floats
from .._estimator.wrappers import predict_law
from ._canvas import axes_or_new, draw_points, label_axes
from ._response import coordinate_law, coordinate_values
from ._sweep import sweep

# In points.
_FONT_SIZE, _LINE_HEIGHT, _LEADER = 8, 10, 10
# A share of the width, so that the frame does not hide the first and last points.
_MARGIN = 0.01


def centiles(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    along: int | str = 0,
    at: Mapping[Any, Any] | None = None,
    levels: ArrayLike = (0.004, 0.02, 0.09, 0.25, 0.5, 0.75, 0.91, 0.98, 0.996),
    response: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """A chart of labelled centiles in black and white, like a growth chart.

    `levels` are the curves' probabilities, and the defaults are two thirds of a z-score apart.
    `along` is a column of numbers or dates. The other arguments are those of `fan`. The labels
    follow the curves if you change the figure's size or the axes' limits.
    """
    asked = np.unique(check.flat(check.probabilities(levels, "levels"), "levels"))
    if not asked.size or asked[0] == 0 or asked[-1] == 1:
        raise ValueError(f"levels must be one or more numbers strictly within (0, 1), not {asked}")
    path = sweep(model, X, along, at, curve=True)
    law, j, name = coordinate_law(model, path.queries, response)
    if law.period:
        raise ValueError(f"response must not be an angle, as {name!r} is; plot.fan draws one")
    points = None if y is None else coordinate_values(predict_law(model, X), y, j)
    curves = law.quantiles(asked).T

    ax = axes_or_new(ax)
    lines = []
    for level, curve in zip(asked, curves, strict=True):
        # Outwards from the median, dashed and solid take turns, so the eye can follow one curve.
        steps_out = np.count_nonzero((asked != 0.5) & ((asked - level) * (asked - 0.5) <= 0))
        style: dict[str, Any] = {
            "lw": 1.7 if level == 0.5 else 0.8,
            "ls": (0, (6, 2)) if steps_out % 2 else "-",
        }
        lines += ax.plot(path.positions, curve, color="black", zorder=3, **style)
    if points is not None:
        draw_points(ax, path, points, "0.45", curves)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(edgecolor="none", fontsize=_FONT_SIZE)
    for k, level in enumerate(asked):
        ax.annotate(
            _ordinal(level),
            (0, 0),
            (0, 0),
            xycoords=partial(_origin, ax, lines, k, False),
            textcoords=partial(_origin, ax, lines, k, True),
            arrowprops={"arrowstyle": "-", "lw": 0.4, "relpos": (0, 0.5), "patchA": None},
            fontsize=_FONT_SIZE,
            fontweight="bold" if level == 0.5 else "normal",
            va="center_baseline",
        )
    ax.margins(x=0 if y is None else _MARGIN, y=0.03)
    ax.minorticks_on()
    ax.grid(which="major", color="0.72", lw=0.5)
    ax.grid(which="minor", color="0.9", lw=0.4)
    ax.set_axisbelow(True)
    ax.spines[:].set_visible(True)
    label_axes(ax, path, name)
    return ax


def _ordinal(level: float) -> str:
    number = f"{100 * level:.10g}"
    plain = "." in number or number[-2:-1] == "1"
    return number + ("th" if plain else {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th"))


def _origin(ax: Axes, lines: list[Line2D], k: int, of_label: bool, renderer: Any) -> Affine2D:
    """Where curve k leaves the chart, or where its label goes. Pixels are known only on drawing."""
    ends = np.array([_end(ax, line) for line in lines])
    x, heights = ends[k, 0], ends[:, 1].clip(ax.bbox.y0, ax.bbox.y1)
    if of_label:
        x += _MARGIN * ax.bbox.width + renderer.points_to_pixels(_LEADER)
        # The least moves that keep the labels in order and a line apart.
        stack = renderer.points_to_pixels(_LINE_HEIGHT) * np.arange(len(lines))
        stack = stack[::-1] if ax.yaxis_inverted() else stack
        bases = isotonic_regression(heights - stack, increasing=not ax.yaxis_inverted()).x
        heights = bases.clip(ax.bbox.y0, ax.bbox.y1 - stack.max()) + stack
    return Affine2D().translate(x, heights[k])


def _end(ax: Axes, line: Line2D) -> Floats:
    x, y = ax.transData.transform(line.get_xydata())[:: -1 if ax.xaxis_inverted() else 1].T
    last = min(x[-1], ax.bbox.x1)
    return np.array([last, np.interp(last, x, y)])
