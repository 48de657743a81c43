"""Vectors of floats for kernels, with `+`, and `*` by a vector or a number.

LLVM vectorises a plain loop only when it is long, and most rows are short. With plain loops,
stochastic descent takes 1.8 times as long on 5 or 20 columns, and 1.15 times on 50 or on sparse
rows. Arrays are contiguous, and are indexed as if flat.
"""

import operator
from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import lower_builtin, models, register_model, type_callable

from gradlab.models.compiling import CACHE_LINE, address_of, aligned_zeros, intrinsic

LINE = CACHE_LINE // 8  # floats in a cache line

Definition = tuple[Any, Callable]  # a signature, and what emits its code


class _Vector(types.Type):
    def __init__(self, size: int) -> None:
        super().__init__(f"float64x{size}")
        self.in_llvm = ir.VectorType(ir.DoubleType(), size)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.in_llvm))


def padded(matrix: np.ndarray) -> np.ndarray:
    """A copy whose rows start on a cache line, and are filled up to the end of one with zeros."""
    n_rows, width = matrix.shape
    result = aligned_zeros(n_rows, ceil(width / LINE) * LINE)
    result[:, :width] = matrix
    return result


def loader(size: int) -> Any:
    """`load(array, index, count)` for vectors of this size: `count` elements, then zeros."""
    vector = _Vector(size)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        operands = (address, int32_t(8), _first(builder, arguments[2], size), vector.in_llvm(None))
        return _call(builder, f"llvm.masked.load.v{size}f64.p0", vector.in_llvm, *operands)

    @intrinsic
    def load(_: Any, array: Any, index: Any, count: Any) -> Definition:
        return vector(array, types.int64, types.int64), emit

    return load


load = loader(LINE)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Definition:
    """The vector's first `count` elements."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        size = vector.in_llvm.count
        address = _address(context, builder, signature, arguments)
        operands = (arguments[2], address, int32_t(8), _first(builder, arguments[3], size))
        _call(builder, f"llvm.masked.store.v{size}f64.p0", ir.VoidType(), *operands)

    return types.void(array, types.int64, vector, types.int64), emit


@intrinsic
def total(_: Any, vector: Any) -> Definition:
    """The sum of the elements, by adding halves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while half := sums.type.count // 2:
            places = ir.VectorType(int32_t, half)
            low = builder.shuffle_vector(sums, sums, places(list(range(half))))
            high = builder.shuffle_vector(sums, sums, places(list(range(half, 2 * half))))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, int32_t(0))

    return types.float64(vector), emit


def _define(operation: Callable, instruction: Callable) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Vector) and right in (left, types.float64) else None

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        left, right = operands
        if right.type != left.type:
            right = _repeated(builder, right, left.type.count)
        return instruction(builder, left, right, flags=["contract"])  # a · b + c may be fused

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, _Vector, types.Any)(emit)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.mul, ir.IRBuilder.fmul)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(address_of(context, builder, signature, arguments), voidptr_t)


def _first(builder: Any, count: Any, size: int) -> Any:
    """A mask of the first `count` elements."""
    places = ir.VectorType(ir.IntType(64), size)(list(range(size)))
    return builder.icmp_signed("<", places, _repeated(builder, count, size))


def _repeated(builder: Any, scalar: Any, size: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, size)(None), scalar, int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(int32_t, size)(None))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(get_or_insert_function(builder.module, kind, name), operands)
