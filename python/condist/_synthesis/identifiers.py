"""Refuses text that identifies a row, because a category's labels are copied as they are."""

import re
from collections.abc import Sequence

import numpy as np

from .._base.checks import Indices

# So few labels are a classification, whatever they look like, provided that they repeat.
_FEW_LABELS = 20
_LABELS_INSPECTED = 200
_PERSONAL = re.compile(
    r"\S+@\S+\.\w+|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|(\D{0,3}\d){7,}\D{0,3}", re.I
)
_NAMED = re.compile(
    r"\b((first|last|full|sur|user|nick)?name|id|uuid|e?mail|phone|address|ssn|iban|passport)\b"
)


def refuse_identifiers(name: object, labels: Sequence[object], counts: Indices) -> None:
    """`counts` says how many rows have each label."""
    texts = [label for label, n in zip(labels, counts, strict=True) if n and isinstance(label, str)]
    if not texts:
        return
    inspected, once = texts[:_LABELS_INSPECTED], np.count_nonzero(counts == 1)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(name)).lower()
    many = len(texts) > _FEW_LABELS
    if once > 2 and once > (0.3 if many else 0.6) * counts.sum():
        reason = f"{once} of its {counts.sum()} values occur only once"
    elif 2 * sum(bool(_PERSONAL.fullmatch(text)) for text in inspected) > len(inspected):
        reason = "its values look like addresses or account numbers"
    elif many and _NAMED.search(words):
        reason = f"it is so named, and has {len(texts)} distinct values"
    else:
        return
    raise ValueError(
        f"Column {name!r} of frame seems to hold names or identifiers: {reason}. They would be "
        "copied into the synthetic rows. Drop the column, or list it in `categorical` if its "
        "values are safe to copy."
    )
