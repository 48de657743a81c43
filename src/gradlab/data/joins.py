"""Matching rows with a lookup table, which never adds or loses one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.values.reading import Columns, Values


@dataclass
class Lookup:
    keys: pa.ChunkedArray
    columns: dict[str, Values]

    def joined(self, join: str, keys: pa.ChunkedArray) -> tuple[Columns, int]:
        """This table's columns for the rows with these keys, and how many have no match."""
        positions = self.positions(keys)
        columns: Columns = {(join, n): _taken(v, positions) for n, v in self.columns.items()}
        return columns, int(np.count_nonzero(positions < 0))

    def positions(self, keys: pa.ChunkedArray) -> np.ndarray:
        """Each key's row in this table, or -1. A blank key matches nothing."""
        if keys.type == pa.int64() and self._rows_by_key is not None:
            low, rows = self._rows_by_key
            found, done = np.empty(len(keys), np.int32), 0
            for chunk in keys.chunks:
                # Keys below the range wrap round to huge ones, and all meet the -1 at the end.
                slots = (chunk.fill_null(low - 1).to_numpy() - low).view(np.uint64)
                slots = np.minimum(slots, len(rows) - 1).view(np.int64)
                found[done : done + len(chunk)] = rows.take(slots)
                done += len(chunk)
            return found
        own = self.keys
        if keys.type != own.type:
            keys, own = keys.cast(pa.string()), own.cast(pa.string())
        return pc.index_in(keys, own.combine_chunks(), skip_nulls=True).fill_null(-1).to_numpy()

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
        low, high = pc.min_max(self.keys).as_py().values()
        if high - low > 8 * len(self.keys) + 100_000 or abs(low) > 2**62:
            return None
        rows, done = np.full(high - low + 2, -1, np.int32), 0
        for keys in self.keys.chunks:
            rows[keys.to_numpy() - low] = np.arange(done, done + len(keys), dtype=np.int32)
            done += len(keys)
        return low, rows


def _taken(values: Values, positions: np.ndarray) -> Values:
    """The values at these positions, with blanks at -1."""
    if isinstance(values, pd.Categorical):
        codes = np.append(values.codes, values.codes.dtype.type(-1))[positions]
        return pd.Categorical.from_codes(codes, dtype=values.dtype, validate=False)
    if positions.min(initial=0) < 0:
        values = np.append(values, np.array(None, "M8[us]" if values.dtype.kind == "M" else float))
    return values[positions]
