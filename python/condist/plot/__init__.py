"""Pictures of a fitted model. They need matplotlib, which the `plot` extra installs.

Each takes an estimator, a Pipeline that ends in one or a fitted search, draws on `ax` or on a new
figure, and returns the axes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

from .._base import checks as check
from .._base.checks import Floats, Seed
from .._distribution import Distribution, marginals
from .._distribution.circle import level_of, value_at
from .._estimator.wrappers import observed, predict_law, unwrap
from .._input.response import wrap
from ._sweep import Sweep, position, sweep

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.colors import PowerNorm, to_rgb
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError(
        "condist.plot needs matplotlib: run `pip install matplotlib`, or install condist's "
        "`plot` extra"
    ) from error

__all__ = ["calibration", "density", "fan", "relevance"]

_BLUE, _DARK, _ORANGE = "#2a6fb0", "#0b2545", "#e08a2e"


def fan(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    along: int | str = 0,
    at: Mapping[Any, Any] | None = None,
    levels: ArrayLike = (0.5, 0.8, 0.95),
    response: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """The median and central intervals as one column varies.

    Args:
        model: The fitted model.
        X: Rows that give the column's range, and the other columns' typical values.
        y: Their responses, to draw as points.
        along: The column to vary, by name or index.
        at: Values for other columns. The rest stay at their median or commonest category.
        levels: The probability of each interval.
        response: The coordinate of a vector response, by name or index.
        ax: Where to draw.
    """
    shares = np.sort(check.flat(check.probabilities(levels, "levels"), "levels"))[::-1]
    path = sweep(model, X, along, at)
    law, j, name = _coordinate(model, path.queries, response)
    points = None if y is None else _responses(predict_law(model, X), y, j)
    ends = value_at(law, np.concatenate([[0.5], (1 - shares) / 2, (1 + shares) / 2])[:, None])
    median, (lows, highs) = ends[0], np.split(ends[1:], 2)
    shifts = np.zeros(1)
    if period := law.period:
        # Follow the median round the circle, and draw each lap that shows.
        below, above = wrap(median - lows, period), wrap(highs - median, period)
        median = np.unwrap(median, period=period)
        lows, highs = median - below, median + above
        shifts = -period * np.arange(median.min() // period - 1, median.max() // period + 2)

    ax = _axes(ax)
    for lap, shift in enumerate(shifts):
        for k, (share, low, high) in enumerate(
            zip(shares, lows + shift, highs + shift, strict=True)
        ):
            colour = 1 - (1 - np.array(to_rgb(_BLUE))) * 0.7 * (k + 0.8) / len(shares)
            style: dict[str, Any] = {"color": colour, "lw": 0, "zorder": 1 + k / len(shares) / 2}
            style["label"] = None if lap else f"{100 * share:g}%"
            if path.levels:
                ax.bar(path.positions, high - low, 0.7, bottom=low, **style)
            else:
                ax.fill_between(path.positions, low, high, **style)
        style = {"color": _DARK, "lw": 1.6, "zorder": 3, "label": None if lap else "median"}
        if path.levels:
            ax.hlines(median + shift, path.positions - 0.35, path.positions + 0.35, **style)
        else:
            ax.plot(path.positions, median + shift, **style)
    if points is not None:
        rows = path.rows
        if path.levels:
            rows = rows + (np.arange(len(rows)) * 0.618034 % 1 - 0.5) / 2
        alpha = float(np.clip(12 / np.sqrt(len(rows)), 0.05, 0.6))
        points = wrap(points, period or 0.0)
        ax.scatter(rows, points, 5, _DARK, alpha=alpha, lw=0, zorder=2)
    ax.use_sticky_edges = False
    ax.margins(x=0.04 if path.levels else 0 if y is None else 0.01)
    if period:
        ax.set(ylim=(0, period), yticks=np.linspace(0, period, 5))
    _label(ax, path, name)
    ax.legend(edgecolor="none", reverse=True)
    return ax


def density(
    model: Any,
    X: Any,
    *,
    along: int | str = 0,
    at: Mapping[Any, Any] | None = None,
    response: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """A heat map of the law as one column varies. The arguments are those of `fan`.

    Colour is probability per unit of the response, cell by cell, so atoms and discrete laws show
    too. An angle is drawn on polar axes, clockwise from the top, with the column running outwards;
    pass ordinary axes to unroll it.
    """
    path = sweep(model, X, along, at)
    law, _, name = _coordinate(model, path.queries, response)
    edges = _cell_edges(law)
    through = law.cdf(edges[:, None])
    through[0] -= law.pmf(edges[0])
    heights = np.maximum(np.diff(through, axis=0), 0) / np.diff(edges)[:, None]
    # An atom must not take the whole colour scale.
    top = np.quantile(heights[heights > 0], 0.99)
    style: dict[str, Any] = {"cmap": "Blues", "norm": PowerNorm(0.7, 0, top), "rasterized": True}
    centres = path.positions
    if path.levels:
        sides = np.arange(len(centres) + 1) - 0.5
    else:
        sides = np.concatenate([centres[:1], centres[:-1] + np.diff(centres) / 2, centres[-1:]])

    period = law.period
    polar: Any = _axes(ax, polar=bool(period))
    ax = polar
    if period and ax.name == "polar":
        mesh = ax.pcolormesh(2 * np.pi / period * edges, sides, heights.T, **style)
        polar.set(theta_zero_location="N", theta_direction=-1)
        inner, outer = ax.convert_yunits(sides[[0, -1]])
        polar.set_rlim(inner, outer)
        polar.set_rorigin(inner - (outer - inner) / 3)
        ax.set_xticks(np.arange(8) * np.pi / 4, [f"{k * period / 8:.4g}" for k in range(8)])
        if path.levels:
            ax.set_yticks(centres, path.levels)
        elif centres.dtype != object:
            ticks = np.asarray(MaxNLocator(4).tick_values(inner, outer))
            ax.set_yticks(ticks[(ticks >= inner) & (ticks <= outer)])
        # The radial labels go on the emptiest spoke that has no angle's label.
        emptiest = np.argmin([part.max() for part in np.array_split(heights, 8)])
        polar.set_rlabel_position(45 * (emptiest + 0.5))
        ax.grid(alpha=0.3)
        ax.set_xlabel(f"{name}, with {path.name} running outwards")
    else:
        mesh = ax.pcolormesh(sides, edges, heights, **style)
        _label(ax, path, name)
    ax.figure.colorbar(mesh, ax=ax, label="probability per unit", extend="max", shrink=0.8)
    return ax


def calibration(
    model: Any,
    X: Any,
    y: Any,
    *,
    bins: int = 10,
    response: int | str = 0,
    rng: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of each held-out response's level in its own law (the PIT).

    It is flat for a calibrated model, U-shaped if the laws are too narrow, and humped if they are
    too wide. At an atom the level is drawn uniformly across the jump, using `rng`. An angle's
    level counts from opposite its mean. The grey band holds 95% of a calibrated model's bars.
    """
    bins, generator = check.whole(bins, "bins", 1), check.generator(rng)
    joint = predict_law(model, X)
    j, name = _response(model, response)
    law, values = marginals(joint)[j], _responses(joint, y, j)
    rows = len(values)
    levels = level_of(law, values) - generator.random(rows) * law.pmf(values)
    counts, edges = np.histogram(levels.clip(0, 1), bins, (0, 1))
    low, high = np.searchsorted(bdtr(np.arange(rows + 1), rows, 1 / bins), [0.025, 0.975])

    ax, unit = _axes(ax), bins / rows
    ax.bar(edges[:-1], counts * unit, 1 / bins, align="edge", color=_BLUE, edgecolor="white")
    ax.axhspan(low * unit, high * unit, color="0.6", alpha=0.35, lw=0, label="95% if calibrated")
    ax.axhline(1, color=_DARK, lw=1)
    ax.set(xlim=(0, 1), ylim=(0, 1.2 * unit * max(counts.max(), high)))
    ax.set(xlabel=f"predicted level of the observed {name}", ylabel="relative frequency")
    ax.legend(frameon=False, loc="upper center")
    return ax


def relevance(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Bars for the `top` columns that matter most.

    `DistributionRegressor` shows each column's share of location and of shape. A window estimator
    shows how narrow each window is: 1 minus the bandwidth over the column's range, or for a
    category, 1 minus the weight of other levels.
    """
    top, estimator = check.whole(top, "top", 1), unwrap(model)[1]
    layout = estimator._fitted().layout
    if hasattr(estimator, "location_importances_"):
        bars = {"location": estimator.location_importances_, "shape": estimator.shape_importances_}
        overall, label = estimator.feature_importances_, "share of importance"
    else:
        extent = np.where(layout.periods > 0, layout.periods, np.ptp(estimator._fitted().x, axis=0))
        extent = np.where(layout.is_category | (extent == 0), 1.0, extent)
        overall, label = (
            1 - np.minimum(estimator.bandwidth_ / extent, 1),
            "narrowness of the window",
        )
        bars = {label: overall}
    order = np.argsort(-overall, kind="stable")[:top]

    ax, places, height = _axes(ax), np.arange(len(order)), 0.76 / len(bars)
    for k, (name, values) in enumerate(bars.items()):
        shift = (k - (len(bars) - 1) / 2) * height
        ax.barh(places + shift, values[order], height, color=(_BLUE, _ORANGE)[k], label=name)
    ax.set_yticks(places, [layout.schema.label(j) for j in order])
    ax.set(xlabel=label, xlim=(0, None), ylim=(len(order) - 0.4, -0.6))
    if len(bars) > 1:
        ax.legend(frameon=False, loc="lower right")
    return ax


def _axes(ax: Axes | None, *, polar: bool = False) -> Axes:
    if ax is None:
        ax = plt.figure(layout="constrained").add_subplot(polar=polar)
        if not polar:
            ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def _label(ax: Axes, path: Sweep, response: str) -> None:
    ax.set(xlabel=path.name, ylabel=response)
    if path.levels:
        ax.set_xticks(path.positions, path.levels)


def _response(model: Any, response: int | str) -> tuple[int, str]:
    estimator = unwrap(model)[1]
    count = len(estimator._fitted().axes)
    names = estimator.response_names_ or (["y"] if count == 1 else [f"y{j}" for j in range(count)])
    j = position(response, list(names), "response")
    return j, names[j]


def _coordinate(model: Any, X: Any, response: int | str) -> tuple[Distribution, int, str]:
    j, name = _response(model, response)
    return marginals(predict_law(model, X))[j], j, name


def _responses(law: Distribution, y: Any, j: int) -> Floats:
    return observed(law, y).reshape(len(law), -1)[:, j]


def _cell_edges(law: Distribution) -> Floats:
    found = law.quantiles(np.linspace(0.005, 0.995, 9))
    # A discrete law has few values in each cell, so its cells are coarser.
    cells = 36 if (law.pmf(found.T) > 0).all() else 180
    if law.period:
        return np.linspace(0, law.period, cells + 1)
    low, high = found.min(), found.max()
    if low == high or (found == np.round(found)).all():
        step = max(1.0, np.ceil((high - low) / 60))
        return low - 0.5 + step * np.arange((high - low) // step + 2)
    return np.linspace(low, high, cells + 1)
