"""The training rows as stochastic descent reads them."""

from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from gradlab.models.compiling import kernel, read_only
from gradlab.models.contract import TrainingData
from gradlab.models.linear.epochs import EpochRows, squared_lengths
from gradlab.models.linear.moments import shifted, weighted
from gradlab.models.linear.rows import Rows, SparseRows, as_rows
from gradlab.models.linear.simd import padded
from gradlab.models.linear.updates import SHORT_ROW

_BLOCK_ROWS = 1024


class Batches:
    """The rows (X − shift) · scale and the target y − y_shift, in one seeded order of batches."""

    def __init__(
        self,
        data: TrainingData,
        shift: np.ndarray,
        scale: np.ndarray,
        y_shift: float,
        seed: int,
        batch_size: int,
    ) -> None:
        self.shift, self.scale, self.y_shift = shift, scale, y_shift
        X = shifted(data.X, shift)
        if (scale != 1).any():
            X = X @ sparse.diags_array(scale) if sparse.issparse(X) else X * scale
        rows, (n_rows, width) = as_rows(X), X.shape
        batch_size = min(batch_size, n_rows)
        block_size = ceil(_BLOCK_ROWS / batch_size) * batch_size
        parts = _in_two_parts(X, rows, _n_short_columns(X) if batch_size == 1 else 0)
        y, order = read_only(data.y - y_shift), np.arange(n_rows, dtype=np.uint32)
        given = data.sample_weight
        weights = None if given is None else given / given.mean()
        self.rows = EpochRows(rows, *parts, y, weights, order, seed, batch_size, block_size)
        self.n_updates, self.n_blocks = ceil(n_rows / batch_size), ceil(n_rows / block_size)
        lengths = np.empty(n_rows)
        squared_lengths(rows, padded(np.zeros((1, width))), lengths)
        # Its weight times its squared length, counting the intercept's column of ones.
        self.longest_row = float(weighted(lengths + 1, weights).max())

    @np.errstate(over="ignore", invalid="ignore")  # a diverged path is dealt with later
    def in_data_units(self, points: np.ndarray) -> np.ndarray:
        """Converts, in place, points that were fitted to these rows."""
        rescaled, moved = np.flatnonzero(self.scale != 1), np.flatnonzero(self.shift)
        points[..., rescaled] *= self.scale[rescaled]
        points[..., -1] += self.y_shift - (points.take(moved, -1) * self.shift[moved]).sum(axis=-1)
        return points


def _n_short_columns(X: Any) -> int:
    """How many of the first columns to keep in registers, such as numbers before one-hot blocks."""
    if not sparse.issparse(X):
        return X.shape[1] if X.shape[1] <= SHORT_ROW else 0
    well_filled = (X[:256, :SHORT_ROW].toarray() != 0).mean(axis=0) >= 1 / 4
    return int(np.logical_and.accumulate(well_filled).sum())


def _in_two_parts(X: Any, rows: Rows, width: int) -> tuple[np.ndarray, SparseRows | None]:
    """The first columns as a dense matrix, and those of a sparse one that follow."""
    if isinstance(rows, np.ndarray):
        return read_only(rows[:, :width]), None
    short_rows = np.zeros((X.shape[0], width))
    if not width:
        return read_only(short_rows), rows
    rest = SparseRows(*map(np.empty_like, rows))  # with room to spare
    _split(rows, short_rows, rest)
    return read_only(short_rows), SparseRows(*map(read_only, rest))


@kernel()
def _split(rows: SparseRows, short_rows: np.ndarray, rest: SparseRows) -> None:
    """Several times faster than slicing with SciPy."""
    rest.starts[0] = n_kept = 0
    for row in range(len(short_rows)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            column, value = rows.columns[entry], rows.values[entry]
            if column < short_rows.shape[1]:
                short_rows[row, column] = value
            else:
                rest.columns[n_kept], rest.values[n_kept] = column, value
                n_kept += 1
        rest.starts[row + 1] = n_kept
