"""The heat map of a law, with its point masses apart."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.special import expit

from .._base.checks import Floats
from .._distribution import Distribution
from ._canvas import DARK, ORANGE, axes_or_new, label_axes
from ._response import coordinate_law
from ._sweep import Sweep, sweep

_ATOM_COLOURS = (ORANGE, DARK, "#3f9b6d", "#b0413e")
# A point mass outweighs every ordinary value by this factor.
_STANDS_OUT = 10
_STRIP_HEIGHT = 0.22


class _Atoms(NamedTuple):
    """Point masses in rising order, and each one's probability at each query."""

    values: Floats
    chances: Floats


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

    Colour is probability per unit of the response, cell by cell, so discrete laws show too. A point
    mass, such as a loss of zero, is a line instead, and a strip above the map gives its
    probability. An angle is drawn on polar axes, clockwise from the top, with the column running
    outwards; pass ordinary axes to unroll it.
    """
    path = sweep(model, X, along, at)
    law, _, name = coordinate_law(model, path.queries, response)
    atoms = _find_atoms(law)
    edges = _cell_edges(law, atoms)
    heights = _cell_masses(law, atoms, edges) / np.diff(edges)[:, None]
    # A narrow peak must not take the whole colour scale.
    top = np.quantile(heights[heights > 1e-9 * heights.max()], 0.99)
    style: dict[str, Any] = {"cmap": "Blues", "norm": PowerNorm(0.7, 0, top), "rasterized": True}
    centres = path.positions
    if path.levels:
        sides = np.arange(len(centres) + 1) - 0.5
    else:
        sides = np.concatenate([centres[:1], centres[:-1] + np.diff(centres) / 2, centres[-1:]])

    period, span = law.period, edges[-1] - edges[0]
    ax = axes_or_new(ax, polar=bool(period))
    if period and ax.name == "polar":
        mesh = ax.pcolormesh(2 * np.pi / period * edges, sides, heights.T, **style)
        for value, colour in zip(atoms.values, _ATOM_COLOURS, strict=False):
            ax.plot([2 * np.pi / period * value] * 2, sides[[0, -1]], color=colour, lw=2.5)
        _dress_polar(ax, path, sides, heights, period)
        ax.set_xlabel(f"{name}, with {path.name} running outwards")
    else:
        mesh = ax.pcolormesh(sides, edges, heights, **style)
        for value, colour in zip(atoms.values, _ATOM_COLOURS, strict=False):
            # A far one, such as a code for "missing", would squash the map.
            if edges[0] - span <= value <= edges[-1] + span:
                ax.plot(sides[[0, -1]], [value] * 2, color=colour, lw=2.5, solid_capstyle="butt")
                ax.use_sticky_edges = False
                ax.margins(0, 0.02)
        label_axes(ax, path, name)
    ax.figure.colorbar(mesh, ax=ax, label="probability per unit", extend="max", shrink=0.8)
    if atoms.values.size:
        _draw_chances(ax, path, atoms)
    return ax


def _find_atoms(law: Distribution) -> _Atoms:
    """The few values that stand out from the rest of the law, if it has a rest."""
    found = law.quantiles(expit(np.linspace(-9, 9, 37))).T
    has_mass = law.pmf(found) > 0
    values, hits = np.unique(found[has_mass], return_counts=True)
    values = values[np.argsort(-hits, kind="stable")[: 4 * len(_ATOM_COLOURS)]]
    chances = law.pmf(values[:, None])
    order = np.argsort(-chances.mean(axis=1), kind="stable")
    shares = np.append(chances.mean(axis=1)[order], 0)[: len(_ATOM_COLOURS) + 1]
    # A discrete law's last few values stand out from nothing, so they are not point masses.
    ordinary = np.where(has_mass.all() & (shares[1:] == 0), 1, shares[1:])
    drops = np.flatnonzero((shares[:-1] > _STANDS_OUT * ordinary) & (shares[:-1] > 0.005))
    chosen = order[: drops[-1] + 1 if drops.size else 0]
    chosen = chosen[np.argsort(values[chosen])]
    return _Atoms(values[chosen], chances[chosen])


def _bulk(law: Distribution, atoms: _Atoms) -> tuple[Floats, bool]:
    """Quantiles that span the law without its atoms, and whether that rest is discrete."""
    rest = 1 - atoms.chances.sum(axis=0)
    tail = min(0.005, 0.05 * rest.max())
    kept = rest > 2 * tail
    law, levels = law[kept], np.linspace(tail, rest[kept] - tail, 9)
    for value, chance in zip(atoms.values, atoms.chances[:, kept], strict=True):
        levels += chance * (levels > law.cdf(value) - chance)
    found = law.icdf(levels.clip(0, 1))
    return found, bool((law.pmf(found) > 0).all())


def _cell_edges(law: Distribution, atoms: _Atoms) -> Floats:
    found, discrete = _bulk(law, atoms)
    # A discrete law has few values in each cell, so its cells are coarser.
    cells = 36 if discrete else 180
    if law.period:
        return np.linspace(0, law.period, cells + 1)
    values, inner = np.unique(found), found[1:-1]
    # A heavy tail must not squash the rest.
    reach = 1.5 * np.ptp(inner) or np.inf
    low, high = max(values[0], inner.min() - reach), min(values[-1], inner.max() + reach)
    # On a grid, every cell must hold equally many of its values.
    for unit in (1.0, np.diff(values).min(initial=np.inf)):
        steps = (values - values[0]) / unit
        if low == high or (discrete and np.allclose(steps, steps.round(), 0, 1e-6)):
            start = values[0] + unit * ((low - values[0]) // unit - 0.5)
            width = unit * max(1.0, np.ceil((high - low) / unit / 60))
            return start + width * np.arange((high - start) // width + 2)
    return np.linspace(low, high, cells + 1)


def _cell_masses(law: Distribution, atoms: _Atoms, edges: Floats) -> Floats:
    through = law.cdf(edges[:, None])
    through[0] -= law.pmf(edges[0])
    passed = atoms.values <= edges[:, None]
    passed[0] = atoms.values < edges[0]
    return np.maximum(np.diff(through - passed @ atoms.chances, axis=0), 0)


def _dress_polar(ax: Any, path: Sweep, sides: NDArray[Any], heights: Floats, period: float) -> None:
    ax.set(theta_zero_location="N", theta_direction=-1)
    inner, outer = ax.convert_yunits(sides[[0, -1]])
    ax.set_rlim(inner, outer)
    ax.set_rorigin(inner - (outer - inner) / 3)
    ax.set_xticks(np.arange(8) * np.pi / 4, [f"{k * period / 8:.4g}" for k in range(8)])
    if path.levels:
        ax.set_yticks(path.positions, path.levels)
    elif path.positions.dtype != object:
        ticks = np.asarray(MaxNLocator(4).tick_values(inner, outer))
        ax.set_yticks(ticks[(ticks >= inner) & (ticks <= outer)])
    # The radial labels go on the emptiest spoke that has no angle's label.
    emptiest = np.argmin([part.max() for part in np.array_split(heights, 8)])
    ax.set_rlabel_position(45 * (emptiest + 0.5))
    ax.grid(alpha=0.3)


def _draw_chances(ax: Axes, path: Sweep, atoms: _Atoms) -> None:
    """A strip above the map, with each atom's probability along the column."""
    polar = ax.name == "polar"
    gap = 0.25 if polar else 0.05
    if ax.figure.get_layout_engine() is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom, width, height / (1 + gap + _STRIP_HEIGHT)))
    strip = ax.inset_axes((0, 1 + gap, 1, _STRIP_HEIGHT), sharex=None if polar else ax)
    for value, chance, colour in zip(atoms.values, atoms.chances, _ATOM_COLOURS, strict=False):
        style: dict[str, Any] = {"color": colour, "label": f"{value:g}", "clip_on": False}
        strip.plot(path.positions, 100 * chance, "o" if path.levels else "-", scalex=polar, **style)
    if polar:
        label_axes(strip, path, "")
    strip.set(ylabel=f"chance\nof {atoms.values[0]:g}", ylim=np.clip(strip.get_ylim(), 0, 100))
    strip.yaxis.set_major_formatter("{x:g}%")
    strip.tick_params(labelbottom=polar)
    strip.spines[["top", "right"]].set_visible(False)
    if len(atoms.values) > 1:
        strip.set_ylabel("chance")
        strip.legend(fontsize="small", ncols=len(atoms.values))
