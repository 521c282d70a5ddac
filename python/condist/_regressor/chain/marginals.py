"""A later coordinate's marginal: its link, mixed over fixed paths through the earlier links."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._distribution.cubature import Rule, line_rule, scattered_rule
from ..._distribution.laws import Laws
from .link import LinkInUse

Quantity = core.Quantity

# Over one coordinate, nodes are doubled until the log density moves by less than the tolerance.
_NODES = (25, 49, 97, 193, 385)
_TOLERANCE, _PILOT_ROWS = 0.02, 32


class Paths(NamedTuple):
    """Per query and path, the values of some coordinates, and the path's weight."""

    values: tuple[Floats, ...]
    weights: Floats


class Ends(NamedTuple):
    """The next link's law at the end of each path."""

    paths: Paths
    link: LinkInUse
    source: core.LawSource

    def _read(self, quantity: core.Quantity, arguments: Floats, threads: int) -> Floats:
        laws, weights = self.link.laws(self.source, 0, threads), self.paths.weights
        return laws.read(np.arange(weights.size), 0, quantity, arguments, threads).reshape(
            weights.shape
        )

    def extended(self, rule: Rule, threads: int) -> Paths:
        """The paths, through this link too."""
        values, weights = self.paths
        levels = np.tile(rule.levels[:, len(values)], len(weights))[:, None]
        return Paths((*values, self._read(Quantity.icdf, levels, threads)), weights)

    def moment(self, quantity: core.Quantity, threads: int) -> Floats:
        """The mean or variance of `mixed` on the line, without sorting all its kernels."""
        weights, nothing = self.paths.weights, np.zeros((1, 1))
        means = self._read(Quantity.mean, nothing, threads)
        # From the first path's, so that a constant stays exact.
        mean = means[:, :1] + (weights * (means - means[:, :1])).sum(axis=1, keepdims=True)
        if quantity == Quantity.mean:
            return mean
        squares = self._read(Quantity.variance, nothing, threads) + (means - mean) ** 2
        return (weights * squares).sum(axis=1, keepdims=True)

    def mixed(self, keep: int, threads: int) -> Laws:
        """Each query's marginal, of which `keep` bytes are kept."""
        weights = self.paths.weights
        terms = np.flatnonzero(weights)
        starts = np.searchsorted(terms, weights.shape[1] * np.arange(len(weights) + 1))
        mixture = core.mixed_laws([self.source], starts, terms, weights.ravel()[terms])
        return self.link.laws(mixture, keep, threads)


def along(known: Floats, values: Sequence[Floats]) -> Floats:
    """A row per query and path: the query's known columns, then the path's values."""
    rows = np.empty((*values[0].shape, known.shape[1] + len(values)))
    rows[..., : known.shape[1]] = known[:, None]
    for j, column in enumerate(values, known.shape[1]):
        rows[..., j] = column
    return rows.reshape(-1, rows.shape[-1])


class Integrator:
    """`columns` has the training rows. In each method, `known` holds all before link `first`."""

    def __init__(self, links: Sequence[LinkInUse], columns: Floats) -> None:
        self.links, self._columns = links, columns
        self._nodes: dict[int, int] = {}

    def rule(self, first: int, link: int, threads: int) -> Rule:
        """For the marginal of `link`. All beyond the second share theirs, and so their paths."""
        if link == first + 1:
            if link not in self._nodes:
                self._nodes[link] = self._nodes_needed(first, threads)
            return line_rule(self._nodes[link])
        dimensions = len(self.links) - first - 1
        # Every path visits every link, so a long chain affords fewer.
        return scattered_rule(dimensions, max(256 if dimensions < 8 else 128, 3 * dimensions))

    def _nodes_needed(self, first: int, threads: int) -> int:
        """A link that is narrow beside its marginal needs close nodes, or the mixture is bumpy."""
        rows = np.linspace(0, len(self._columns) - 1, _PILOT_ROWS).astype(np.intp)
        known, each = self._columns[rows, : first - len(self.links)], np.arange(_PILOT_ROWS)
        levels = np.tile([0.03, 0.2, 0.4, 0.6, 0.8, 0.97], (_PILOT_ROWS, 1))

        def marginal(nodes: int) -> Laws:
            paths = self.start(first, known, None, line_rule(nodes), threads)
            return self.after(first, known, None, paths, threads).mixed(0, threads)

        coarse = marginal(_NODES[0])
        for nodes, more in pairwise(_NODES):
            fine = marginal(more)
            y = fine.read(each, 0, Quantity.icdf, levels, threads)
            before, after = (
                laws.read(each, 0, Quantity.log_likelihood, y, threads).clip(-1e3, 1e3)
                for laws in (coarse, fine)
            )
            if np.abs(before - after).mean() < _TOLERANCE:
                return nodes
            coarse = fine
        return _NODES[-1]

    def at(
        self, link: int, known: Floats, own: Indices | None, threads: int, keep: int = 0
    ) -> Laws:
        """A link's law at each row, of which `keep` bytes are kept."""
        return self.links[link].laws(self.links[link].source(known, own, threads), keep, threads)

    def start(
        self, first: int, known: Floats, own: Indices | None, rule: Rule, threads: int
    ) -> Paths:
        """Paths through link `first`, weighted so that its atoms get exactly their mass."""
        laws, each = self.at(first, known, own, threads, 2**26), np.arange(len(known))
        order = np.argsort(rule.levels[:, 0], kind="stable")
        y = laws.read(each, 0, Quantity.icdf, rule.levels[order, :1].T.copy(), threads)
        mass = laws.read(each, 0, Quantity.pmf, y, threads)
        weights = np.tile(rule.weights[order], (len(y), 1))
        if mass.any():
            through = laws.read(each, 0, Quantity.cdf, y, threads)
            weights = _fitted_to_atoms(y, weights, mass, through)
        back = np.argsort(order)
        return Paths((y[:, back],), weights[:, back])

    def after(
        self, first: int, known: Floats, own: Indices | None, paths: Paths, threads: int
    ) -> Ends:
        link, each = self.links[first + len(paths.values)], paths.weights.shape[1]
        source = link.source(along(known, paths.values), repeated(own, each), threads)
        return Ends(paths, link, source)


def repeated(own: Indices | None, times: int) -> Indices | None:
    return None if own is None else np.repeat(own, times)


def _fitted_to_atoms(y: Floats, weights: Floats, mass: Floats, through: Floats) -> Floats:
    """Each row of `y` ascends. A run of equal nodes is scaled to cover its atom's levels."""
    edges = np.cumsum(weights, axis=1)
    is_last = np.column_stack([y[:, 1:] != y[:, :-1], np.ones(len(y), bool)])
    least = np.where(mass > 0, through, 0.0)[:, :-1]
    most = np.where(mass > 0, through - mass, 1.0)[:, 1:]
    edges[:, :-1] = np.minimum(np.maximum(edges[:, :-1], least), most)
    # Edges only rise, and the last is 1.
    edges = np.maximum.accumulate(np.where(is_last, edges, 0.0), axis=1).clip(0, 1)
    edges[:, -1] = 1
    wanted = np.diff(edges, axis=1, prepend=0.0)[is_last]
    run = np.cumsum(is_last) - is_last.ravel()
    return weights * (wanted / np.bincount(run, weights.ravel()))[run].reshape(y.shape)
