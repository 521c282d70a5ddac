"""pandas and polars dtypes as plain data, which can be saved, and series made from them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._input.frames import DATES, DURATIONS, NUMBERS, TIMES, read_cell

_PLAIN = (str, bool, int, float)
_EPOCH = datetime(1970, 1, 1)
#: How a number becomes a cell of each type that pandas keeps as an object.
_CELLS: dict[str, Any] = {
    "int": int,
    "float": float,
    "Decimal": lambda value: Decimal(repr(value)),
    "date": lambda value: (_EPOCH + timedelta(seconds=value)).date(),
    "datetime": lambda value: _EPOCH + timedelta(seconds=value),
    "zoned datetime": lambda value: datetime.fromtimestamp(value, UTC),
    "time": lambda value: (_EPOCH + timedelta(seconds=value)).time(),
    "timedelta": lambda value: timedelta(seconds=value),
}
_UNIT, _ZONE = "(s|ms|us|ns)", r"(?!dateutil/)[\w/+:-]+"  # dateutil would open any path
_SIMPLE = rf"bool|object|>[iuf]\d|u?int\d+|float\d+|(datetime|timedelta)64\[{_UNIT}(, {_ZONE})?\]"
_NAMES = {
    "polars": r"U?Int\d+|Float\d+|Decimal|Boolean|String|Categorical|Enum|Null|Date|Datetime"
    "|Duration|Time",
    "pandas": rf"{_SIMPLE}|U?Int\d+|Float\d+|boolean|category|str|string\[\w+\]|period\[[\w-]+\]"
    rf"|(interval|Sparse)\[({_SIMPLE}), [\w.-]+\]"
    rf"|\w+(\[(day|{_UNIT})(, tz={_ZONE})?\])?\[pyarrow\]",
}


@dataclass(frozen=True)
class Dtype:
    """The library's name for it.

    Attributes:
        arguments: Those of a polars type. For a pandas category, whether it is ordered.
        inner: The dtype of a pandas category's labels, or of an interval's ends.
        cell: The key in `_CELLS`, for pandas.
    """

    name: str
    arguments: tuple[Any, ...] = ()
    inner: "Dtype | None" = None
    cell: str = "float"

    def is_known(self, library: str) -> bool:
        named = re.fullmatch(_NAMES[library], self.name) and self.cell in _CELLS
        return bool(named) and (self.inner is None or self.inner.is_known(library))


def describe(library: str, series: Any, subject: str) -> Dtype:
    dtype = series.dtype
    if library == "polars":
        name = dtype.base_type().__name__
        if name in ("Object", "Unknown"):
            raise TypeError(f"Cannot draw {subject}, of type {name}. Convert or drop it.")
        if name == "Enum":
            return Dtype(name, (tuple(dtype.categories),))
        parts = ("time_unit", "time_zone", "precision", "scale")
        return Dtype(name, tuple(getattr(dtype, part) for part in parts if hasattr(dtype, part)))
    import pandas as pd

    if isinstance(dtype, pd.CategoricalDtype):
        inner = describe(library, pd.Series(dtype.categories), subject)
        return Dtype("category", (bool(dtype.ordered),), inner)
    name = f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)
    if isinstance(dtype, pd.ArrowDtype) and name == "string[pyarrow]":
        name = "utf8[pyarrow]"
    found = Dtype(name, cell=_cell_type(series.dropna().iloc[:1000].tolist()))
    try:
        rebuilt = _pandas_dtype(found)
    except (TypeError, NotImplementedError):
        rebuilt = None
    if str(rebuilt) != str(dtype):
        raise TypeError(f"Cannot draw {subject}, of type {dtype}. Convert or drop it.")
    return found


def _cell_type(cells: list[Any]) -> str:
    if cells and all(isinstance(cell, int | np.integer) for cell in cells):
        return "int"
    names = {kind.__name__ for cell in cells[:1] for kind in type(cell).__mro__}
    if "datetime" in names:
        return "zoned datetime" if cells[0].tzinfo else "datetime"
    return next((name for name in _CELLS if name in names - {"int"}), "float")


def labels_of(
    library: str, series: Any, dtype: Dtype, subject: str
) -> tuple[tuple[Any, ...], Floats]:
    """The labels as builtins, and each row's position among them."""
    if library == "polars":
        cells = series.to_list()
        place = {
            cell: k
            for k, cell in enumerate(dict.fromkeys(c for c in cells if c == c and c is not None))
        }
        distinct, codes = list(place), np.array([place.get(cell, -1) for cell in cells])
    elif dtype.inner:
        distinct, codes = series.cat.categories.tolist(), series.cat.codes.to_numpy()
    else:
        codes, index = series.factorize()
        distinct = index.tolist()
    labels = tuple(map(_plain, distinct))
    if (
        len({read_cell(cell)[0] for cell in distinct} - {NUMBERS, "text"})
        and len(set(map(type, distinct))) > 1
    ):
        raise ValueError(f"Found a mix of types in {subject}. Convert it to one type.")
    return labels, np.where(codes < 0, np.nan, codes)


def _plain(cell: Any) -> Any:
    if type(cell).__name__ == "Interval":
        return _plain(cell.left), _plain(cell.right)
    cell = cell.item() if isinstance(cell, np.bool_ | np.number) else cell
    return cell if type(cell) in _PLAIN else read_cell(cell)[1]


def series_of(
    library: str, dtype: Dtype, labels: tuple[Any, ...] | None, kind: str, values: Floats
) -> Any:
    """`values` are as `read_frame` gives them."""
    write = _pandas if library == "pandas" else _polars
    if labels is None:
        return write(dtype, kind, values)
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    if library == "polars":
        import polars as pl

        if kind in (DATES, DURATIONS, TIMES):
            distinct = _polars(dtype, kind, np.array(labels, float))
        else:
            distinct = pl.Series(labels, strict=False).cast(_polars_dtype(dtype))
        return distinct.extend_constant(None, 1).gather(codes % (len(labels) + 1))
    import pandas as pd

    distinct = _pandas_labels(dtype.inner or dtype, kind, labels)
    if dtype.inner:
        categories = pd.Index(distinct, dtype=distinct.dtype)
        return pd.Series(pd.Categorical.from_codes(codes, categories, *dtype.arguments))
    blank = None if dtype.name == "object" else distinct.array.dtype.na_value
    cells = distinct.array.take(codes, allow_fill=bool((codes < 0).any()), fill_value=blank)
    return pd.Series(cells, dtype=distinct.dtype)


def _pandas_dtype(dtype: Dtype) -> Any:
    import pandas as pd

    if dtype.name == "str":
        return pd.StringDtype(na_value=np.nan)
    return pd.api.types.pandas_dtype(dtype.name)


def _pandas_labels(dtype: Dtype, kind: str, labels: tuple[Any, ...]) -> Any:
    import pandas as pd

    wanted = _pandas_dtype(dtype)
    if isinstance(wanted, pd.IntervalDtype):
        inner = Dtype(str(wanted.subtype))
        kind = {"M": DATES, "m": DURATIONS}.get(wanted.subtype.kind, NUMBERS)
        ends = (_pandas(inner, kind, end) for end in np.array(labels, float).reshape(-1, 2).T)
        return pd.Series(pd.IntervalIndex.from_arrays(*ends, closed=wanted.closed))
    if kind in (DATES, DURATIONS, TIMES) or dtype.cell == "Decimal":
        return _pandas(dtype, kind, np.array(labels, float))
    return pd.Series(labels, dtype=wanted)


def _pandas(dtype: Dtype, kind: str, values: Floats) -> Any:
    import pandas as pd

    wanted = _pandas_dtype(dtype)
    if isinstance(wanted, pd.ArrowDtype) or dtype.name == "object" or np.isnan(values).all():
        cell = _CELLS[dtype.cell]
        return pd.Series([cell(v) if v == v else None for v in values.tolist()], dtype=wanted)
    if kind == NUMBERS:
        return pd.Series(_castable(values, dtype.name)).astype(wanted)
    times = pd.Series(_microseconds(values, kind))
    if isinstance(wanted, pd.PeriodDtype):
        return times.dt.to_period(wanted.freq)
    return (times.dt.tz_localize("UTC") if hasattr(wanted, "tz") else times).astype(wanted)


def _polars_dtype(dtype: Dtype) -> Any:
    import polars as pl

    return getattr(pl, dtype.name)(*dtype.arguments)


def _polars(dtype: Dtype, kind: str, values: Floats) -> Any:
    import polars as pl

    wanted = _polars_dtype(dtype)
    if np.isnan(values).all():
        return pl.Series([None] * len(values), dtype=wanted)
    if kind == NUMBERS:
        return pl.Series(_castable(values, dtype.name), nan_to_null=True).cast(wanted)
    return pl.Series(_microseconds(values, kind)).cast(wanted)


def _microseconds(seconds: Floats, kind: str) -> Any:
    whole = np.floor(np.nan_to_num(seconds))
    ticks = whole.astype(np.int64) * 10**6 + np.round(np.nan_to_num(seconds - whole) * 1e6).astype(
        np.int64
    )
    ticks[np.isnan(seconds)] = np.iinfo(np.int64).min  # which is NaT
    return ticks.view("timedelta64[us]" if kind == DURATIONS else "datetime64[us]")


def _castable(values: Floats, name: str) -> Floats:
    """The greatest 64-bit integers round up to a float that is out of their range."""
    limit = {"int64": 2.0**63, "uint64": 2.0**64}.get(name.lower(), np.inf)
    return np.minimum(values, np.nextafter(limit, 0))
