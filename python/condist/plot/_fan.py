"""The fan chart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from numpy.typing import ArrayLike

from .._base import checks as check
from .._base.checks import Floats
from .._distribution.circle import value_at
from .._estimator.wrappers import predict_law
from .._input.response import wrap
from ._canvas import BLUE, DARK, ORANGE, axes_or_new, draw_points, label_axes
from ._response import coordinate_law, coordinate_values
from ._sweep import Sweep, sweep

_CENTRES: dict[str, dict[str, Any]] = {
    "median": {"color": DARK, "lw": 1.6},
    "mean": {"color": ORANGE, "lw": 1.8, "linestyle": "--"},
}


def fan(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    along: int | str = 0,
    at: Mapping[Any, Any] | None = None,
    levels: ArrayLike = (0.5, 0.8, 0.95),
    mean: bool = False,
    response: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """The median and central intervals as one column varies.

    Args:
        model: The fitted model.
        X: Rows that give the column's range, and the other columns' typical values.
        y: Their responses, to draw as points. Any far beyond the bands are marked at the edge.
        along: The column to vary, by name or index.
        at: Values for other columns. The rest stay at their median or commonest category.
        levels: The probability of each interval.
        mean: Whether to draw the mean too, which under skew lies far from the median.
        response: The coordinate of a vector response, by name or index.
        ax: Where to draw.
    """
    shares = np.sort(check.flat(check.probabilities(levels, "levels"), "levels"))[::-1]
    mean = check.flag(mean, "mean")
    path = sweep(model, X, along, at)
    law, j, name = coordinate_law(model, path.queries, response)
    points = None if y is None else coordinate_values(predict_law(model, X), y, j)
    ends = value_at(law, np.concatenate([[0.5], (1 - shares) / 2, (1 + shares) / 2])[:, None])
    centres = {"median": ends[0]} | ({"mean": law.mean()} if mean else {})
    lows, highs = np.split(ends[1:], 2)
    shifts = np.zeros(1)
    if period := law.period:
        # Follow the median round the circle, and draw each lap that shows.
        median = np.unwrap(ends[0], period=period)
        lows, highs = median - wrap(ends[0] - lows, period), median + wrap(highs - ends[0], period)
        for title, centre in centres.items():
            centres[title] = median + wrap(centre - ends[0] + period / 2, period) - period / 2
        shifts = -period * np.arange(median.min() // period - 1, median.max() // period + 2)

    ax = axes_or_new(ax)
    for lap, shift in enumerate(shifts):
        for k, share in enumerate(shares):
            label, depth = None if lap else f"{100 * share:g}%", (k + 0.8) / len(shares)
            _band(ax, path, lows[k] + shift, highs[k] + shift, depth, label)
        for title, centre in centres.items():
            _centre(ax, path, centre + shift, label=None if lap else title, **_CENTRES[title])
    if points is not None:
        curves = np.vstack([lows, highs, *centres.values()])
        finite = None if period else curves[np.isfinite(curves)]
        draw_points(ax, path, wrap(points, period or 0.0), DARK, finite)
    ax.use_sticky_edges = False
    ax.margins(x=0.04 if path.levels else 0 if y is None else 0.01)
    if period:
        ax.set(ylim=(0, period), yticks=np.linspace(0, period, 5))
    label_axes(ax, path, name)
    ax.legend(edgecolor="none", reverse=True)
    return ax


def _band(
    ax: Axes, path: Sweep, low: Floats, high: Floats, depth: float, label: str | None
) -> None:
    colour = 1 - (1 - np.array(to_rgb(BLUE))) * 0.7 * depth
    style: dict[str, Any] = {"color": colour, "lw": 0, "zorder": 1 + depth / 2, "label": label}
    if path.levels:
        ax.bar(path.positions, high - low, 0.7, bottom=low, **style)
    else:
        ax.fill_between(path.positions, low, high, **style)


def _centre(ax: Axes, path: Sweep, values: Floats, **style: Any) -> None:
    if path.levels:
        ax.hlines(values, path.positions - 0.35, path.positions + 0.35, zorder=3, **style)
    else:
        ax.plot(path.positions, values, zorder=3, **style)
