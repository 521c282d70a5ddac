"""A chain's laws at some queries, read a coordinate at a time in bounded blocks."""

from collections.abc import Iterator
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from ..._base.checks import Floats, Indices
from ..._base.native import core
from ..._distribution.laws import Laws
from ..._distribution.walk import read_by_walking
from .marginals import Ends, Integrator, Paths, along, repeated

Quantity = core.Quantity

# A link is asked for laws at no more rows or cells than these at once.
_BLOCK_ROWS, _BLOCK_CELLS = 2**15, 2**21
# What is set aside for the kernels of each path's law.
_KERNEL_BYTES = 1024


class ChainLaws:
    """The laws of the links from `first` on. `known` has X and the coordinates before them."""

    def __init__(
        self, chain: Integrator, first: int, known: Floats, own: Indices | None, cache_bytes: int
    ) -> None:
        self._chain, self._first, self._known, self._own = chain, first, known, own
        self._count = len(chain.links) - first
        self._rows = max(min(_BLOCK_ROWS, _BLOCK_CELLS // (known.shape[1] + self._count)), 1)
        self._cache_bytes = cache_bytes // 4
        self._leading: Laws | None = None
        self._paths, self._marginals = _Kept(cache_bytes // 4), _Kept(cache_bytes // 2)

    def given(self, leading: Floats, cache_bytes: int, /) -> "ChainLaws":
        known = np.column_stack([self._known, leading])
        return ChainLaws(self._chain, self._first + leading.shape[1], known, self._own, cache_bytes)

    def read(
        self,
        chosen: Indices,
        coordinate: int,
        quantity: core.Quantity,
        arguments: Floats,
        threads: int,
        /,
    ) -> Floats:
        if not coordinate:
            return self._first_laws(threads).read(chosen, 0, quantity, arguments, threads)
        found = np.empty((len(chosen), arguments.shape[1]))
        period = self._chain.links[self._first + coordinate].fit.axes[0].period
        for places, queries, which in self._blocks(chosen, coordinate, threads):
            if quantity in (Quantity.mean, Quantity.variance) and not period:
                found[places] = self._ends(queries, coordinate, threads).moment(quantity, threads)[
                    which
                ]
                continue
            laws = self._marginal(queries, coordinate, threads)
            asked = arguments[places] if len(arguments) > 1 else arguments.copy()
            found[places] = laws.read(which, 0, quantity, asked, threads)
        return found

    def regions(
        self, chosen: Indices, coordinate: int, level: float, threads: int, /
    ) -> list[Floats]:
        if not coordinate:
            return self._first_laws(threads).regions(chosen, 0, level, threads)
        found: dict[int, Floats] = {}
        for places, queries, which in self._blocks(chosen, coordinate, threads):
            laws = self._marginal(queries, coordinate, threads)
            found.update(zip(places.tolist(), laws.regions(which, 0, level, threads), strict=True))
        return [found[place] for place in range(len(chosen))]

    def read_joint(
        self, chosen: Indices, quantity: core.JointQuantity, points: Floats, threads: int, /
    ) -> Floats:
        walk = partial(self._walk, threads=threads)
        return read_by_walking(walk, chosen, quantity, points, self._count, self._rows)

    def _walk(
        self, queries: Indices, quantity: core.Quantity, points: Floats, threads: int
    ) -> Floats:
        """Each link's answer at its coordinate of the points, given the values before it."""
        found, (known, own) = np.empty(points.shape), self._select(queries)
        each, width = points.shape[1], known.shape[1]
        rows, own = along(known, list(np.moveaxis(points, -1, 0))), repeated(own, each)
        laws, chosen = self._first_laws(threads), queries
        for j in range(self._count):
            if j:
                laws = self._chain.at(self._first + j, rows[:, : width + j], own, threads)
                chosen = np.arange(len(rows))
            asked = np.ascontiguousarray(points[..., j]).reshape(len(chosen), -1)
            answers = laws.read(chosen, 0, quantity, asked, threads)
            found[..., j] = answers.reshape(-1, each)
            if quantity == Quantity.icdf:
                rows[:, width + j] = answers.ravel()
        return found

    def _select(self, queries: Indices) -> tuple[Floats, Indices | None]:
        return self._known[queries], None if self._own is None else self._own[queries]

    def _first_laws(self, threads: int) -> Laws:
        if self._leading is None:
            self._leading = self._chain.at(
                self._first, self._known, self._own, threads, self._cache_bytes
            )
        return self._leading

    def _blocks(
        self, chosen: Indices, coordinate: int, threads: int
    ) -> Iterator[tuple[Indices, Indices, Indices]]:
        """Places in `chosen`, some distinct queries, and which of those each place asks for."""
        rule = self._chain.rule(self._first, self._first + coordinate, threads)
        distinct, which = np.unique(chosen, return_inverse=True)
        order, step = np.argsort(which, kind="stable"), max(self._rows // len(rule.weights), 1)
        starts = np.arange(0, len(distinct), step)
        blocks = np.split(order, np.searchsorted(which[order], starts[1:]))
        for start, places in zip(starts, blocks, strict=False):
            yield places, distinct[start : start + step], which[places] - start

    def _marginal(self, queries: Indices, coordinate: int, threads: int) -> Laws:
        key = queries.tobytes(), coordinate
        if (laws := self._marginals.get(key)) is None:
            ends = self._ends(queries, coordinate, threads)
            kernels = _KERNEL_BYTES * ends.paths.weights.size
            laws = ends.mixed(kernels, threads)
            self._marginals.put(key, laws, kernels + self._bytes(ends))
        return laws

    def _ends(self, queries: Indices, coordinate: int, threads: int) -> Ends:
        """The farthest paths are kept, so that reading each coordinate in turn walks them once."""
        key, (known, own) = (queries.tobytes(), coordinate == 1), self._select(queries)
        rule = self._chain.rule(self._first, self._first + coordinate, threads)

        def after(paths: Paths) -> Ends:
            return self._chain.after(self._first, known, own, paths, threads)

        ends = self._paths.get(key) or after(
            self._chain.start(self._first, known, own, rule, threads)
        )
        while len(ends.paths.values) < coordinate:
            ends = after(ends.extended(rule, threads))
        self._paths.put(key, ends, self._bytes(ends))
        if len(ends.paths.values) == coordinate:
            return ends
        return after(Paths(ends.paths.values[:coordinate], ends.paths.weights))

    def _bytes(self, ends: Ends) -> int:
        """Roughly: the paths' values, and their places in the link's space."""
        numbers = len(ends.paths.values) + 2 * len(ends.link.link.inputs) + 16
        return numbers * ends.paths.weights.nbytes


class _Kept:
    """The latest values that fit in some bytes. Any number of threads may use it."""

    def __init__(self, room: int) -> None:
        self._room, self._used, self._lock = room, 0, Lock()
        self._entries: dict[object, tuple[Any, int]] = {}

    def get(self, key: object) -> Any:
        return self._entries.get(key, (None, 0))[0]

    def put(self, key: object, value: object, size: int) -> None:
        with self._lock:
            self._used += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while self._used > self._room:
                self._used -= self._entries.pop(next(iter(self._entries)))[1]
