"""Operations on one row of a matrix, so that each kernel is written once for dense and sparse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types, uint64
from numba.extending import overload
from scipy import sparse

from gradlab.models.compiling import INLINE, prefetch, read_only
from gradlab.models.linear.simd import LINE, load, store, total


class SparseRows(NamedTuple):
    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


Rows = np.ndarray | SparseRows


def as_rows(matrix: Any) -> Rows:
    if not sparse.issparse(matrix):
        return read_only(matrix, float)
    # Unsigned indices spare numba the check for negative ones.
    columns = read_only(matrix.indices, np.int32).view(np.uint32)
    return SparseRows(read_only(matrix.data, float), columns, read_only(matrix.indptr, np.uint64))


def row_dot(rows: Rows, row: int, vectors: np.ndarray, which: int) -> float:
    """rows[row] · vectors[which]"""
    raise TypeError("row_dot runs only inside a kernel")


def row_add(
    rows: Rows, row: int, factor: float, vectors: np.ndarray, which: int, upcoming: int
) -> None:
    """vectors[which] += factor · rows[row], for `padded` vectors, while fetching rows[upcoming]."""
    raise TypeError("row_add runs only inside a kernel")


def row_prefetch(rows: Rows, later: int, soon: int) -> None:
    """Start to fetch two rows. A sparse row takes both turns: first to find it, then to load it."""
    raise TypeError("row_prefetch runs only inside a kernel")


@overload(row_dot, jit_options=INLINE, strict=False)
def _row_dot(rows: Any, row: Any, vectors: Any, which: Any) -> Callable:
    def dense(rows: np.ndarray, row: int, vectors: np.ndarray, which: int) -> float:
        width = rows.shape[1]
        x, w, last = row * width, which * vectors.shape[1], (width - 1) // LINE * LINE
        # Four sums take turns, so that none waits for its last addition.
        a = b = c = load(rows, 0, 0)
        d = load(rows, x + last, width - last) * load(vectors, w + last, width - last)
        for at in range(0, last, LINE):
            a, b, c, d = b, c, d, a + load(rows, x + at, LINE) * load(vectors, w + at, LINE)
        return total((a + b) + (c + d))

    def compressed(rows: SparseRows, row: int, vectors: np.ndarray, which: int) -> float:
        result = 0.0
        for entry in range(rows.starts[uint64(row)], rows.starts[uint64(row + 1)]):
            result += rows.values[entry] * vectors[uint64(which), rows.columns[entry]]
        return result

    return dense if isinstance(rows, types.Array) else compressed


@overload(row_add, jit_options=INLINE, strict=False)
def _row_add(rows: Any, row: Any, factor: Any, vectors: Any, which: Any, upcoming: Any) -> Callable:
    def dense(
        rows: np.ndarray, row: int, factor: float, vectors: np.ndarray, which: int, upcoming: int
    ) -> None:
        width = rows.shape[1]
        x, w = row * width, which * vectors.shape[1]
        for at in range(0, width, LINE):
            prefetch(rows, upcoming * width + at)
            change = load(rows, x + at, width - at) * factor
            store(vectors, w + at, load(vectors, w + at, LINE) + change, LINE)

    def compressed(
        rows: SparseRows, row: int, factor: float, vectors: np.ndarray, which: int, upcoming: int
    ) -> None:
        for entry in range(rows.starts[uint64(row)], rows.starts[uint64(row + 1)]):
            vectors[uint64(which), rows.columns[entry]] += factor * rows.values[entry]

    return dense if isinstance(rows, types.Array) else compressed


@overload(row_prefetch, jit_options=INLINE, strict=False)
def _row_prefetch(rows: Any, later: Any, soon: Any) -> Callable:
    def dense(rows: np.ndarray, later: int, soon: int) -> None:
        width = rows.shape[1]
        for at in range(0, min(width + LINE - 1, 8 * LINE), LINE):  # row_add fetches the rest
            prefetch(rows, soon * width + at)

    def compressed(rows: SparseRows, later: int, soon: int) -> None:
        prefetch(rows.starts, later)
        for entry in rows.starts[uint64(soon)], rows.starts[uint64(soon + 1)]:
            prefetch(rows.values, entry)
            prefetch(rows.columns, entry)

    return dense if isinstance(rows, types.Array) else compressed
