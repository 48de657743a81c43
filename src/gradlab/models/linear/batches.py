"""The training rows as stochastic descent reads them."""

from math import ceil

import numpy as np
from scipy import sparse

from gradlab.models.compiling import read_only
from gradlab.models.contract import TrainingData
from gradlab.models.linear.epochs import EpochRows, squared_lengths
from gradlab.models.linear.moments import shifted, weighted
from gradlab.models.linear.rows import as_rows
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
        short_rows = read_only(np.empty((0, 0)))
        if isinstance(rows, np.ndarray) and width <= SHORT_ROW and batch_size == 1:
            short_rows = rows
        y, order = read_only(data.y - y_shift), np.arange(n_rows, dtype=np.uint32)
        weights = (
            None if data.sample_weight is None else data.sample_weight / data.sample_weight.mean()
        )
        row_weights = read_only(np.empty(0) if weights is None else weights)
        self.rows = EpochRows(rows, short_rows, y, row_weights, order, seed, batch_size, block_size)
        self.n_updates, self.n_blocks = ceil(n_rows / batch_size), ceil(n_rows / block_size)
        lengths = np.empty(n_rows)
        squared_lengths(rows, padded(np.zeros((1, width))), lengths)
        # Its weight times its squared length, counting the intercept's column of ones.
        self.longest_row = float(weighted(lengths + 1, weights).max())

    @np.errstate(over="ignore", invalid="ignore")  # a diverged path is dealt with later
    def in_data_units(self, points: np.ndarray) -> np.ndarray:
        """Converts, in place, points that were fitted to these rows."""
        points[..., :-1] *= self.scale
        points[..., -1] += self.y_shift - (points[..., :-1] * self.shift).sum(axis=-1)
        return points
