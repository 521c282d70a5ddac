"""A frame as numbers, and numbers as a frame of the same form."""

import importlib
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base import checks as check
from .._base.checks import Floats
from .._input.frames import NUMBERS, TEXT, as_table, read_column
from .._input.text import refuse_disguised_values
from .._regressor.chain.fit import MOST_COORDINATES
from .dtypes import Dtype, describe, labels_of, series_of
from .identifiers import refuse_identifiers


@dataclass(frozen=True)
class Field:
    """A column. With `labels`, its numbers are positions among them. Times are in seconds."""

    name: Any
    dtype: Dtype
    labels: tuple[Any, ...] | None
    kind: str


@dataclass(frozen=True)
class Form:
    library: str
    fields: tuple[Field, ...]

    def is_known(self) -> bool:
        """Whether its names are safe to import, look up and parse. They may come from a file."""
        return self.library in ("pandas", "polars") and all(
            field.dtype.is_known(self.library) for field in self.fields
        )


def read_frame(frame: Any, categorical: Any) -> tuple[Form, Floats]:
    """Blanks become NaN."""
    is_pandas = nw.dependencies.is_pandas_dataframe(frame)
    if not (is_pandas or nw.dependencies.is_polars_dataframe(frame)):
        raise TypeError(f"frame must be a pandas or polars DataFrame, not {type(frame).__name__}")
    names = [name.item() if isinstance(name, np.generic) else name for name in frame.columns]
    if 0 in frame.shape:
        raise ValueError(f"frame must have at least one row and column, not shape {frame.shape}")
    if len(names) > MOST_COORDINATES:
        raise ValueError(
            f"frame has {len(names)} columns, more than the limit of {MOST_COORDINATES}"
        )
    if len(set(names)) < len(names):
        raise ValueError("frame must not have two columns of the same name")
    listed, library = _listed(categorical, names), "pandas" if is_pandas else "polars"
    fields, rows = [], np.empty(frame.shape)
    for j, name in enumerate(names):
        series = frame.iloc[:, j] if is_pandas else frame[name]
        field, rows[:, j] = _read_field(library, name, series, j in listed)
        fields.append(field)
    return Form(library, tuple(fields)), rows


def _listed(categorical: Any, names: list[Any]) -> set[int]:
    if categorical is None:
        return set()
    single = isinstance(categorical, str) or not np.iterable(categorical)
    found = set()
    for key in [categorical] if single else categorical:
        if key in names:
            found.add(names.index(key))
        elif isinstance(key, int | np.integer) and -len(names) <= key < len(names):
            found.add(int(key) % len(names))
        else:
            raise ValueError(f"`categorical` refers to {key!r}, but frame has the columns {names}.")
    return found


def _read_field(library: str, name: Any, series: Any, listed: bool) -> tuple[Field, Floats]:
    subject = f"column {name!r} of frame"
    column = read_column(as_table(series, "frame"), 0, subject)
    kind, dtype = min(column.kinds, default=NUMBERS), describe(library, series, subject)
    if listed or column.declared_categorical or TEXT in column.kinds:
        labels, values = labels_of(library, series, dtype, subject)
        if not listed:
            if not column.declared_categorical:
                refuse_disguised_values(labels, len(values), subject)
            present = values[~np.isnan(values)].astype(np.intp)
            refuse_identifiers(name, labels, np.bincount(present, minlength=len(labels)))
        return Field(name, dtype, labels, kind), values
    if len(column.kinds) > 1:
        raise ValueError(
            f"Found a mix of {' and '.join(sorted(column.kinds))} in {subject}. "
            "Convert it to one type."
        )
    values = column.to_numbers()
    if (np.abs(values) > check.MAX_MAGNITUDE).any():
        raise ValueError(
            f"Found infinity, or a value beyond ±{check.MAX_MAGNITUDE:g}, in {subject}. "
            "Drop those rows, or make the cells blank."
        )
    return Field(name, dtype, None, kind), values


def write_frame(form: Form, rows: Floats) -> Any:
    columns = {
        field.name: series_of(form.library, field.dtype, field.labels, field.kind, values)
        for field, values in zip(form.fields, rows.T, strict=True)
    }
    return importlib.import_module(form.library).DataFrame(columns)
