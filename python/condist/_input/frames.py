"""Reduce arrays, lists, frames and series to columns that no longer depend on their library."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

# The kinds of cell. They appear in messages and in saved models.
NUMBERS, TEXT, DATES, DURATIONS, TIMES = "numbers", "text", "dates", "durations", "times of day"

Level = str | float | None

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


class Column(NamedTuple):
    """Row i holds `values[rows[i]]`, or `values[i]` without `rows`; a row of -1 is missing."""

    kinds: frozenset[str]  # empty when every cell is missing
    values: NDArray[Any]
    rows: NDArray[np.intp] | None = None
    declared_categorical: bool = False

    def to_numbers(self) -> NDArray[np.float64]:
        values = self.values.astype(np.float64, copy=False)
        return values if self.rows is None else np.append(values, np.nan)[self.rows]

    def to_labels(self) -> tuple[list[Level], NDArray[np.intp]]:
        """Return the labels, with None for missing, and each row's position among them."""
        if self.values.dtype == object and self.rows is not None:
            return [*self.values, None], self.rows
        distinct, positions = np.unique(self.values, return_inverse=True)
        labels = [read_cell(value)[1] for value in distinct.tolist()]
        return [*labels, None], _gather(positions, self.rows)


@dataclass(frozen=True)
class Columns:
    """A table without a frame: its labels, and a series or a flat array for each."""

    columns: list[Any]
    cells: list[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.cells)

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0


def as_table(data: Any, argument: str) -> Any:
    """Return a narwhals frame or series, or else a NumPy array of any shape."""
    table = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame | nw.Series):
        return table
    if issparse(data):
        raise TypeError(f"Sparse data was passed for {argument}. Make it dense with .toarray().")
    try:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} is not a table with rows of one length: {error}") from None
    if isinstance(data, list | tuple) and array.dtype.kind in "USm":
        return np.array(data, dtype=object)  # NumPy has turned any numbers into text or time
    return array


def read_column(table: Any, position: int, subject: str) -> Column:
    """Read a column of what `as_table` returned, or of `Columns`. Errors call it `subject`."""
    try:
        if isinstance(table, Columns):
            table = table.cells[position]
        if isinstance(table, np.ndarray):
            return _read_array(table[:, position] if table.ndim == 2 else table)
        if isinstance(table, nw.DataFrame):
            table = table.get_column(table.columns[position])
        return _read_series(table)
    except TypeError as error:
        raise TypeError(
            f"Cannot read {subject}: each argument must be a string, a date or a number ({error})."
        ) from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read {subject}: {error}.") from None


def read_cell(cell: Any) -> tuple[str | None, Level]:
    """Return a cell's kind and its value as a builtin; both are None when it is missing."""
    if isinstance(cell, str):
        return TEXT, str.__str__(cell)  # str() would give an enum member's name
    if type(cell).__name__ in _NULL_TYPES:
        return None, None
    if isinstance(cell, date):
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        epoch = _EPOCH if moment.tzinfo is None else _UTC_EPOCH
        # datetime's own subtraction is far quicker than that of a pandas Timestamp.
        return DATES, datetime.__sub__(moment, epoch) // _MICROSECOND / 1e6
    if isinstance(cell, timedelta):
        cell = cell.to_timedelta64() if hasattr(cell, "to_timedelta64") else np.timedelta64(cell)
    if isinstance(cell, np.datetime64 | np.timedelta64):
        kind = DATES if isinstance(cell, np.datetime64) else DURATIONS
        return (None, None) if np.isnat(cell) else (kind, float(_seconds(cell)))
    if isinstance(cell, int | np.integer | np.bool_):
        return NUMBERS, int(cell)  # large identifiers would collide as floats
    if isinstance(cell, numbers.Real | Decimal):
        return (None, None) if math.isnan(cell) else (NUMBERS, float(cell))
    if isinstance(cell, time):
        return TIMES, cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
    if type(cell).__name__ == "Period":
        return read_cell(cell.start_time)
    if type(cell).__name__ == "Interval":  # the bins of pandas.cut
        return TEXT, str(cell)
    if isinstance(cell, numbers.Complex):
        raise ValueError("Complex data not supported")
    raise TypeError(f"found {type(cell).__name__}")


def peek_frame(data: Any, max_rows: int) -> tuple[Sequence[Any], Sequence[Sequence[Any]]] | None:
    """Return a short frame's names and rows, sooner than narwhals could wrap one column."""
    if nw.dependencies.is_polars_dataframe(data) and 0 < len(data) <= max_rows:
        return data.columns, data.rows()
    if nw.dependencies.is_pandas_dataframe(data) and 0 < len(data) <= max_rows:
        return data.columns.tolist(), data.to_numpy(dtype=object).tolist()
    return None


def _read_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype.is_nested() or dtype == nw.Binary:
        raise TypeError(f"found {dtype}")
    if dtype == nw.Float64:  # its gaps become NaN
        return _read_array(series.to_numpy())
    if dtype == nw.String and series.implementation.is_pyarrow():
        series = series.cast(nw.String)  # Arrow cannot filter string views
    missing = series.is_null().to_numpy().astype(bool)
    present = series.filter(~series.is_null()) if missing.any() else series
    declared = dtype in (nw.Categorical, nw.Enum)
    if len(present) == 0:
        column = Column(frozenset(), np.empty(0))
    elif series.implementation.is_pandas() and (declared or dtype == nw.String):
        rows, distinct = present.to_native().factorize()
        column = _read_distinct(list(distinct), rows)
    elif series.implementation.is_polars() and (declared or dtype == nw.String):
        text = present.cast(nw.String)
        distinct = text.unique().to_list()
        coded = text.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int64)
        column = _read_distinct(distinct, coded.to_numpy())
    elif dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        column = _read_objects(present.to_list())
    else:
        column = _read_array(present.to_numpy())
    declared = declared or dtype == nw.Boolean or column.declared_categorical
    return _with_gaps(column, missing)._replace(declared_categorical=declared)


def _read_array(array: NDArray[Any]) -> Column:
    if isinstance(array, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(array)
        return _with_gaps(_read_array(array.data[~missing]), missing)
    code = array.dtype.kind
    if code not in "biufmM":
        return _read_objects((array.astype(str) if code == "S" else array).tolist())
    values = _seconds(array) if code in "mM" else array
    kinds = [] if np.isnan(values).all() else [{"M": DATES, "m": DURATIONS}.get(code, NUMBERS)]
    return Column(frozenset(kinds), values, declared_categorical=code == "b")


def _read_objects(cells: list[Any]) -> Column:
    types = set(map(type, cells))
    if types <= {float, np.float64, Decimal, type(None)}:
        return _read_array(np.array(cells, dtype=np.float64))
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    rows = np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))
    column = _read_distinct(list(positions), rows)
    present = (
        cell for cell, value in zip(positions, column.values, strict=True) if value is not None
    )
    boolean = bool(column.kinds) and all(isinstance(cell, bool | np.bool_) for cell in present)
    return column._replace(declared_categorical=boolean)


def _read_distinct(cells: list[Any], rows: NDArray[np.intp]) -> Column:
    kinds, values = zip(*map(read_cell, cells), strict=True)
    return Column(frozenset(filter(None, kinds)), np.array(values, dtype=object), rows)


def _with_gaps(column: Column, missing: NDArray[np.bool_]) -> Column:
    """Spread a column of the present cells back over all the rows."""
    if not missing.any():
        return column
    rows = np.full(len(missing), -1, dtype=np.intp)
    rows[~missing] = np.arange(len(column.values)) if column.rows is None else column.rows
    return column._replace(rows=rows)


def _gather(positions: NDArray[np.intp], rows: NDArray[np.intp] | None) -> NDArray[np.intp]:
    return positions if rows is None else np.append(positions, -1)[rows]


def _seconds(times: Any) -> Any:
    """Go through microseconds, so that the rounding does not depend on the storage unit."""
    second = np.timedelta64(1, "s")
    if times.dtype.kind == "M":
        return (times.astype("datetime64[us]") - np.datetime64(0, "us")) / second
    whole = times.astype("timedelta64[us]")
    return whole / second + (times - whole) / second
