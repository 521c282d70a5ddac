"""Learn what each column of a table is, and encode tables as float64 arrays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import MAX_MAGNITUDE, widths
from .._base.native import core
from .frames import (
    DURATIONS,
    NUMBERS,
    TEXT,
    Column,
    Columns,
    Level,
    as_table,
    peek_frame,
    read_cell,
    read_column,
)
from .names import Names, by_position, check_names, column_index, column_names
from .records import are_records, as_named_table, series_as_record
from .text import refuse_disguised_values

UNSEEN = -1.0

# Up to this many rows, a loop over the cells beats the fixed cost of reading whole columns.
_FEW_ROWS = 16


@dataclass(frozen=True)
class Schema:
    """The columns seen at fit. It is part of the saved-model format, so it holds only builtins."""

    names: tuple[str, ...] | None
    periods: tuple[float | None, ...]
    levels: tuple[tuple[Level, ...] | None, ...]  # a level of None stands for a missing cell
    kinds: tuple[tuple[str, ...], ...]  # the kinds of cell in each column

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached lookups out of pickles."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def label(self, j: int) -> str:
        """Return the name of column `j`, or "x0", "x1" and so on when there are no names."""
        return f"x{j}" if self.names is None else self.names[j]

    def index(self, key: object, argument: str) -> int:
        """Return the position of the column that `argument` gave by name or by index."""
        return column_index(key, self.names, len(self.kinds), argument, "X")

    def encode(self, X: Any, *, allow_missing: bool, owner: str) -> NDArray[np.float64]:
        """Return X as a new C-contiguous array, with categories as codes and times as seconds."""
        encoded = self._encode_quickly(X, allow_missing)
        if encoded is not None:
            return encoded
        table, names = _open_table(X, self)
        check_names(self.names, names, owner)
        if table.shape[1] != len(self.kinds):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.kinds)} features as input."
            )
        columns = (read_column(table, j, self._subject(j)) for j in range(len(self.kinds)))
        return self._encode_columns(columns, len(table), allow_missing, owner)

    @cached_property
    def _codes(self) -> list[dict[Level, float] | None]:
        return [
            None if levels is None else {level: float(code) for code, level in enumerate(levels)}
            for levels in self.levels
        ]

    @cached_property
    def _holds_plain_numbers(self) -> list[bool]:
        pairs = zip(self.kinds, self.levels, strict=True)
        return [kinds == (NUMBERS,) and levels is None for kinds, levels in pairs]

    def _subject(self, j: int) -> str:
        return f"column {self.label(j)!r} of X"

    def _encode_quickly(self, X: Any, allow_missing: bool) -> NDArray[np.float64] | None:
        """Encode the common clean inputs. None leaves the rest, and all errors, to `encode`."""
        if type(X) is list and len(X) <= _FEW_ROWS and not are_records(X):
            X = as_table(X, "X")
        if type(X) is not np.ndarray:
            names, rows = peek_frame(X, _FEW_ROWS) or ((), ())
            return self._encode_rows(rows, allow_missing) if tuple(names) == self.names else None
        if self.names is not None or X.shape[1:] != (len(self.kinds),):
            return None
        if X.dtype.kind in "fiu" and all(self._holds_plain_numbers):
            encoded = X.astype(np.float64, order="C")
            if core.all_within(encoded, -MAX_MAGNITUDE, MAX_MAGNITUDE):
                return encoded
        if X.dtype.kind in "fiubUO" and 0 < len(X) <= _FEW_ROWS:
            return self._encode_rows(X.tolist(), allow_missing)
        return None

    def _encode_rows(
        self, rows: Sequence[Sequence[Any]], allow_missing: bool
    ) -> NDArray[np.float64] | None:
        cells: list[Level] = []
        for row in rows:
            for j, cell in enumerate(row):
                if (
                    type(cell) is float
                    and self._holds_plain_numbers[j]
                    and abs(cell) <= MAX_MAGNITUDE
                ):
                    cells.append(cell)
                    continue
                try:
                    kind, value = read_cell(cell)
                except (TypeError, ValueError, OverflowError):
                    return None
                expected = allow_missing if kind is None else kind in self.kinds[j]
                too_large = not isinstance(value, str | None) and abs(value) > MAX_MAGNITUDE
                if too_large or not expected or kind == DURATIONS:  # polars' rows drop nanoseconds
                    return None
                codes = self._codes[j]
                cells.append(value if codes is None else codes.get(value, UNSEEN))
        return np.array(cells, dtype=np.float64).reshape(len(rows), -1)

    def _encode_columns(
        self, columns: Iterable[Column], n_rows: int, allow_missing: bool, owner: str
    ) -> NDArray[np.float64]:
        encoded = np.empty((n_rows, len(self.kinds)))
        for j, column in enumerate(columns):
            subject, kinds, codes = self._subject(j), self.kinds[j], self._codes[j]
            if kinds and not column.kinds.issubset(kinds):
                raise ValueError(
                    f"Found {' and '.join(sorted(column.kinds))} in {subject}, "
                    f"but {owner} was fitted on {' and '.join(kinds)} there."
                )
            if codes is not None:
                labels, rows = column.to_labels()
                as_numbers = [0.0 if isinstance(label, str) else label for label in labels]
                _check_finite(np.array(as_numbers, float)[rows], subject, allow_missing, owner)
                encoded[:, j] = np.array([codes.get(label, UNSEEN) for label in labels])[rows]
            elif TEXT in column.kinds:  # the column was blank at fit, so its type was unknown
                encoded[:, j] = np.nan
            else:
                encoded[:, j] = _check_finite(column.to_numbers(), subject, allow_missing, owner)
        return encoded


def read_table(
    X: Any, *, periods: Mapping[Any, Any] | None, categorical: Any, allow_missing: bool, owner: str
) -> tuple[Schema, NDArray[np.float64]]:
    """Learn the schema of a training table, and encode the table with it."""
    table, names = _open_table(X)
    for size, unit in zip(table.shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found X with 0 {unit} (shape={table.shape}) while a minimum of 1 is required "
                f"by {owner}."
            )
    n_rows, width = table.shape
    schema = Schema(names, (None,) * width, (None,) * width, ((),) * width)
    if categorical is not None and (isinstance(categorical, str) or not np.iterable(categorical)):
        categorical = [categorical]
    listed = {
        schema.index(key, "categorical") for key in (() if categorical is None else categorical)
    }
    if not isinstance(periods, Mapping | None):
        raise TypeError(f"`periods` must map column names or indices to periods, not {periods!r}.")
    given = by_position(periods or {}, names, width, "periods", "X")

    subjects = [schema._subject(j) for j in range(width)]
    columns = [read_column(table, j, subjects[j]) for j in range(width)]
    levels = tuple(_learn_levels(columns[j], j in listed, subjects[j]) for j in range(width))
    for j, period in enumerate(given):
        if period is not None and levels[j] is not None:
            raise ValueError(f"`periods` lists {subjects[j]}, which is also categorical.")
    schema = replace(
        schema,
        periods=tuple(_read_period(given[j], columns[j], subjects[j]) for j in range(width)),
        levels=levels,
        kinds=tuple(tuple(sorted(column.kinds)) for column in columns),
    )
    return schema, schema._encode_columns(columns, n_rows, allow_missing, owner)


def read_response(
    y: Any, n_rows: int, *, owner: str
) -> tuple[NDArray[np.float64], tuple[str, ...] | None]:
    """Return y as a new array of the same shape, and its column names."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    table = as_named_table(y, "y")
    shape = table.shape
    if len(shape) not in (1, 2) or 0 in shape[1:]:
        raise ValueError(f"y must have shape (n,) or (n, q), not {shape}.")
    if shape[0] != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows and y has {shape[0]}."
        )
    names = column_names(table, "y")
    response = _response_columns(table, names, range(math.prod(shape[1:])))
    return _check_finite(response.reshape(shape), "y", False, owner), names


def response_by_name(
    y: Any, names: Names, coordinate: int | None = None, argument: str = "y"
) -> Any:
    """A table's columns for all the fitted `names`, or for one. Unnamed `y` stays as it is."""
    if names is None or (isinstance(y, np.ndarray) and not y.dtype.names):
        return y
    table = as_named_table(series_as_record(y, names), argument)
    given = column_names(table, argument) if len(table.shape) == 2 else None
    if given is None:
        return y
    if len(given) == len(names) == 1:
        names = given  # a lone column cannot be mistaken for another
    if coordinate is not None:
        names = (names[coordinate],)
    if missing := [name for name in names if name not in given]:
        raise ValueError(
            f"{argument} lacks the columns {missing} of the fitted response; it has {list(given)}. "
            f"Rename its columns, or pass an array in the order {list(names)}."
        )
    return _response_columns(table, given, [given.index(name) for name in names])


def _response_columns(table: Any, names: Names, positions: Sequence[int]) -> NDArray[np.float64]:
    response = np.empty((len(table), len(positions)))
    for place, j in enumerate(positions):
        subject = "y" if len(table.shape) == 1 else f"column {names[j] if names else j!r} of y"
        column = read_column(table, j, subject)
        if others := sorted(column.kinds - {NUMBERS}):
            raise ValueError(f"Found {' and '.join(others)} in {subject}. Convert it to numbers.")
        response[:, place] = column.to_numbers()
    return response


def _open_table(X: Any, fitted: Schema | None = None) -> tuple[Any, Names]:
    if fitted is not None:
        X = series_as_record(X, fitted.names)
    table = as_named_table(X, "X", fitted.names if fitted else None)
    is_series = len(table.shape) == 1 and not isinstance(table, np.ndarray)
    if is_series and fitted is not None and len(fitted.kinds) > 1:
        raise ValueError(
            f"X is a Series, which is one column, but the model has {len(fitted.kinds)}. "
            "Pass a data frame, such as frame.iloc[[i]] for one row."
        )
    if is_series:
        return Columns([table.name], [table]), column_names(table, "X")
    if len(table.shape) == 1:
        raise ValueError(
            f"Expected 2D array or data frame for X, got 1D {type(X).__name__} instead. Reshape "
            "your data with np.reshape(X, (-1, 1)) if it has a single feature, or "
            "np.reshape(X, (1, -1)) if it is a single sample."
        )
    if len(table.shape) != 2:
        raise ValueError(
            "X must be a 2D array, a data frame in memory, a dict of columns or a list of "
            f"records, not {type(X).__name__} of shape {table.shape}."
        )
    return table, column_names(table, "X")


def _check_finite(
    values: NDArray[np.float64], subject: str, allow_missing: bool, owner: str
) -> NDArray[np.float64]:
    faults = [(np.isinf, "infinity"), (np.isnan, "missing values (NaN)")]
    for is_faulty, fault in faults[:1] if allow_missing else faults:
        rows = np.unique(np.nonzero(is_faulty(values))[0])
        if len(rows):
            raise ValueError(
                f"Found {fault} in {len(rows)} of {len(values)} rows of {subject}, first at row "
                f"{rows[0]}, which {owner} does not accept. Drop or fill those rows."
            )
    if (np.abs(values) > MAX_MAGNITUDE).any():
        raise ValueError(f"{subject} has values beyond the limit of ±{MAX_MAGNITUDE:g}")
    return values


def _learn_levels(column: Column, listed: bool, subject: str) -> tuple[Level, ...] | None:
    declared = listed or column.declared_categorical
    if not declared and len(column.kinds) > 1 and column.kinds != {NUMBERS, TEXT}:
        raise ValueError(
            f"Found a mix of {' and '.join(sorted(column.kinds))} in {subject}. "
            "Convert it to one type, or list it in `categorical`."
        )
    if not declared and TEXT not in column.kinds:
        return None
    labels, rows = column.to_labels()
    first_row = np.full(len(labels), len(rows))
    np.minimum.at(first_row, rows, np.arange(len(rows)))
    order = np.argsort(first_row)[: np.count_nonzero(first_row < len(rows))]
    levels = tuple(dict.fromkeys(labels[position] for position in order))
    if not declared:
        refuse_disguised_values(levels, len(rows), subject)
    return levels


def _read_period(period: Any, column: Column, subject: str) -> float | None:
    if period is None:
        return None
    try:
        kind, length = read_cell(period)
    except (TypeError, ValueError):
        kind, length = None, None
    allowed = (NUMBERS,) if NUMBERS in column.kinds else (NUMBERS, DURATIONS)
    if kind not in allowed or isinstance(length, str | None) or not 0 < length < math.inf:
        raise ValueError(
            f"`periods` must give {subject} a positive finite number, or a timedelta if it holds "
            f"dates or times, not {period!r}."
        )
    return float(widths(length, f"the period of {subject}", 1)[0])
