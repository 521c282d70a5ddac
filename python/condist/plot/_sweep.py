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

from .._estimator.wrappers import unwrap
from .._input.frames import as_table

_POINTS = 200
# A numeric column with no more values than this is drawn value by value.
_FEW_VALUES = 8


@dataclass(frozen=True)
class Sweep:
    """A path through the space of X.

    Attributes:
        queries: A table of the same kind as X.
        positions: Where each query lies on the plot's axis.
        rows: Where each row of X lies on it.
        levels: The tick labels, if the column is drawn value by value.
    """

    name: str
    queries: Any
    positions: NDArray[Any]
    rows: NDArray[Any]
    levels: list[str] | None


def position(key: Any, names: list[str], argument: str) -> int:
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and -len(names) <= key < len(names):
        return int(key) % len(names)
    raise ValueError(f"{argument} must be one of {names} or an index among them, not {key!r}")


def sweep(model: Any, X: Any, along: int | str, at: Mapping[Any, Any] | None) -> Sweep:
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
    cells = columns[varied]
    values = sorted(set(_present(cells)))
    if not values:
        raise ValueError(f"along names column {names[varied]!r}, which has no values")
    levels = None
    if varied in category or len(values) <= _FEW_VALUES or not isinstance(values[0], Real | date):
        levels = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        place = {value: k for k, value in enumerate(values)}
        positions = np.arange(len(values))
        rows = np.array([place.get(cell, np.nan) for cell in cells])
    else:
        if isinstance(values[0], date):
            values = values[:: -(-len(values) // _POINTS)]
        else:
            values = np.linspace(float(values[0]), float(values[-1]), _POINTS).tolist()
        positions = np.array(values)
        rows = np.array([cell if _is_present(cell) else None for cell in cells])

    for j, column in enumerate(columns):
        if j != varied:
            columns[j] = [held[j] if j in held else _typical(column, j in category)] * len(values)
    columns[varied] = values
    if isinstance(table, np.ndarray):
        queries = np.array(columns, dtype=float if table.dtype.kind in "biuf" else object).T
    else:
        named = dict(zip(table.columns, columns, strict=True))
        queries = nw.from_dict(named, backend=table.implementation).to_native()
    return Sweep(names[varied], queries, positions, rows, levels)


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
