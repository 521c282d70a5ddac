"""Reading the responses in a frame by their names."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base import checks as check


def by_name(values: Any, name: str, names: tuple[str, ...] | None, coordinate: int | None) -> Any:
    """A frame's column for `coordinate`, or with None its columns for all of `names`, in order.

    Anything without names is returned as it is, and so is read by position.
    """
    if isinstance(values, np.ndarray | float | int | list | tuple):
        return values
    if coordinate is None and nw.dependencies.is_pandas_series(values):
        # A row of a frame, or its means.
        labels, column = list(values.index), values.iloc.__getitem__
    elif isinstance(
        frame := nw.from_native(values, eager_only=True, pass_through=True), nw.DataFrame
    ):
        labels = frame.columns

        def column(position: int) -> Any:
            return frame.get_column(labels[position]).to_numpy()
    else:
        return values
    if not any(isinstance(label, str) for label in labels):
        return values
    if names is None:
        return column(0) if coordinate is not None and len(labels) == 1 else values
    wanted = names if coordinate is None else [names[coordinate]]
    if missing := [label for label in wanted if label not in labels]:
        raise ValueError(
            f"{name} lacks the response columns {missing}, and has {labels[:20]}; rename its "
            "columns, or pass an array to read it by position"
        )
    found = [check.numbers(column(labels.index(label)), f"{label!r} in {name}") for label in wanted]
    return np.stack(found, axis=-1) if coordinate is None else found[0]
