"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.values import cells
from gradlab.data.values.numbers import ANY_NUMBER

_FORMULA = r"(?s)\s*[-=+@].+"
_MAY_START_FORMULA = np.isin(np.arange(256), list(b"-=+@ \t\r\n"))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    table = [["" if cell != cell else cell for cell in row] for row in rows]  # NaN is a blank
    texts = list({cell for row in table for cell in row if isinstance(cell, str)})
    safe = dict(zip(texts, inert(pa.array(texts, pa.string())).to_pylist(), strict=True))
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [safe[cell] if isinstance(cell, str) else cell for cell in row] for row in table
    )
    return buffer.getvalue()


def inert(values: pa.Array) -> pa.Array:
    """With a ' before any text that a spreadsheet would run as a formula."""
    if not cells.is_text(values):
        return values
    risky = _MAY_START_FORMULA[cells.first_bytes(values)]
    suspects = values.filter(risky)
    is_number = cells.matches(suspects, rf" *(?:{ANY_NUMBER}) *")
    risky[risky] = cells.matches(suspects, _FORMULA) & ~is_number
    if not risky.any():
        return values
    return pc.if_else(risky, pc.binary_join_element_wise("'", values, ""), values)
