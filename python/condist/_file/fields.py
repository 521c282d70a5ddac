"""Each record's fields, checked against their annotations."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from .._saving import tag_of

_INTEGERS = (np.int32, np.int64)
_DTYPES: dict[Any, tuple[type, ...]] = {
    NDArray[np.float64]: (np.float64,),
    NDArray[np.float32]: (np.float32,),
    NDArray[np.int32]: _INTEGERS,
    NDArray[np.intp]: _INTEGERS,
    NDArray[np.bool_]: (np.bool_,),
}
_SCALARS: dict[Any, tuple[type, ...]] = {
    NoneType: (NoneType,),
    bool: (bool,),
    int: (int,),
    float: (float, int, bool),
    str: (str,),
}
# Every other integer is a count or an index. So that none can ask for a huge array, they may not
# exceed the count of all the fit's numbers, or this, which no count of neighbours reaches.
_LEAST_LIMIT = 2**16
_ANY_INTEGER = {("units", "first"), ("law", "n_jobs")}


def records_in(value: Any) -> Iterator[Any]:
    """The innermost first."""
    if isinstance(value, tuple):
        for part in value:
            yield from records_in(part)
    elif tag_of(value):
        for field in fields(value):
            yield from records_in(getattr(value, field.name))
        yield value


def check_fields(records: list[Any]) -> None:
    found = [
        (tag_of(record), name, hint, getattr(record, name))
        for record in records
        for name, hint in _hints(record.__class__).items()
    ]
    numbers = sum(value.size for *_, value in found if isinstance(value, np.ndarray))
    for tag, name, hint, value in found:
        limit = 2**63 if (tag, name) in _ANY_INTEGER else max(numbers, _LEAST_LIMIT)
        if not _matches(value, hint, limit):
            raise ValueError(f"the field {name!r} of a {tag!r} has the wrong type, or is too large")


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


def _matches(value: Any, hint: Any, limit: int) -> bool:
    if hint is Any:
        return True
    if hint in _SCALARS:
        return type(value) in _SCALARS[hint] and (hint is not int or abs(value) <= limit)
    if hint in _DTYPES:
        if not (isinstance(value, np.ndarray) and value.ndim and value.dtype.type in _DTYPES[hint]):
            return False
        return value.dtype.kind != "i" or bool(((-limit <= value) & (value <= limit)).all())
    parts = get_args(hint)
    if get_origin(hint) in (Union, UnionType):
        return any(_matches(value, part, limit) for part in parts)
    if get_origin(hint) is tuple:
        if not isinstance(value, tuple):
            return False
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return len(parts) == len(value) and all(
            _matches(item, part, limit) for item, part in zip(value, parts, strict=True)
        )
    return tag_of(value) is not None and _follows(value.__class__, hint)


@cache
def _follows(kind: type, wanted: type) -> bool:
    """Whether a record is of the wanted class, or has all the members of the wanted protocol."""
    if not getattr(wanted, "_is_protocol", False):
        return kind is wanted
    return {name for name in dir(wanted) if name[0] != "_"} <= {*dir(kind), *_hints(kind)}
