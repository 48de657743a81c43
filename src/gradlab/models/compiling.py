"""What all kernels share: being compiled once per installation, and prefetching."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

# Callers leave out an intrinsic's first argument, which its stated type does not allow for.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function on its first call, and keep the result on disk where that is possible."""
    # numba's cache notices an edit to the kernel's own file only, not to the parts it calls.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    dispatcher = njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # nowhere to write: compile in each process instead
        dispatcher.enable_caching()
    return dispatcher


@cache
def _checksum(folder: Path) -> int:
    sources = Path(__file__), *sorted(folder.glob("*.py"))
    return zlib.crc32(b"".join(map(Path.read_bytes, sources)))


def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that an intrinsic's first two arguments name: an array and a flat index."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the element at a flat offset into the cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments)
        address = builder.bitcast(address, cgutils.voidptr_t)
        for_reading, near, as_data = (cgutils.int32_t(flag) for flag in (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, near, as_data])

    return types.none(array, types.intp), generate
