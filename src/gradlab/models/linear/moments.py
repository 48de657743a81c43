"""Means and covariances: after one pass over the rows, all that J depends on."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from gradlab.models.blas import over_shards, serial_blas
from gradlab.models.losses import Weights

SMALL_WIDTH = 2048  # a dense square matrix this wide is cheap to hold and to factorise
_BLOCK_CELLS = 1 << 16  # a block of rows stays in cache while it is read three times


@dataclass(frozen=True)
class Moments:
    n_rows: int
    # Subtracted from X before summing, or a column such as a timestamp would cancel to noise.
    origin: np.ndarray
    offset: np.ndarray  # the mean of X − origin
    x_variance: np.ndarray
    y_mean: float
    y_variance: float
    xy_covariance: np.ndarray
    # The mean of zzᵀ over the rows z of X − origin: dense, CSR, or None if the rows are cheaper.
    gram: Any
    # √(weight / mean weight). Rows times these have weighted moments as their plain ones.
    root_weights: np.ndarray | None

    @property
    def x_mean(self) -> np.ndarray:
        return self.origin + self.offset

    def rows(self, X: Any) -> Any:
        """Those of which `gram` is the mean product."""
        return weighted(shifted(X, self.origin), self.root_weights)


def measure(X: Any, y: np.ndarray, weights: Weights, widest_gram: float = np.inf) -> Moments:
    n_rows = len(y)
    roots = None if weights is None else np.sqrt(weights / weights.mean())
    with serial_blas as n_threads, np.errstate(over="ignore", invalid="ignore"):
        y_mean = y[0] + np.average(y - y[0], weights=weights)  # exact for a constant target
        y = y - y_mean
        y_offset = np.average(y, weights=weights)  # not quite zero, as y_mean is rounded
        y = weighted(y, roots)
        y_variance = y @ y / n_rows
        origin = _origin(X)
        with_gram = X.shape[1] <= widest_gram and _gram_is_compact(X)
        if sparse.issparse(X):
            sums = _sums(shifted(X, origin), y, roots, with_gram)
        else:
            sums = _sums_by_block(X, origin, y, roots, with_gram, n_threads)
        offset, xy, squares = (total / n_rows for total in sums)
        x_variance = np.maximum((squares.diagonal() if with_gram else squares) - offset**2, 0)
        mean_squares = x_variance.sum() + origin @ origin + y_variance + y_mean**2
    if not np.isfinite(mean_squares):
        raise ValueError("The data holds numbers too large to square: rescale those past 1e150.")
    xy -= offset * y_offset
    gram = squares if with_gram else None
    return Moments(
        n_rows, origin, offset, x_variance, float(y_mean), float(y_variance), xy, gram, roots
    )


def weighted(rows: Any, factors: np.ndarray | None) -> Any:
    """Each row of a matrix, or entry of a vector, times its factor."""
    if factors is None:
        return rows
    return sparse.diags_array(factors) @ rows if sparse.issparse(rows) else (rows.T * factors).T


def shifted(X: Any, origin: np.ndarray) -> Any:
    """X − origin; X itself if the origin is zero. Sparse stays sparse."""
    if not origin.any():
        return X
    if sparse.issparse(X):
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])
    return X - origin


def _origin(X: Any) -> np.ndarray:
    """One of its own values for each column that keeps far from zero, and zero for the rest."""
    sample = X[np.linspace(0, X.shape[0] - 1, 17).astype(int)]
    columns = sample[[0]].nonzero()[1]
    values = sample[:, columns].astype(np.float64)
    values = values.toarray() if sparse.issparse(values) else values
    origin = np.zeros(X.shape[1])
    origin[columns] = np.where(np.abs(values[0]) > 4 * np.ptp(values, axis=0), values[0], 0.0)
    return origin


def _gram_is_compact(X: Any) -> bool:
    """Whether XᵀX is small, or at least not much larger than X."""
    n_rows, width = X.shape
    if not sparse.issparse(X):
        return width <= max(n_rows, 128)
    if width <= SMALL_WIDTH:
        return True
    neighbours = np.bincount(X.indices, minlength=width) * np.diff(X.indptr).max()
    return np.minimum(neighbours, width).sum() <= 8 * X.nnz


def _sums(Z: Any, y: np.ndarray, roots: np.ndarray | None, with_gram: bool) -> list[Any]:
    """The weighted Zᵀ1, Zᵀy and ZᵀZ (or its diagonal). `y` is already times the root weights."""
    Z = weighted(Z, roots)
    if sparse.issparse(Z):
        squares = (Z.T @ Z).tocsr() if with_gram else Z.power(2).sum(axis=0)
    else:
        squares = Z.T @ Z if with_gram else np.einsum("ij,ij->j", Z, Z)
    return [(np.ones(len(y)) if roots is None else roots) @ Z, y @ Z, squares]


def _sums_by_block(
    X: np.ndarray,
    origin: np.ndarray,
    y: np.ndarray,
    roots: np.ndarray | None,
    with_gram: bool,
    n_threads: int,
) -> list[np.ndarray]:
    """`_sums` for Z = X − origin, without a copy of X."""
    width = X.shape[1]
    height = max(_BLOCK_CELLS // width, 512 if with_gram else 1)

    def block_sums(start: int, stop: int) -> list[np.ndarray]:
        Z = shifted(X[start:stop], origin).astype(np.float64, copy=False)
        return _sums(Z, y[start:stop], None if roots is None else roots[start:stop], with_gram)

    @np.errstate(over="ignore", invalid="ignore")  # each thread has its own state
    def shard_sums(start: int, stop: int) -> list[np.ndarray]:
        starts = range(start, stop, height)
        return reduce(_add, (block_sums(first, min(first + height, stop)) for first in starts))

    # Enough rows to be worth a thread, and to outweigh that thread's own Gram matrix.
    least_rows = max(8 * _BLOCK_CELLS // width, width)
    return reduce(_add, over_shards(shard_sums, len(X), least_rows, n_threads))


def _add(totals: list[np.ndarray], parts: list[np.ndarray]) -> list[np.ndarray]:
    for total, part in zip(totals, parts, strict=True):
        total += part
    return totals
