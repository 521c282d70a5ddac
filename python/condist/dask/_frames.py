# mypy: allow-untyped-calls
"""Dask frames as arrays whose rows still belong together."""

from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from dask.utils import key_split

from .._base import checks as check


def is_frame(value: Any) -> bool:
    return hasattr(value, "to_dask_array")


def as_arrays(frames: dict[str, Any]) -> dict[str, da.Array]:
    """Frames and series, by argument, as arrays that share every step that the frames share.

    Dask's optimiser would give each its own copy of a shuffle, and so its own order of rows. That
    can happen even when they are optimised together, so it sees only what they are all cut from.
    """
    parts = [frame.to_delayed(optimize_graph=False) for frame in _narrowed([*frames.values()])]
    lengths = compute(*([delayed(len)(part) for part in own] for own in parts))
    arrays = {}
    for (name, frame), own, rows in zip(frames.items(), parts, lengths, strict=True):
        width = () if frame.ndim == 1 else (len(frame.columns),)
        chunks = [
            da.from_delayed(delayed(check.numbers)(part, name), (count, *width), np.float64)
            for part, count in zip(own, rows, strict=True)
        ]
        arrays[name] = da.concatenate(chunks)
    return arrays


def _narrowed(frames: list[Any]) -> list[Any]:
    """Selections from one frame, rewritten so that its other columns are never read."""
    from dask.dataframe import DataFrame
    from dask.dataframe.dask_expr._expr import Projection

    if len(frames) == 1:
        return [frames[0].simplify()]
    selections = [frame.expr for frame in frames]
    if not all(isinstance(s, Projection) and s.frame.ndim == 2 for s in selections):
        return frames
    if len({selection.frame._name for selection in selections}) > 1:
        return frames
    wanted = dict.fromkeys(column for selection in selections for column in selection.columns)
    source = DataFrame(selections[0].frame)[list(wanted)].simplify()
    return [source[selection.operand("columns")] for selection in selections]


def refuse_separate_shuffles(arrays: dict[str, da.Array]) -> None:
    """A shuffle on disk, the default without a cluster, orders its rows anew on every run."""
    shuffles = {name: _disk_shuffles(array) for name, array in arrays.items()}
    for name, own in shuffles.items():
        if own != shuffles["x"]:
            raise ValueError(
                f"x and {name} do not come from the same merge, shuffle or sort, so their rows "
                "cannot be paired. Pass them as columns of one Dask frame, such as "
                "frame[['a', 'b']] and frame['y'], without converting them to arrays."
            )


def _disk_shuffles(array: da.Array) -> set[str]:
    steps = {key[0] for key in array.dask if isinstance(key, tuple)}
    return {step for step in steps if key_split(step) == "diskshuffle"}
