"""Matching rows with a lookup table, which never adds or loses one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.reading import Values


@dataclass
class Lookup:
    keys: pa.ChunkedArray
    columns: dict[str, Values]

    def positions(self, keys: pa.ChunkedArray) -> np.ndarray:
        """Each key's row in this table, or -1. A blank key matches nothing."""
        if keys.type == pa.int64() and self._rows_by_key is not None:
            low, rows = self._rows_by_key
            # Keys below the range wrap round to huge ones, and those all meet the -1 at the end.
            slots = (chunk.fill_null(low - 1).to_numpy() - low for chunk in keys.chunks)
            return np.concatenate(
                [rows[np.minimum(s.view(np.uint64), len(rows) - 1)] for s in slots]
            )
        own = self.keys
        if keys.type != own.type:
            keys, own = keys.cast(pa.string()), own.cast(pa.string())
        return pc.index_in(keys, own.combine_chunks(), skip_nulls=True).fill_null(-1).to_numpy()

    def column(self, name: str, positions: np.ndarray) -> Values:
        """The column's values at these positions, with blanks at -1."""
        return pd.api.extensions.take(self.columns[name], positions, allow_fill=True)

    def repeated_key(self) -> object | None:
        keys = self.keys.drop_null()
        if self._rows_by_key is not None and (self._rows_by_key[1] >= 0).sum() == len(keys):
            return None
        values, counts = pc.value_counts(keys).flatten()
        repeated = values.filter(pc.greater(counts, 1))
        return repeated[0].as_py() if len(repeated) else None

    @cached_property
    def _rows_by_key(self) -> tuple[int, np.ndarray] | None:
        """For whole keys that lie close together, a plain array: much faster than hashing."""
        if self.keys.type != pa.int64() or self.keys.null_count:
            return None
        keys = self.keys.to_numpy()
        low, span = int(keys.min()), int(keys.max()) - int(keys.min()) + 1
        if span > 8 * len(keys) + 100_000 or abs(low) > 2**62:
            return None
        rows = np.full(span + 1, -1, np.int32)
        rows[keys - low] = np.arange(len(keys), dtype=np.int32)
        return low, rows
