"""Some of a batch's laws: their shape, their saved form, and how arguments pair with them."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._base.native import core
from .._input.columns import response_by_name
from .._input.response import Axis
from .._saving import restore, store
from .batch import Batch
from .moved.batch import MovedBatch, MovedRequest, moved
from .moved.moves import Moves

JointQuantity = core.JointQuantity
NO_ARGUMENT = np.zeros((1, 1))
_SUMMARY_BLOCK = 2**11


class Selection:
    def __init__(self, batch: Batch | MovedBatch, queries: Indices, coordinate: int | None) -> None:
        self._batch = batch
        self._queries = queries
        self._coordinate = coordinate  # None for the joint law of a vector

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch: (m,), or () for a single law."""
        return self._queries.shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one draw: (), or (q,) for a vector response."""
        return (len(self._batch.fit.axes),) if self._coordinate is None else ()

    @property
    def period(self) -> float | None:
        """The period of a scalar response, or None on the line."""
        return self._axis("period").period or None

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single law has no length")
        return len(self._queries)

    def __getitem__(self, key: Any) -> Self:
        queries = np.asarray(self._queries[key])
        if queries.ndim > 1:
            raise IndexError("laws are selected along one axis only")
        return type(self)(self._batch, queries, self._coordinate)

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Distribution(shape={self.shape}, event_shape={self.event_shape})"

    def __getstate__(self) -> dict[str, Any]:
        return store(self._batch.request(self._queries, self._coordinate))

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = restore(state)
        request = saved.unmoved if isinstance(saved, MovedRequest) else saved
        self._batch = Batch(request.fit, np.atleast_2d(request.x), request.n_jobs, own=request.own)
        self._queries, self._coordinate = numbered(request.x.shape[:-1]), request.coordinate
        if isinstance(saved, MovedRequest):
            moves = Moves(saved.operations, saved.operands)
            self._batch = moved(self._batch, self._flat, moves, self._coordinate is None)

    @property
    def _flat(self) -> Indices:
        return self._queries.reshape(-1)

    def _coordinates(self) -> list[int]:
        return list(range(self.event_shape[0])) if self._coordinate is None else [self._coordinate]

    def _axis(self, method: str, instead: str = "") -> Axis:
        if self._coordinate is None:
            raise ValueError(
                f"{method} is not defined for a vector response; call law.marginal(j).{method} for "
                "one coordinate" + (f", or {instead} for all of them" if instead else "")
            )
        return self._batch.axes[self._coordinate]

    def _by_name(self, values: Any, name: str) -> Any:
        """A table's named columns, shaped as these laws' values. Anything else is left as it is."""
        if isinstance(values, float | int):
            return values
        names, coordinate = self._batch.fit.layout.response_names, self._coordinate
        if not names and coordinate is not None and len(getattr(values, "columns", ())) == 1:
            names, coordinate = (name,), 0  # so that a lone named column pairs with the laws
        found = response_by_name(values, names, coordinate, name)
        if found is values:
            return values
        found = found if coordinate is None else found[:, 0]
        return found[0] if getattr(values, "ndim", 2) == 1 and len(found) == 1 else found

    def _responses(self, y: Any) -> Floats:
        return check.not_nan(self._by_name(y, "y"), "y")

    def _levels(self, levels: Any, name: str) -> Floats:
        asked = check.flat(check.probabilities(levels, name), name)
        check.output_size(name, self._queries.size, len(asked))
        return asked

    def _read(self, quantity: core.Quantity, arguments: Floats) -> Floats:
        return self._batch.read(self._flat, self._coordinate or 0, quantity, arguments)

    def _summary(self, quantity: core.Quantity) -> Floats:
        if self._coordinate is None:
            # Block by block, so that the coordinates share the work that is kept for a block.
            queries, q = self._flat, self.event_shape[0]
            found, step = np.empty((len(queries), q)), _SUMMARY_BLOCK // q + 1
            for start in range(0, len(queries), step):
                block = slice(start, start + step)
                for j in range(q):
                    found[block, [j]] = self._batch.read(queries[block], j, quantity, NO_ARGUMENT)
            return found.reshape(*self.shape, q)
        return self._read(quantity, NO_ARGUMENT).reshape(self.shape)[()]

    def _at(self, quantity: core.Quantity, y: Any) -> Floats:
        return self._broadcast(quantity, self._responses(y), "y")

    def _broadcast(self, quantity: core.Quantity, values: Floats, name: str) -> Floats:
        arguments, shape = self._per_law(values[..., None], name)
        return self._read(quantity, arguments).T.reshape(shape)[()]

    def _joint_at(self, quantity: core.JointQuantity, points: Floats, name: str) -> Floats:
        if points.shape[-1:] != self.event_shape:
            raise ValueError(
                f"{name} must have a last axis of length {self.event_shape[0]}, one per response, "
                f"not shape {points.shape}"
            )
        arguments, shape = self._per_law(points, name)
        found = self._batch.read_joint(self._flat, quantity, arguments)
        maps = quantity in (JointQuantity.from_uniform, JointQuantity.to_uniform)
        event = self.event_shape if maps else ()
        found = found.reshape(len(found), arguments.shape[1] // points.shape[-1], *event)
        return found.swapaxes(0, 1).reshape(shape + event)[()]

    def _per_law(self, points: Floats, name: str) -> tuple[Floats, tuple[int, ...]]:
        """Points as one row for all laws or one row each, and the broadcast shape."""
        given = points.shape[:-1]
        try:
            shape = np.broadcast_shapes(given, self.shape)
        except ValueError:
            raise ValueError(
                f"{name} must broadcast with the laws' shape {self.shape}, not have shape "
                f"{given}; a column of shape (k, 1) evaluates every law at k points"
            ) from None
        check.output_size(name, *shape, *self.event_shape)
        if self._queries.size == 1 or given[-1:] in ((), (1,)):
            return points.reshape(1, -1), shape
        width = math.prod(given[:-1]) * points.shape[-1]
        return np.moveaxis(points, -2, 0).reshape(given[-1], width), shape


def numbered(shape: tuple[int, ...]) -> Indices:
    """The queries that select the whole of a batch."""
    return np.arange(math.prod(shape)).reshape(shape)
