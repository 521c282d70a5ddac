"""Tables that belong to no frame library: dicts of columns, records and structured arrays."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from .frames import Columns, as_table
from .names import Names


def are_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and isinstance(data[0], Mapping)


def as_named_table(data: Any, argument: str, order: Names = None) -> Any:
    """As `as_table`, but a table with labels gives `Columns`. Keys are sorted as in `order`."""
    if are_records(data):
        data = _columns_of_records(data, argument)
    elif isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        data = {name: data[name] for name in data.dtype.names}
    if not isinstance(data, Mapping) or issparse(data):  # a DOK matrix is a dict
        table = as_table(data, argument)
        if isinstance(table, nw.DataFrame) and table.columns:
            # Asking a frame for one column by position costs as much as listing them all.
            return Columns(table.columns, list(table.iter_columns()))
        return table
    place = {name: j for j, name in enumerate(order or ())}
    labels = sorted(data, key=lambda label: place.get(str(label), len(place)))
    cells = [as_table(data[label], f"column {label!r} of {argument}") for label in labels]
    wanted = (
        f"As a dict, {argument} must map each name to a list or array, all of one length, or each "
        "to a single value"
    )
    for label, column in zip(labels, cells, strict=True):
        if isinstance(data[label], Mapping):
            raise ValueError(f"{wanted}, but {label!r} holds a dict.")
        if len(column.shape) > 1:
            raise ValueError(f"{wanted}, but {label!r} has shape {column.shape}.")
        if column.shape != cells[0].shape:
            raise ValueError(
                f"{wanted}, but {labels[0]!r} has shape {cells[0].shape} and {label!r} has "
                f"{column.shape}."
            )
    return Columns(labels, [column if column.shape else column.reshape(1) for column in cells])


def series_as_record(data: Any, names: Names) -> Any:
    """A pandas row, such as `frame.iloc[0]`, as a dict. Anything else is returned as it is."""
    if names is None or not nw.dependencies.is_pandas_series(data) or data.name in names:
        return data
    is_row = data.index.dtype.kind == "O" and not set(names).isdisjoint(data.index)
    return data.to_dict() if is_row else data


def _columns_of_records(records: Any, argument: str) -> dict[Any, list[Any]]:
    """A key that a record lacks is a missing cell."""
    for i, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(
                f"As a list of records, {argument} must hold only dicts, but row {i} is "
                f"{type(record).__name__}."
            )
    labels = dict.fromkeys(label for record in records for label in record)
    return {label: [record.get(label) for record in records] for label in labels}
