"""The operators that shift and scale laws."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks as check
from .moved.batch import moved
from .moved.moves import Moves
from .selection import Selection, numbered


class Arithmetic(Selection):
    # With these, arrays and pandas objects leave `array + law` to the law. polars has no such hook.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __add__(self, shift: ArrayLike) -> Self:
        return self._moved("add", shift, "the shift")

    def __sub__(self, shift: ArrayLike) -> Self:
        return self._moved("add", shift, "the shift", sign=-1.0)

    def __rsub__(self, shift: ArrayLike) -> Self:
        return -self + shift

    def __mul__(self, factor: ArrayLike) -> Self:
        return self._moved("multiply", factor, "the factor")

    def __truediv__(self, divisor: ArrayLike) -> Self:
        return self._moved("divide", divisor, "the divisor")

    def __neg__(self) -> Self:
        return self * -1.0

    def __pos__(self) -> Self:
        return self

    __radd__, __rmul__ = __add__, __mul__

    def _moved(self, operation: str, operand: Any, name: str, sign: float = 1.0) -> Self:
        if isinstance(operand, Selection):
            raise TypeError(
                f"{name} must be a number or one per law, not another law; combine their draws"
            )
        values = sign * check.finite(self._by_name(operand, name), name)
        own = self.shape + self.event_shape
        sizes = zip(values.shape[::-1], own[::-1], strict=False)
        fits = all(given == size or 1 in (given, size) for given, size in sizes)
        if not fits or values.ndim > 1 + len(self.event_shape):
            hint = "; one number per law is a column of shape (m, 1)" if self.event_shape else ""
            raise ValueError(
                f"{name} must be a number or broadcast to shape {own}, not have shape "
                f"{values.shape}{hint}"
            )
        whole = np.broadcast_shapes(values.shape, own)
        shape = whole[: len(whole) - len(self.event_shape)]
        operands = np.full((*shape, len(self._batch.fit.axes)), 0.0 if operation == "add" else 1.0)
        operands[..., slice(None) if self._coordinate is None else self._coordinate] = values
        moves = Moves((operation,), operands.reshape(1, -1, operands.shape[-1]))
        queries = np.broadcast_to(self._queries, shape).reshape(-1)
        batch = moved(self._batch, queries, moves, self._coordinate is None)
        return type(self)(batch, numbered(shape), self._coordinate)
