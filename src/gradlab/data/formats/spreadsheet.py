"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"(?![-+]?[\d.]+(e[-+]?\d+)?$)[-+=@\t\r]")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if cell != cell:  # NaN
        return ""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
