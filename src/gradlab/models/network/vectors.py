"""The two vector operations that a network's arithmetic comes down to, on flat float32 arrays.

At these sizes they outrun BLAS, and each sum has one order, whatever rows it is computed with.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

from gradlab.models.compiling import intrinsic, part

SLOT = 4  # the floats that one look-up yields
PADDING = 32  # layers are widened with zeros to a multiple of this, and batches likewise

# A tile of a product must fit into the vector registers.
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_HAS_AVX512 = "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES)
_TILE_ROWS, _TILE_COLUMNS = (8, 32) if _HAS_AVX512 else (4, 16)


def padded(size: int) -> int:
    return -(-size // PADDING) * PADDING


@part
def multiply(
    product: np.ndarray,
    start: np.ndarray,
    left: np.ndarray,
    row_stride: int,
    term_stride: int,
    right: np.ndarray,
    n_rows: int,
    n_terms: int,
    n_columns: int,
) -> None:
    """product[i, j] = start[j] + Σₖ left[i · row_stride + k · term_stride] · right[k, j].

    Rows are computed in whole tiles, so `product` and `left` need room for a padded count.
    """
    for column in range(0, n_columns, _TILE_COLUMNS):
        for row in range(0, n_rows, _TILE_ROWS):
            _multiply_tile(
                (product, row * n_columns + column),
                (start, column),
                (left, row * row_stride),
                (right, column),
                (row_stride, term_stride, n_terms, n_columns),
            )


@intrinsic
def _multiply_tile(_: Any, product: Any, start: Any, left: Any, right: Any, sizes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors = _Vectors(context, builder, _TILE_COLUMNS)
        product, start, left, right = map(vectors.address, signature.args[:4], arguments)
        row_stride, term_stride, n_terms, n_columns = cgutils.unpack_tuple(builder, arguments[4])

        def moved(address: Any, count: Any, stride: Any) -> Any:
            return builder.gep(address, [builder.mul(count, stride)])

        rows = [cgutils.intp_t(row) for row in range(_TILE_ROWS)]
        sums = [cgutils.alloca_once(builder, vectors.kind) for _ in rows]
        for total in sums:
            builder.store(vectors.load(start), total)
        with cgutils.for_range(builder, n_terms) as term:
            factors = moved(left, term.index, term_stride)
            line = vectors.load(moved(right, term.index, n_columns))
            for row, total in zip(rows, sums, strict=True):
                factor = builder.load(moved(factors, row, row_stride))
                builder.store(vectors.add(builder.load(total), vectors.times(factor, line)), total)
        for row, total in zip(rows, sums, strict=True):
            vectors.store(builder.load(total), moved(product, row, n_columns))

    return types.none(product, start, left, right, sizes), generate


@intrinsic
def mix(_: Any, result: Any, a: Any, x: Any, b: Any, y: Any) -> Any:
    """result = a · x + b · y, for the SLOT floats at each of three (array, index) pairs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vectors = _Vectors(context, builder, SLOT)
        result, x, y = map(vectors.address, signature.args[::2], arguments[::2])
        terms = map(vectors.times, arguments[1::2], map(vectors.load, (x, y)))
        vectors.store(vectors.add(*terms), result)

    return types.none(result, types.float32, x, types.float32, y), generate


class _Vectors:
    """Emits LLVM's instructions for vectors of one size."""

    def __init__(self, context: Any, builder: Any, size: int) -> None:
        self.context, self.builder = context, builder
        self.kind = ir.VectorType(ir.FloatType(), size)

    def address(self, kind: Any, array_and_index: Any) -> Any:
        array, index = cgutils.unpack_tuple(self.builder, array_and_index)
        data = self.context.make_array(kind[0])(self.context, self.builder, array).data
        return self.builder.gep(data, [index])

    def load(self, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, self.kind.as_pointer()), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, self.kind.as_pointer()), align=4)

    def add(self, left: Any, right: Any) -> Any:
        return self.builder.fadd(left, right, flags=["contract"])  # a · b + c may be fused

    def times(self, number: Any, vector: Any) -> Any:
        first = self.builder.insert_element(self.kind(None), number, cgutils.int32_t(0))
        all_first = ir.VectorType(cgutils.int32_t, self.kind.count)(None)
        repeated = self.builder.shuffle_vector(first, first, all_first)
        return self.builder.fmul(repeated, vector, flags=["contract"])
