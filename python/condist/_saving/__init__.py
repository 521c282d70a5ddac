"""The saved form of a fit: builtins and NumPy arrays, with a version and a checksum.

Records are stored by class name and field name. Changing either, or what a field means, needs a
new `FORMAT_VERSION`, a migration in `restore` and a new fixture.
"""

import zlib
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from .._input.columns import Schema

FORMAT_VERSION = 1

Record = TypeVar("Record", bound=type)
_RECORDS: dict[str, type] = {}


def saved(record: Record) -> Record:
    """Allow a dataclass to be part of a saved fit."""
    _RECORDS[record.__name__] = record
    return record


saved(Schema)


def store(fit: object) -> dict[str, Any]:
    plain = _flatten(fit)
    return {"format_version": FORMAT_VERSION, "fit": plain, "checksum": _checksum(plain)}


def restore(state: Any) -> Any:
    if not isinstance(state, dict) or not {"format_version", "fit", "checksum"} <= state.keys():
        raise ValueError("the saved model is incomplete or is not a condist model")
    if state["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"the saved model has format version {state['format_version']!r}, but this condist "
            f"reads version {FORMAT_VERSION}; if the model is newer, upgrade condist"
        )
    if _checksum(state["fit"]) != state["checksum"]:
        raise ValueError("the saved model is damaged: its contents do not match their checksum")
    try:
        return _rebuild(state["fit"])
    except (KeyError, TypeError) as error:
        raise ValueError(f"the saved model has parts that this condist lacks: {error}") from None


def _flatten(value: Any) -> Any:
    if is_dataclass(value) and _RECORDS.get(type(value).__name__) is type(value):
        parts = {field.name: _flatten(getattr(value, field.name)) for field in fields(value)}
        return {"record": type(value).__name__, **parts}
    if isinstance(value, tuple):
        return tuple(map(_flatten, value))
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(value: Any) -> Any:
    if isinstance(value, dict):
        parts = {name: _rebuild(part) for name, part in value.items() if name != "record"}
        return _RECORDS[value["record"]](**parts)
    return tuple(map(_rebuild, value)) if isinstance(value, tuple) else value


def _checksum(value: Any, running: int = 0) -> int:
    if isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple):
        running = zlib.crc32(b"(%d" % len(value), running)
        for part in value:
            running = _checksum(part, running)
        return running
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        portable = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        running = _checksum((portable.dtype.str, portable.shape), running)
        return zlib.crc32(portable.reshape(-1).view(np.uint8).data, running)
    return zlib.crc32(ascii(value).encode(), running)
