"""Pictures that judge a fit: its calibration, and the columns it uses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import bdtr

from .._base import checks as check
from .._base.checks import Seed
from .._distribution import marginals
from .._distribution.circle import level_of
from .._estimator.wrappers import predict_law, unwrap
from ._canvas import BLUE, DARK, ORANGE, axes_or_new
from ._response import coordinate_values, response_named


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
    j, name = response_named(model, response)
    law, values = marginals(joint)[j], coordinate_values(joint, y, j)
    rows = len(values)
    levels = level_of(law, values) - generator.random(rows) * law.pmf(values)
    counts, edges = np.histogram(levels.clip(0, 1), bins, (0, 1))
    low, high = np.searchsorted(bdtr(np.arange(rows + 1), rows, 1 / bins), [0.025, 0.975])

    ax, unit = axes_or_new(ax), bins / rows
    ax.bar(edges[:-1], counts * unit, 1 / bins, align="edge", color=BLUE, edgecolor="white")
    ax.axhspan(low * unit, high * unit, color="0.6", alpha=0.35, lw=0, label="95% if calibrated")
    ax.axhline(1, color=DARK, lw=1)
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

    ax, places, height = axes_or_new(ax), np.arange(len(order)), 0.76 / len(bars)
    for k, (name, values) in enumerate(bars.items()):
        shift = (k - (len(bars) - 1) / 2) * height
        ax.barh(places + shift, values[order], height, color=(BLUE, ORANGE)[k], label=name)
    ax.set_yticks(places, [layout.schema.label(j) for j in order])
    ax.set(xlabel=label, xlim=(0, None), ylim=(len(order) - 0.4, -0.6))
    if len(bars) > 1:
        ax.legend(frameon=False, loc="lower right")
    return ax
