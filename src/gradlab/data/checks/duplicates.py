"""Finding source rows that are identical, or differ only in a row id."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.selection import is_row_id, is_text_id
from gradlab.data.values.cells import quick_cast
from gradlab.data.values.reading import Values


def find_duplicates(columns: Mapping[str, Values], own_rows: int) -> np.ndarray | None:
    """A label for each row, equal for identical rows; None when all differ.

    Rows past `own_rows` come from the test file, whose row ids may start again.
    """
    compared = [
        codes for name in columns if (codes := _codes(name, columns[name], own_rows)) is not None
    ]
    if not compared:
        return None
    rows = np.arange(len(compared[0]))  # those that may still have a duplicate
    hashes = np.zeros(len(rows), np.uint64)
    for count, codes in enumerate(compared, 1):
        hashes = pd.util.hash_array(hashes) + pd.util.hash_array(codes[rows])
        if count % 4 == 0 or count == len(compared):  # a few columns set most rows apart
            repeated = pd.Index(hashes).duplicated(keep=False)
            rows, hashes = rows[repeated], hashes[repeated]
            if not len(rows):
                return None
    labels = np.arange(len(compared[0]))
    labels[rows] = len(labels) + pd.factorize(hashes)[0]
    return pd.factorize(labels)[0]


def count_copies(labels: np.ndarray | None) -> int:
    """How many rows repeat an earlier one."""
    return 0 if labels is None else len(labels) - int(np.count_nonzero(np.bincount(labels)))


def _codes(name: str, values: Values, own_rows: int) -> np.ndarray | None:
    """Numbers that are equal where the values are; None for a row id."""
    if isinstance(values, pa.ChunkedArray):
        whole = quick_cast(values, pa.int64())
        values = (pc.dictionary_encode(values) if whole is None else whole).to_pandas().values
    if isinstance(values, pd.Categorical):
        return None if is_text_id(name, len(values.categories), own_rows) else values.codes
    return None if values.dtype.kind != "M" and is_row_id(name, values[:own_rows]) else values
