"""Column names: reading them, checking them against a fit's, and finding a column by one."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

Names = tuple[str, ...] | None


def column_names(table: Any, argument: str) -> Names:
    """The labels of what `as_table` returned, as text. Integers alone only number the columns."""
    if isinstance(table, np.ndarray):
        return None
    if len(table.shape) == 1:
        return (str(table.name),) if table.name and isinstance(table.name, str) else None
    if len(table.columns) and all(isinstance(label, int | np.integer) for label in table.columns):
        return None
    names = tuple(map(str, table.columns))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"{argument} must have unique column names, but two read {repeated!r}.")
    return names


def column_index(key: object, names: Names, width: int, argument: str, table: str) -> int:
    """The position of the column of `table` that `argument` gave by name or by index."""
    if isinstance(key, str) and names is not None and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool) and -width <= key < width:
        return int(key) % width
    named = f"{table} has no column names" if names is None else f"{table} has {list(names)}"
    raise ValueError(
        f"`{argument}` refers to {key!r}, which is not a column: {named}, "
        f"and its indices run from 0 to {width - 1}."
    )


def by_position(
    given: Mapping[Any, Any], names: Names, width: int, argument: str, table: str
) -> list[Any]:
    """One setting per column, from those `given` by name or by index. The others get None."""
    found = {column_index(key, names, width, argument, table): given[key] for key in given}
    if len(found) < len(given):
        raise ValueError(f"`{argument}` refers to a column twice, in {list(given)}.")
    return [found.get(j) for j in range(width)]


def check_names(fitted: Names, given: Names, owner: str) -> None:
    """Use scikit-learn's wording, which its checks and its users' warning filters match."""
    if fitted == given:
        return
    if fitted is None or given is None:
        has, fit = ("has", "without") if fitted is None else ("does not have valid", "with")
        message = f"X {has} feature names, but {owner} was fitted {fit} feature names"
        warnings.warn(message, UserWarning, stacklevel=4)
        return
    details = ""
    for heading, names in (
        ("unseen at fit time", sorted(set(given) - set(fitted))),
        ("seen at fit time, yet now missing", sorted(set(fitted) - set(given))),
    ):
        if names:
            shown = names if len(names) <= 5 else [*names[:5], "..."]
            details += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in shown)
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )
