"""How the kernels are compiled, and the few machine instructions that numba has no name for."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

# numba wraps a signed index around when it is negative; an unsigned one spares that test.
unsigned = np.uint64

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    # Without the runtime (`_nrt`) a kernel cannot allocate, and slices cost no reference counting,
    # which threads would otherwise contend for.
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return njit(**options)


# Parts of kernels, which only compiled code can call.
part = _compiler(no_cpython_wrapper=True)
inlined = _compiler(no_cpython_wrapper=True, forceinline=True)
summing = _compiler(no_cpython_wrapper=True, fastmath={"reassoc"})
# Callers leave out an intrinsic's first argument, which its stated type does not allow for.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


def kernel(*signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function that Python calls: on first use, once per installation.

    With a signature there is only that version, and arguments are converted to it.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        # numba's cache notices an edit to the kernel's own file only, not to the parts it calls.
        function.__qualname__ += f"_{_SOURCES:08x}"

        @cache
        def compiled() -> Any:
            dispatcher = _compiler(nogil=True)(function)
            with suppress(RuntimeError):  # nowhere to write: compile in each process instead
                dispatcher.enable_caching()
            if signature:
                dispatcher.compile(signature)
                dispatcher.disable_compile()
            return dispatcher

        return lambda *arguments: compiled()(*arguments)

    return decorate


def readable(dtype: Any, ndim: int, layout: Literal["A", "C"] = "C") -> types.Array:
    """The type of an argument that a kernel only reads. Layout "A" takes any strides."""
    return types.Array(dtype, ndim, layout, readonly=True, aligned=layout == "C")


def aligned_zeros(n_lines: int, length: int) -> np.ndarray:
    """int64s that start on a cache line, so that no vector straddles two."""
    padded = np.zeros(n_lines * length + 8, np.int64)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + n_lines * length].reshape(n_lines, length)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that numba types alike whether or not the array may be written to."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 as one step, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), generate


@intrinsic
def atomic_write(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set an int64. A thread that sees it also sees all that this one wrote before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], address, "release", 8)

    return types.none(array, types.intp, types.int64), generate


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    """Read an int64 that another thread may be changing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the element at a flat offset into the cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        for_reading, near, as_data = (cgutils.int32_t(flag) for flag in (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, near, as_data])

    return types.none(array, types.intp), generate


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
            _address(context, builder, signature, arguments), vector.as_pointer()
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
