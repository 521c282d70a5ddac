"""Checks of arguments. Every error names the argument and the cause."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .native import core

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"
T = TypeVar("T")

#: Sums and differences of numbers beyond this could overflow.
MAX_MAGNITUDE = 1e300
#: The most numbers that one call returns: 16 GiB.
MAX_OUTPUT = 2**31
#: The most entries of a sparse weight matrix: 16 GiB.
MAX_WEIGHTS = 2**30

KERNELS: Mapping[str, core.Kernel] = core.Kernel.__members__
FALLBACKS: Mapping[str, core.Fallback] = core.Fallback.__members__


def numbers(value: Any, name: str) -> Floats:
    """`value` as an array of doubles. Text, dates and complex numbers are refused."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values")
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and not any(isinstance(v, str | bytes) for v in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a regular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        kind = "text" if array.dtype.kind in "OSU" else array.dtype
        raise TypeError(f"{name} must hold real numbers, not {kind}")
    return array.astype(np.float64, copy=False)


def _all_within(array: Floats, low: float, high: float) -> bool:
    if array.flags.c_contiguous:
        return core.all_within(array, low, high)
    # The core would copy it, and a broadcast view can be far larger than its memory.
    return bool(array.min() >= low and array.max() <= high)


def refuse_not_finite(count: int, name: str) -> None:
    if count:
        raise ValueError(f"{name} must be finite, but {count} of its values are NaN or infinity")


def finite(value: Any, name: str) -> Floats:
    array = numbers(value, name)
    if not _all_within(array, -MAX_MAGNITUDE, MAX_MAGNITUDE):
        refuse_not_finite(int(np.count_nonzero(~np.isfinite(array))), name)
        raise ValueError(f"{name} has values beyond the limit of ±{MAX_MAGNITUDE:g}")
    return array


def not_nan(value: Any, name: str) -> Floats:
    array = numbers(value, name)
    if np.isnan(array).any():
        raise ValueError(f"{name} must not contain NaN")
    return array


def table_dimensions(shape: tuple[int, ...], name: str) -> None:
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, not shape {shape}")


def table(value: Any, name: str, like: tuple[str, int] | None = None) -> Floats:
    """Finite rows, from (n,) or (n, d). `like` is the name and width of the table to match."""
    array = finite(value, name)
    table_dimensions(array.shape, name)
    if array.ndim == 1:
        array = array.reshape(len(array), like[1] if like and not len(array) else 1)
    if like is None and not array.size:
        raise ValueError(f"{name} must have at least one row and one column, not {array.shape}")
    if like and array.shape[1] != like[1]:
        raise ValueError(
            f"{name} must have as many columns as {like[0]} ({like[1]}), not {array.shape[1]}"
        )
    return array


def same_column_order(value: Any, name: str, table: Any, other: str) -> None:
    """Columns are paired by position, which is a mistake if two frames' names say otherwise."""
    given, wanted = _labels(value), _labels(table)
    if given != wanted and set(given) == set(wanted):
        raise ValueError(
            f"{name} must have its columns in the order of {other}, {wanted}, not {given}"
        )


def _labels(value: Any) -> list[Any]:
    # An Arrow table's `columns` are the data.
    is_arrow = hasattr(type(value), "column_names")
    return list(value.column_names if is_arrow else getattr(value, "columns", ()))


def same_rows(array: Floats, name: str, rows: int, other: str) -> None:
    if len(array) != rows:
        raise ValueError(f"{name} must have as many rows as {other} ({rows}), not {len(array)}")


def flat(array: Floats, name: str) -> Floats:
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or one-dimensional, not shape {array.shape}")
    return array.reshape(-1)


def probabilities(value: Any, name: str) -> Floats:
    array = numbers(value, name)
    if not _all_within(array, 0.0, 1.0):
        bad = array[~((array >= 0) & (array <= 1))].flat[0]
        raise ValueError(f"{name} must lie in [0, 1], not {bad}")
    return array


def real(value: Any, name: str) -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def probability(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number in [0, 1], not {value!r}")
    return float(probabilities(value, name))


def positive(value: Any, name: str, *, or_zero: bool = False, or_infinite: bool = False) -> float:
    number = real(value, name)
    if not (number > 0 or (or_zero and number == 0)) or (math.isinf(number) and not or_infinite):
        wanted = ("at least 0" if or_zero else "positive") + ("" if or_infinite else " and finite")
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return number


def whole(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def option(value: Any, name: str, options: Mapping[str, T]) -> T:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return options[value]


def widths(value: Any, name: str, columns: int, *, or_infinite: bool = False) -> Floats:
    """One positive number per column, from a scalar or a sequence."""
    if type(value) is float and 1 / MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:
        return np.array([value] * columns)
    array = numbers(value, name)
    if array.shape not in ((), (columns,)):
        raise ValueError(
            f"{name} must be a number or one per column ({columns}), not shape {array.shape}"
        )
    for width in array.reshape(-1).tolist():
        positive(width, name, or_infinite=or_infinite)
        if width < 1 / MAX_MAGNITUDE or MAX_MAGNITUDE < width < math.inf:
            raise ValueError(f"{name} must lie within 1e-300 and 1e300, not {width}")
    return np.full(columns, array)


def periods(value: Any, name: str, columns: int) -> Floats:
    """One period per column, with 0 for a column on the line."""
    if value is None:
        return np.zeros(columns)
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_:
        checked = widths([1.0 if period is None else period for period in value], name, columns)
        return checked * [period is not None for period in value]
    return widths(value, name, columns)


def within_periods(bandwidth: Floats, period: Floats, name: str) -> Floats:
    limit = core.MAX_PERIODS_PER_BANDWIDTH
    if any(0 < p < h / limit for h, p in zip(bandwidth.tolist(), period.tolist(), strict=True)):
        raise ValueError(f"{name} must be at most {limit:g} periods")
    return bandwidth


def one_weight_per_row(shape: tuple[int, ...], rows: int) -> None:
    if shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), not {shape}")


def sample_weight(value: Any, rows: int) -> Floats | None:
    if value is None:
        return None
    weight = finite(value, "sample_weight")
    one_weight_per_row(weight.shape, rows)
    if weight.min() < 0:
        raise ValueError("sample_weight must not be negative")
    if weight.max() == 0:
        raise ValueError("sample_weight must not be all zero: some weight must be non-zero")
    return weight


def degree(value: Any, columns: int) -> int:
    order = whole(value, "degree")
    if order > core.MAX_DEGREE:
        raise ValueError(f"degree must be at most {core.MAX_DEGREE}, not {order}")
    if (terms := math.comb(columns + order, order)) > core.MAX_TERMS:
        raise ValueError(
            f"degree {order} on {columns} columns needs a basis of {terms} terms, "
            f"more than the limit of {core.MAX_TERMS}"
        )
    return order


def output_size(name: str, *shape: int) -> None:
    if math.prod(shape) > MAX_OUTPUT:
        raise ValueError(
            f"{name} asks for an array of shape {shape}, more than the limit of {MAX_OUTPUT} "
            "numbers; ask for it in parts"
        )


def generator(seed: Any, name: str = "rng") -> "np.random.Generator":
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be None, a seed or a NumPy Generator: {error}") from None
