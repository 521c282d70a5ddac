"""Records, labels and parameters as JSON and arrays of numbers.

A tuple is a JSON array. What JSON lacks is an object with a "type", which is a key of `_READERS`,
and the "parts" that its reader takes.
"""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

_TIME_UNITS = ("generic", "Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns")


def encode(value: Any) -> tuple[Any, list[NDArray[Any]]]:
    arrays: list[NDArray[Any]] = []

    def walk(value: Any, place: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, tuple):
            return [walk(part, place) for part in value]
        if kind is dict and "type" not in value and all(type(key) is str for key in value):
            return {key: walk(part, f"{place}.{key}") for key, part in value.items()}
        if kind in (np.ndarray, np.memmap) and value.dtype.kind in "biuf" and value.itemsize <= 8:
            arrays.append(value)
            return {"type": "array", "parts": [len(arrays) - 1]}
        if (found := _parts(value) or _numpy_parts(value) or _pandas_parts(value)) is None:
            raise TypeError(
                f"cannot save {value!r:.80}, of type {kind.__name__}, in {place}. Use a string, a "
                "number or a date in its place, or save with pickle."
            )
        return {"type": found[0], "parts": walk(found[1:], place)}

    return walk(value, "model"), arrays


def decode(tree: Any, arrays: list[NDArray[Any]]) -> Any:
    # Each array serves once, so that what is built is no larger than the file.
    unused = dict(enumerate(arrays))

    def array(number: int) -> NDArray[Any]:
        if number not in unused:
            raise ValueError(f"array {number!r:.40} is missing, or is used twice")
        return unused.pop(number)

    readers = _READERS | {"array": array}

    def walk(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(walk, node))
        if not isinstance(node, dict):
            return node
        if "type" not in node:
            return {key: walk(part) for key, part in node.items()}
        if node["type"] not in readers:
            raise ValueError(f"there is no type of value called {node['type']!r:.40}")
        return readers[node["type"]](*walk(node["parts"]))

    return walk(tree)


def _parts(value: Any) -> tuple[Any, ...] | None:
    kind = type(value)
    if kind in (float, Decimal, date):
        return kind.__name__, str(value)
    if kind in (list, set, frozenset):
        return kind.__name__, *value
    if kind is range or nw.dependencies.is_into_series(value):
        return "list", *value
    if isinstance(value, Mapping):
        return "dict", *value.items()
    if kind is bytes:
        return "bytes", value.hex()
    if kind is timedelta:
        return "timedelta", value.days, value.seconds, value.microseconds
    if kind in (datetime, time):
        return kind.__name__, value.replace(tzinfo=None).isoformat(), _zone_of(value), value.fold
    return None


def _numpy_parts(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        known = unit in _TIME_UNITS and step == 1
        return (type(value).__name__, int(value.astype(np.int64)), unit) if known else None
    if isinstance(value, np.str_):
        return "numpy string", str(value)
    if isinstance(value, np.integer | np.floating | np.bool_) and value.itemsize <= 8:
        return "numpy number", np.array(value)
    if type(value) is np.ndarray and value.dtype.kind in "OU":
        return "object array", value.shape, *value.astype(object).flat
    if type(value) is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return "Generator", value.bit_generator.state
    if type(value) is np.random.RandomState:
        state = value.get_state(legacy=False)
        return ("RandomState", state) if state["bit_generator"] == "MT19937" else None
    return None


def _pandas_parts(value: Any) -> tuple[Any, ...] | None:
    if not (pd := nw.dependencies.get_pandas()):
        return None
    if isinstance(value, pd.Index):
        return "list", *value
    if value is pd.NA or value is pd.NaT:
        return ("NA" if value is pd.NA else "NaT",)
    if isinstance(value, pd.Timestamp):
        return "Timestamp", value.to_datetime64(), _zone_of(value)
    if isinstance(value, pd.Timedelta):
        return "Timedelta", value.to_timedelta64()
    if isinstance(value, pd.Period):
        return "Period", value.ordinal, value.freqstr
    if isinstance(value, pd.Interval):
        return "Interval", value.left, value.right, value.closed
    return None


def _zone_of(moment: datetime | time) -> str | timedelta | None:
    return getattr(moment.tzinfo, "key", None) or moment.utcoffset()


def _zone(saved: str | timedelta | None) -> tzinfo | None:
    if saved is None:
        return None
    return ZoneInfo(saved) if isinstance(saved, str) else timezone(saved)


def _clock(kind: Any) -> Callable[..., Any]:
    return lambda text, zone, fold: kind.fromisoformat(text).replace(tzinfo=_zone(zone), fold=fold)


def _numpy_time(kind: Any) -> Callable[..., Any]:
    def read(ticks: int, unit: str) -> Any:
        if unit not in _TIME_UNITS:
            raise ValueError(f"there is no unit of time called {unit!r:.40}")
        return np.int64(ticks).astype(f"{kind.__name__}[{unit}]")

    return read


def _object_array(shape: tuple[int, ...], *cells: Any) -> NDArray[Any]:
    return np.fromiter(cells, object).reshape(shape)


def _generator(state: Any) -> np.random.Generator:
    # With an even increment the stream can be constant, and a rejection sampler would never end.
    if state["state"]["inc"] & 1 != 1:
        raise ValueError("a Generator's increment must be odd")
    bits = np.random.PCG64(0)
    bits.state = state
    return np.random.Generator(bits)


def _random_state(state: Any) -> np.random.RandomState:
    # NumPy reads from this position without checking it.
    if not 0 <= state["state"]["pos"] <= 624:
        raise ValueError("a RandomState's position is out of range")
    found = np.random.RandomState(0)
    found.set_state(state)
    return found


def _pandas() -> Any:
    import pandas as pd

    return pd


def _timestamp(moment: np.datetime64, zone: str | timedelta | None) -> Any:
    found = _pandas().Timestamp(moment)
    return found if zone is None else found.tz_localize("UTC").tz_convert(_zone(zone))


_READERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "Decimal": Decimal,
    "bytes": bytes.fromhex,
    "list": lambda *items: list(items),
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *pairs: dict(pairs),
    "date": date.fromisoformat,
    "datetime": _clock(datetime),
    "time": _clock(time),
    "timedelta": timedelta,
    "datetime64": _numpy_time(np.datetime64),
    "timedelta64": _numpy_time(np.timedelta64),
    "numpy string": np.str_,
    "numpy number": lambda array: array.reshape(())[()],
    "object array": _object_array,
    "Generator": _generator,
    "RandomState": _random_state,
    "NA": lambda: _pandas().NA,
    "NaT": lambda: _pandas().NaT,
    "Timestamp": _timestamp,
    "Timedelta": lambda ticks: _pandas().Timedelta(ticks),
    "Period": lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    "Interval": lambda left, right, closed: _pandas().Interval(left, right, closed),
}
