"""The few machine instructions that numba has no name for."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gradlab.models.compiling import address_of, intrinsic


def _first(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@intrinsic
def atomic_add(_: Any, counter: Any, amount: Any) -> Any:
    """Add to an array's first int64 as one step, and return what it was. numba has no atomics."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _first(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[1], "seq_cst")

    return types.int64(counter, types.int64), generate


@intrinsic
def atomic_write(_: Any, counter: Any, value: Any) -> Any:
    """A thread that sees the value also sees all that this one wrote before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _first(context, builder, signature, arguments)
        builder.store_atomic(arguments[1], address, "release", 8)

    return types.none(counter, types.int64), generate


@intrinsic
def atomic_read(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_first(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counter), generate


@intrinsic
def count_reached(_: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of the 16 float64s from `start` on are <= the value, by one vector comparison.

    With a plain loop instead, predicting from a wide table takes three times as long.
    """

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


yield_core = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)
