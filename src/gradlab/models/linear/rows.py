"""Operations on one row of a matrix, so that each kernel is written once for dense and sparse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic, overload
from scipy import sparse

# Sums may be regrouped into vector lanes. The grouping depends on the width alone, so results
# repeat; and unlike full fastmath, this keeps infinities and NaN meaningful.
_VECTORISED = {"fastmath": {"reassoc", "contract"}, "forceinline": True, "_nrt": False}


class SparseRows(NamedTuple):
    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


Rows = np.ndarray | SparseRows


def frozen(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """A contiguous read-only view: numba would compile again for any other kind of array."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def as_rows(matrix: Any) -> Rows:
    if not sparse.issparse(matrix):
        return frozen(matrix)
    # Unsigned indices spare numba the check for negative ones.
    columns = frozen(matrix.indices, np.int32).view(np.uint32)
    return SparseRows(frozen(matrix.data), columns, frozen(matrix.indptr, np.uint64))


def row_dot(rows: Rows, row: int, vectors: np.ndarray, which: int) -> float:
    """rows[row] · vectors[which]"""
    raise TypeError("row_dot runs only inside a kernel")


def row_add(rows: Rows, row: int, factor: float, vectors: np.ndarray, which: int) -> None:
    """vectors[which] += factor · rows[row]"""
    raise TypeError("row_add runs only inside a kernel")


def row_prefetch(rows: Rows, row: int) -> None:
    """Start loading a row that will be needed soon."""
    raise TypeError("row_prefetch runs only inside a kernel")


@overload(row_dot, jit_options=_VECTORISED, strict=False)
def _row_dot(rows: Any, row: Any, vectors: Any, which: Any) -> Callable:
    def dense(rows: np.ndarray, row: int, vectors: np.ndarray, which: int) -> float:
        total = 0.0
        for column in range(uint64(rows.shape[1])):
            total += rows[uint64(row), column] * vectors[uint64(which), column]
        return total

    def compressed(rows: SparseRows, row: int, vectors: np.ndarray, which: int) -> float:
        total = 0.0
        for entry in range(rows.starts[uint64(row)], rows.starts[uint64(row + 1)]):
            total += rows.values[entry] * vectors[uint64(which), rows.columns[entry]]
        return total

    return dense if isinstance(rows, types.Array) else compressed


@overload(row_add, jit_options=_VECTORISED, strict=False)
def _row_add(rows: Any, row: Any, factor: Any, vectors: Any, which: Any) -> Callable:
    def dense(rows: np.ndarray, row: int, factor: float, vectors: np.ndarray, which: int) -> None:
        for column in range(uint64(rows.shape[1])):
            vectors[uint64(which), column] += factor * rows[uint64(row), column]

    def compressed(
        rows: SparseRows, row: int, factor: float, vectors: np.ndarray, which: int
    ) -> None:
        for entry in range(rows.starts[uint64(row)], rows.starts[uint64(row + 1)]):
            vectors[uint64(which), rows.columns[entry]] += factor * rows.values[entry]

    return dense if isinstance(rows, types.Array) else compressed


@overload(row_prefetch, jit_options=_VECTORISED, strict=False)
def _row_prefetch(rows: Any, row: Any) -> Callable:
    def dense(rows: np.ndarray, row: int) -> None:
        width = rows.shape[1]
        for column in range(0, min(width, 128), 8):  # the hardware follows a longer row itself
            prefetch(rows, row * width + column)
        prefetch(rows, row * width + width - 1)

    def compressed(rows: SparseRows, row: int) -> None:
        prefetch(rows.values, rows.starts[uint64(row)])
        prefetch(rows.columns, rows.starts[uint64(row)])

    return dense if isinstance(rows, types.Array) else compressed


@intrinsic
def prefetch(_: Any, array: Any, flat_index: Any) -> tuple[Any, Callable]:
    """Ask the processor to bring an element of a contiguous array into its cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to be read, kept close, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *flags])

    return types.void(array, types.intp), emit
