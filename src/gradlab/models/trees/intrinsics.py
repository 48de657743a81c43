"""The vector comparison that binning rests on, which numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gradlab.models.compiling import address_of, intrinsic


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
