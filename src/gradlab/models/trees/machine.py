"""The few machine instructions that numba has no name for."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gradlab.models.compiling import address_of, intrinsic


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 as one step, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), generate


@intrinsic
def atomic_write(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set an int64. A thread that sees it also sees all that this one wrote before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], address, "release", 8)

    return types.none(array, types.intp, types.int64), generate


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    """Read an int64 that another thread may be changing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address_of(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def float_bits(_: Any, number: Any) -> Any:
    """A float64's bits as an int64. Positive numbers keep their order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic
def count_reached(_: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of the 16 float64s from `start` on are <= the value, by one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), 16)
        address = builder.bitcast(
            address_of(context, builder, signature, arguments), vector.as_pointer()
        )
        values = vector(None)
        for lane in range(16):
            values = builder.insert_element(values, arguments[2], cgutils.int32_t(lane))
        reached = builder.fcmp_ordered("<=", builder.load(address, align=8), values)
        flags = builder.zext(builder.bitcast(reached, ir.IntType(16)), ir.IntType(64))
        return builder.ctpop(flags)

    return types.int64(array, types.intp, types.float64), generate


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


yield_core = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)
