"""A vector's later coordinates, once its leading ones are known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import checks as check
from .._base.checks import Floats, Indices
from .._input.response import Axis
from .._input.table import Layout
from .batch import Batch, Fit
from .laws import Laws

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class GivenFit:
    """A fit whose queries end with the values of its first `known` coordinates."""

    fit: Fit
    known: int

    @cached_property
    def layout(self) -> Layout:
        whole, unlimited = self.fit.layout, np.full(self.known, np.inf)
        return replace(
            whole,
            response_names=whole.response_names and whole.response_names[self.known :],
            low=np.append(whole.low, -unlimited),
            high=np.append(whole.high, unlimited),
        )

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.fit.axes[self.known :]

    @property
    def tail_rows(self) -> float:
        return self.fit.tail_rows

    def laws(self, x: Floats, cache_bytes: int, threads: int, own: Indices | None = None) -> Laws:
        x, leading = map(np.ascontiguousarray, np.hsplit(x, [-self.known]))
        return self.fit.laws(x, 0, threads, own).given(leading, cache_bytes)

    def weights(self, x: Floats, threads: int) -> "csr_array":
        raise TypeError("only an estimator's own fit has weights")

    def with_slopes(self) -> "GivenFit | None":
        sloped = self.fit.with_slopes()
        return None if sloped is None else GivenFit(sloped, self.known)


def given_batch(batch: Batch, queries: Indices, leading: Floats) -> Batch:
    """The laws of the later coordinates. `leading` has a row per query."""
    request = batch.request(queries, None)
    x = np.column_stack([request.x, leading])
    return Batch(GivenFit(batch.fit, leading.shape[1]), x, batch.n_jobs, own=request.own)


def leading_values(values: Any, fit: Fit, shape: tuple[int, ...]) -> Floats:
    """The argument of `Distribution.given` as an array, with the coordinates last."""
    if not isinstance(values, Mapping):
        raise TypeError(
            f"values must map response names or indices to values, not be {type(values).__name__}"
        )
    q = len(fit.axes)
    names: list[Any] = list(fit.layout.response_names or range(q))
    known = {_position(key, names): value for key, value in values.items()}
    if len(known) < len(values):
        raise ValueError("values names one coordinate twice")
    if len(known) == q:
        raise ValueError("values must leave at least one coordinate unknown")
    if sorted(known) != list(range(len(known))):
        order = [names[j] for j in sorted(range(q), key=lambda j: j not in known)]
        reordered = f"y[{order}]" if fit.layout.response_names else f"y[:, {order}]"
        raise ValueError(
            f"values must be for the leading coordinates, here {names[: len(known)]}. To condition "
            f"on {order[: len(known)]}, put them first: fit on {reordered}"
        )
    columns = [check.finite(known[j], f"values[{names[j]!r}]") for j in range(len(known))]
    for column in columns:
        if not shape and column.ndim == 1 and len(column) != 1:
            shape = column.shape
    if not shape and any(column.ndim for column in columns):
        shape = (1,)
    leading = np.empty((*shape, len(columns)))
    for j, column in enumerate(columns):
        if column.shape not in ((), (1,), shape):
            raise ValueError(
                f"values[{names[j]!r}] must be a number or have shape {shape}, not {column.shape}"
            )
        leading[..., j] = column
    return leading


def check_bounds(leading: Floats, fit: Fit, bounds: list[tuple[Floats, Floats]]) -> None:
    """`bounds` has each column's limits, law by law."""
    names = fit.layout.response_names or range(len(bounds))
    for name, column, (low, high) in zip(names, leading.T, bounds, strict=False):
        if (outside := (column < low) | (column > high)).any():
            first = outside.argmax()
            raise ValueError(f"values[{name!r}] is outside y_bounds ({low[first]}, {high[first]})")


def _position(key: Any, names: list[Any]) -> int:
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and -len(names) <= key < len(names):
        return int(key) % len(names)
    raise ValueError(f"values refers to {key!r}, which is not one of the coordinates {names}")
