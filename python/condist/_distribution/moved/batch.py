"""A batch of moved laws, which shares the work that is kept for the unmoved ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..._base.checks import Flags, Floats, Indices
from ..._base.native import core
from ..._input.response import Axis
from ..batch import Batch, Fit, Request
from ..given import given_batch
from ..walk import read_by_walking
from .moves import Moves
from .scalar import OnCircle, OnLine, point_at_zero

Quantity, JointQuantity = core.Quantity, core.JointQuantity

_NUMBERS_PER_BLOCK, _POINTS_PER_WALK = 2**20, 2**13


@dataclass(frozen=True)
class MovedRequest:
    """A `Request`, and the fields of its laws' `Moves`."""

    unmoved: Request
    operations: tuple[str, ...]
    operands: Floats


class MovedBatch:
    """Law i is that of query `sources[i]` of `unmoved`, moved by row i of `moves`."""

    def __init__(self, unmoved: Batch, sources: Indices, moves: Moves) -> None:
        self.unmoved, self.sources, self.moves = unmoved, sources, moves
        self.fit = unmoved.fit

    def request(self, queries: Indices, coordinate: int | None) -> MovedRequest:
        unmoved = self.unmoved.request(np.asarray(self.sources[queries]), coordinate)
        moves = self.moves.select(queries.reshape(-1))
        return MovedRequest(unmoved, moves.operations, moves.operands)

    @cached_property
    def reached(self) -> Flags:
        return self.unmoved.reached[self.sources]

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """Their bounds hold those of every law."""
        if not len(self.sources):
            return self.fit.axes
        axes = []
        for j, axis in enumerate(self.fit.axes):
            lows, highs = self.bounds(np.arange(len(self.sources)), j)
            low, high, size = float(lows.min()), float(highs.max()), abs(self.moves.scale[0, j])
            axes.append(Axis(axis.period * float(size), low, high, low, high))
        return tuple(axes)

    def bounds(self, queries: Indices, coordinate: int) -> tuple[Floats, Floats]:
        axis = self.fit.axes[coordinate]
        if axis.period:
            return self.unmoved.bounds(queries, coordinate)
        ends = np.array([[axis.low, axis.high]])
        low, high = np.sort(self._moved(queries.reshape(-1), coordinate, ends)).T
        return low.reshape(queries.shape), high.reshape(queries.shape)

    def read(
        self, queries: Indices, coordinate: int, quantity: core.Quantity, arguments: Floats
    ) -> Floats:
        if quantity in (Quantity.effective_size, Quantity.supported):
            return self.unmoved.read(self.sources[queries], coordinate, quantity, arguments)
        found = np.empty((len(queries), arguments.shape[1]))
        with np.errstate(all="ignore"):
            for places, laws in self._parts(queries, coordinate, arguments.shape[1]):
                found[places] = laws.read(quantity, _rows(arguments, places))
        return found

    def regions(self, queries: Indices, coordinate: int, level: float) -> list[Floats]:
        if not len(queries):
            return []
        regions = self.unmoved.regions(self.sources[queries], coordinate, level)
        ends, counts = np.concatenate(regions), np.fromiter(map(len, regions), np.intp)
        place = np.repeat(np.arange(len(queries)), counts)
        moved = self._moved(queries[place], coordinate, ends)
        scale = self.moves.scale[queries[place], coordinate]
        moved[scale < 0] = moved[scale < 0, ::-1]
        if period := self.fit.axes[coordinate].period:
            moved[ends[:, 1] - ends[:, 0] >= period] = 0, self.axes[coordinate].period
        order = np.lexsort((moved[:, 0], place))
        moved, is_first = moved[order], np.diff(place, prepend=-1) > 0
        # A scale of zero takes every row of a region to one point.
        kept = is_first | (scale != 0)
        return np.split(moved[kept], np.flatnonzero(is_first[kept])[1:])

    def draw_joint(self, queries: Indices, uniforms: Floats) -> Floats:
        points, q = self.unmoved.draw_joint(self.sources[queries], uniforms), len(self.fit.axes)
        for j in range(q):
            points[:, j::q] = self._moved(queries, j, points[:, j::q])
        return points

    def read_joint(self, queries: Indices, quantity: core.JointQuantity, points: Floats) -> Floats:
        scale, q = self.moves.scale[queries], len(self.fit.axes)
        if quantity == JointQuantity.logpdf:
            return self._joint_logpdf(queries, points)
        keeps_order = (scale > 0).all() and not any(axis.period for axis in self.axes)
        if quantity == JointQuantity.from_uniform and keeps_order:
            return self.draw_joint(queries, points)
        return read_by_walking(self._walk, queries, quantity, points, q, _POINTS_PER_WALK)

    def given(self, queries: Indices, leading: Floats) -> "MovedBatch":
        """The laws of the later coordinates. `leading` has a row per query."""
        laws, known = self, np.empty((len(queries), 0))
        for j in range(leading.shape[1]):
            chosen = np.arange(len(queries)) if j else queries
            known = np.column_stack([known, laws._undone_first(chosen, leading[:, [j]])])
            laws = self._given_unmoved(queries, known)
        return laws

    def with_fit(self, queries: Indices, fit: Fit) -> "MovedBatch":
        other = self.unmoved.with_fit(self.sources[queries], fit)
        return MovedBatch(other, np.arange(len(queries)), self.moves.select(queries))

    def _given_unmoved(self, queries: Indices, known: Floats) -> "MovedBatch":
        rest = given_batch(self.unmoved, self.sources[queries], known)
        moves = self.moves.select(queries, slice(known.shape[1], None))
        return MovedBatch(rest, np.arange(len(queries)), moves)

    def _walk(self, queries: Indices, quantity: core.Quantity, points: Floats) -> Floats:
        """Each coordinate's answer given those before it, which alone shows where its atoms are."""
        shape, queries = points.shape, np.repeat(queries, points.shape[1])
        points = points.reshape(len(queries), -1)
        laws, chosen, known = self, queries, points[:, :0]
        found = np.empty(points.shape)
        for j in range(points.shape[1]):
            found[:, [j]] = laws.read(chosen, 0, quantity, points[:, [j]])
            if j + 1 < points.shape[1]:
                y = (found if quantity == Quantity.icdf else points)[:, [j]]
                known = np.column_stack([known, laws._undone_first(chosen, y)])
                laws, chosen = self._given_unmoved(queries, known), np.arange(len(queries))
        return found.reshape(shape)

    def _joint_logpdf(self, queries: Indices, points: Floats) -> Floats:
        q, size = len(self.fit.axes), np.abs(self.moves.scale[queries])
        unmoved = np.empty((len(queries), points.shape[1]))
        with np.errstate(all="ignore"):
            for j in range(q):
                for places, laws in self._parts(queries, j, points.shape[1]):
                    unmoved[places, j::q] = laws.undone(_rows(points, places)[:, j::q])
            found = self.unmoved.read_joint(self.sources[queries], JointQuantity.logpdf, unmoved)
            return np.where(size[:, :1] > 0, found - np.log(size).sum(axis=1)[:, None], -np.inf)

    def _undone_first(self, queries: Indices, y: Floats) -> Floats:
        found = np.empty(y.shape)
        with np.errstate(all="ignore"):
            for places, laws in self._parts(queries, 0, 1):
                found[places] = laws.undone_onto_atoms(y[places])
        return found

    def _moved(self, queries: Indices, coordinate: int, values: Floats) -> Floats:
        found = np.empty((len(queries), values.shape[1]))
        for places, laws in self._parts(queries, coordinate, values.shape[1]):
            is_point = self.moves.scale[queries[places[0]], coordinate] == 0
            found[places] = laws.moved(np.zeros((1, 1)) if is_point else _rows(values, places))
        return found

    def _parts(
        self, queries: Indices, coordinate: int, width: int
    ) -> Iterator[tuple[Indices, OnLine]]:
        """Blocks of places in `queries` whose scales share a sign, and their laws."""
        signs, axis = np.sign(self.moves.scale[queries, coordinate]), self.fit.axes[coordinate]
        step = max(_NUMBERS_PER_BLOCK // max(width, 1), 1)
        for sign in (1, -1, 0):
            alike = np.flatnonzero(signs == sign)
            for start in range(0, len(alike), step):
                places = alike[start : start + step]
                moves = self.moves.select(queries[places], slice(coordinate, coordinate + 1))
                if sign:
                    unmoved = partial(self.unmoved.read, self.sources[queries[places]], coordinate)
                    yield places, (OnCircle if axis.period else OnLine)(unmoved, axis, moves, sign)
                else:
                    shift = Moves(("add",), moves.shift[None])
                    yield places, OnLine(point_at_zero(len(places)), Axis(), shift, 1)


def _rows(arguments: Floats, places: Indices) -> Floats:
    return arguments[places] if len(arguments) > 1 else arguments


def moved(batch: Batch | MovedBatch, queries: Indices, moves: Moves, is_joint: bool) -> MovedBatch:
    """`moves` has a row per query."""
    if moves.operands.shape != (len(moves.operations), len(queries), len(batch.fit.axes)):
        raise ValueError("a law's operands must have a row per law and a column per coordinate")
    if isinstance(batch, MovedBatch):
        moves = batch.moves.select(queries).then(moves)
        queries, batch = batch.sources[queries], batch.unmoved
    moves.check(batch.fit.axes, is_joint)
    return MovedBatch(batch, queries, moves)
