"""Turns the labels in `groups` into whole numbers."""

import reprlib
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from .._base.checks import Flags, Indices


def read_groups(groups: Any, rows: int) -> Indices:
    """Numbers labels of any hashable kind as they first appear, so that no renaming matters."""
    if isinstance(groups, str | bytes | Mapping | Set) or not hasattr(groups, "__len__"):
        raise TypeError(f"groups must hold one label per row of X, not be {reprlib.repr(groups)}")
    if np.ma.isMaskedArray(groups):
        groups = groups.tolist()
    # NumPy would split a tuple into cells, and turn numbers among text into text.
    labels = np.asarray(groups) if hasattr(groups, "__array__") else np.fromiter(groups, object)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups must have shape ({rows},), a label per row, not {labels.shape}")
    labels = labels.reshape(rows)
    if labels.dtype.kind in "biufmM":
        blank: Flags = labels != labels
        _, first, ranks = np.unique(labels, return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(first))[ranks]
    else:
        seen: dict[Any, int] = {}
        try:
            codes = np.array([seen.setdefault(label, len(seen)) for label in labels.tolist()])
        except TypeError as error:
            raise TypeError(f"groups must hold hashable labels: {error}") from None
        blank = np.array([_is_blank(label) for label in seen])[codes]
    if blank.any():
        raise ValueError(
            f"groups has a blank label in {blank.sum()} of {rows} rows, first at row "
            f"{blank.argmax()}. Give each such row a label, or drop it."
        )
    return codes


def _is_blank(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_blank, label))
    if isinstance(label, str | bytes):
        return not label.strip()
    # NaN and NaT differ from themselves, and pandas' NA does not know.
    return label is None or not (isinstance(same := label == label, bool | np.bool_) and same)
