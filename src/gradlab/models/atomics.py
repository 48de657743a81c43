"""The instructions that threads share work by, which numba has no name for."""

import sys
from typing import Any

from numba import types

from gradlab.models.compiling import intrinsic


def _first(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@intrinsic
def atomic_add(_: Any, counter: Any, amount: Any) -> Any:
    """Add to an array's first int64 as one step, and return what it was."""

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


yield_core = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)
