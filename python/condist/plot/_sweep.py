"""Queries that vary one column of a table and hold the others still, for the plots."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .._base.checks import Flags
from .._estimator.wrappers import unwrap
from .._input.frames import as_table

_POINTS, _CURVE_POINTS = 200, 500
# A numeric column with no more values than this is drawn value by value.
_FEW_VALUES = 8


@dataclass(frozen=True)
class Sweep:
    """A path through the space of X.

    Attributes:
        queries: A table of the same kind as X.
        positions: Where each query lies on the plot's axis.
        present: Which rows of X have a value in the column.
        rows: Where each of those lies on the axis.
        levels: The tick labels, if the column is drawn value by value.
    """

    name: str
    queries: Any
    positions: NDArray[Any]
    present: Flags
    rows: NDArray[Any]
    levels: list[str] | None


def position(key: Any, names: list[str], argument: str) -> int:
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and -len(names) <= key < len(names):
        return int(key) % len(names)
    raise ValueError(f"{argument} must be one of {names} or an index among them, not {key!r}")


def sweep(
    model: Any, X: Any, along: int | str, at: Mapping[Any, Any] | None, *, curve: bool = False
) -> Sweep:
    """A `curve` is finer, most of all where the rows crowd, and needs an ordered column."""
    table = as_table(X, "X")
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(f"X must be a table with rows and columns, not of shape {table.shape}")
    if isinstance(table, np.ndarray):
        columns = table.T.tolist()
        names = list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(columns))]))
    else:
        columns = [series.to_list() for series in table.iter_columns()]
        names = [str(name) for name in table.columns]
    varied = position(along, names, "along")
    if not isinstance(at, Mapping | None):
        raise TypeError(f"at must map columns to values, not be {at!r}")
    held = {position(key, names, "each key of at"): value for key, value in (at or {}).items()}

    transformers, estimator = unwrap(model)
    declared = None if transformers else estimator._fitted().layout.is_category
    category = set(() if declared is None else np.flatnonzero(declared).tolist())
    cells = _present(columns[varied])
    values = sorted(set(cells))
    if not values:
        raise ValueError(f"along names column {names[varied]!r}, which has no values")
    ordered = varied not in category and isinstance(values[0], Real | date)
    if curve and not (ordered and len(values) > 1):
        raise ValueError(
            f"along must be a column of numbers or dates that varies, and {names[varied]!r} is "
            "not; plot.fan draws a column value by value"
        )
    if curve or (ordered and len(values) > _FEW_VALUES):
        values = _stops(values, curve)
        levels, positions, rows = None, np.array(values), np.array(cells)
    else:
        levels = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        place = {value: k for k, value in enumerate(values)}
        positions, rows = np.arange(len(values)), np.array([place[cell] for cell in cells])
    present = np.array(list(map(_is_present, columns[varied])))

    for j, column in enumerate(columns):
        if j != varied:
            columns[j] = [held[j] if j in held else _typical(column, j in category)] * len(values)
    columns[varied] = values
    if isinstance(table, np.ndarray):
        queries = np.array(columns, dtype=float if table.dtype.kind in "biuf" else object).T
    else:
        named = dict(zip(table.columns, columns, strict=True))
        queries = nw.from_dict(named, backend=table.implementation).to_native()
    return Sweep(names[varied], queries, positions, present, rows, levels)


def _stops(values: list[Any], curve: bool) -> list[Any]:
    """Where to evaluate a column with these sorted, distinct values."""
    count = _CURVE_POINTS if curve else _POINTS
    some = values[: -1 : -(-len(values) // count)] + values[-1:]
    if isinstance(values[0], date) or len(values) <= _FEW_VALUES:
        return some
    even = np.linspace(float(values[0]), float(values[-1]), count)
    # A study measures most often where growth is fastest.
    return (np.union1d(even, np.array(some, dtype=float)) if curve else even).tolist()


def _is_present(cell: Any) -> bool:
    same = cell == cell  # False for NaN and NaT, and no boolean at all for pandas' NA
    return cell is not None and isinstance(same, bool | np.bool_) and bool(same)


def _present(cells: list[Any]) -> list[Any]:
    return list(filter(_is_present, cells))


def _typical(cells: list[Any], category: bool) -> Any:
    """The commonest category, or the middle one of the values."""
    present = _present(cells)
    if not present:
        return cells[0]
    if category or isinstance(present[0], str):
        return Counter(present).most_common(1)[0][0]
    return sorted(present)[len(present) // 2]
