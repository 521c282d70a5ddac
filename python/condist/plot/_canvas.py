"""What the plots share: colours, axes, and the data as points."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._base.checks import Floats
from ._sweep import Sweep

BLUE, DARK, ORANGE = "#2a6fb0", "#0b2545", "#e08a2e"


def axes_or_new(ax: Axes | None, *, polar: bool = False) -> Axes:
    if ax is None:
        ax = plt.figure(layout="constrained").add_subplot(polar=polar)
        if not polar:
            ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def label_axes(ax: Axes, path: Sweep, response: str) -> None:
    ax.set(xlabel=path.name, ylabel=response)
    if path.levels:
        ax.set_xticks(path.positions, path.levels)


def draw_points(ax: Axes, path: Sweep, values: Floats, colour: str, curves: Floats | None) -> None:
    """The rows' responses. Those far beyond `curves` become arrowheads at the chart's edge."""
    rows, values = path.rows, values[path.present]
    if path.levels:
        rows = rows + (np.arange(len(rows)) * 0.618034 % 1 - 0.5) / 2
    low, high = (-np.inf, np.inf) if curves is None else _reach(values, curves)
    shown = (low <= values) & (values <= high)
    alpha = float(np.clip(12 / np.sqrt(len(rows)), 0.05, 0.6))
    ax.scatter(rows[shown], values[shown], 5, colour, alpha=alpha, lw=0, zorder=2)
    # Heights are shares of the axes, so these do not stretch its limits.
    style: dict[str, Any] = {"color": colour, "ms": 4, "mew": 0, "alpha": 0.7, "zorder": 2}
    style["transform"] = ax.get_xaxis_transform()
    for off, height, marker, side in [
        (values > high, 0.988, "^", "above"),
        (values < low, 0.012, "v", "below"),
    ]:
        if count := int(off.sum()):
            label = f"{count} {side} the chart"
            ax.plot(rows[off], np.full(count, height), marker, label=label, **style)


def _reach(values: Floats, curves: Floats) -> tuple[float, float]:
    """Limits that leave at least half the height to the curves and the bulk of the values."""
    # Other columns are held still for the curves, so the values may well spread wider.
    low = min(curves.min(), np.quantile(values, 0.05, method="higher"))
    high = max(curves.max(), np.quantile(values, 0.95, method="lower"))
    others = np.abs(values[values != low] - low)
    margin = (high - low) / 2 or (4 * np.median(others) if others.size else 0.0)
    return float(low - margin), float(high + margin)
