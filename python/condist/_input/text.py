"""Catch numbers and dates that were left as text, before they become categories."""

import re
from collections.abc import Sequence

# Enough for grades, months or sites numbered 1, 2, 3; more than this looks like a measurement.
_MAX_INTEGER_LABELS = 20
_MAX_UNREPEATED_INTEGER_LABELS = 5
_LABELS_INSPECTED = 1000

_BLANK = re.compile(r"[-?.*]*|#?n/?a|nan|nat|<na>|null|none|missing|unknown")
_UNIT = r"(\s[a-z°µ/]{1,4})?"
_INTEGER = re.compile(rf"[-+]?\d+{_UNIT}")
_NUMBER = re.compile(rf"[-+\u2212($€£¥₹\s]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%$€£¥₹)\s]*{_UNIT}")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}([t ,].*)?|\d{4}[-/]\d\d?([-/]\d)?"
    r"|(\d+ days? )?\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?"
    rf"|([a-z]+, )?(\d\d?[- ]?)?{_MONTH}\.?[- ]?\d.*"
)


def refuse_disguised_values(labels: Sequence[object], n_rows: int, subject: str) -> None:
    """Raise if most of a column's distinct labels are numbers or dates."""
    texts = [str(label).strip() for label in labels[:_LABELS_INSPECTED]]
    texts = [text for text in texts if not _BLANK.fullmatch(text.lower())]
    max_integers = min(_MAX_INTEGER_LABELS, max(_MAX_UNREPEATED_INTEGER_LABELS, n_rows // 2))
    for kind, pattern in ("dates or times", _DATE), ("numbers", _NUMBER):
        matches = [text for text in texts if pattern.fullmatch(text.lower())]
        non_integers = [text for text in matches if not _INTEGER.fullmatch(text.lower())]
        if 2 * len(matches) > len(texts) and (non_integers or len(matches) > max_integers):
            raise ValueError(
                f"The text in {subject} looks like {kind}, such as "
                f"{(non_integers or matches)[0]!r}. Convert the column, or list it in "
                f"`categorical` if its {len(labels)} distinct values really are categories."
            )
