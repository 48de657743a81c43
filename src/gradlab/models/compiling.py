"""All the numba plumbing: compiling once per installation, threads, and arrays for kernels."""

import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, Literal

import joblib
import numba
import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock

from gradlab.models import hashing

CACHE_LINE = 64  # bytes

# Callers leave out an intrinsic's first argument, which its stated type does not allow for.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

# numba wraps a signed index around when it is negative; an unsigned one spares that test.
unsigned = np.uint64

# Without the runtime (`_nrt`) code cannot allocate, and slices cost no reference counting, which
# threads would otherwise contend for.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Parts of kernels, which only compiled code can call.
_PART: Any = _OPTIONS | {"no_cpython_wrapper": True}
INLINE: Any = _PART | {"forceinline": True}
part: Any = njit(**_PART)
inlined: Any = njit(**INLINE)
# For a thin layer over large parts: numba optimises all that lies below each function once more.
spliced: Any = njit(**_PART, inline="always")
summing: Any = njit(**_PART, fastmath={"reassoc"})  # lets a sum of floats vectorise

splitmix64 = inlined(hashing.splitmix64)


def kernel(*signature: Any, allocates: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that Python calls: on first use, and once per installation.

    With a signature there is only that version, and arguments are converted to it. Without one,
    each mix of argument types is compiled apart, and other kernels can call the function too.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # numba's cache notices an edit to the kernel's own file only, not to the parts it calls.
        function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
        dispatcher = njit(nogil=True, **_OPTIONS | {"_nrt": allocates})(function)
        with suppress(RuntimeError):  # nowhere to write: compile in each process instead
            dispatcher.enable_caching()
        return _with_one_version(dispatcher, signature) if signature else dispatcher

    return decorate


def _with_one_version(dispatcher: Any, signature: tuple[Any, ...]) -> Callable[..., Any]:
    compiled = threading.Event()

    @wraps(dispatcher.py_func)
    def call(*arguments: Any) -> Any:
        if not compiled.is_set():
            with global_compiler_lock:  # many threads may arrive at once
                if not compiled.is_set():
                    dispatcher.compile(signature)
                    dispatcher.disable_compile()
                    compiled.set()
        return dispatcher(*arguments)

    return call


@cache
def _checksum(folder: Path) -> int:
    sources = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    return zlib.crc32(b"".join(map(Path.read_bytes, sources)))


def thread_count() -> int:
    """As many threads as numba is set to use, but no more than there are cores to run them."""
    try:
        numba.threading_layer()
    except ValueError:
        # Asking numba would start its threads, and a forked child's parallel code would then abort.
        return min(numba.config.NUMBA_NUM_THREADS, usable_cores())  # type: ignore[attr-defined]
    return min(numba.get_num_threads(), usable_cores())


usable_cores: Callable[[], int] = cache(joblib.cpu_count)  # within affinity and container limits


def readable(dtype: Any, ndim: int, layout: Literal["A", "C"] = "C") -> types.Array:
    """The type of an argument that a kernel only reads. Layout "A" takes any strides."""
    return types.Array(dtype, ndim, layout, readonly=True, aligned=layout == "C")


def read_only(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A contiguous read-only view: numba would compile again for any other kind of array."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def aligned_zeros(n_rows: int, width: int, dtype: Any = np.float64) -> np.ndarray:
    """A matrix that starts on a cache line, so that no vector straddles two."""
    n_bytes = n_rows * width * np.dtype(dtype).itemsize
    space = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    start = -space.ctypes.data % CACHE_LINE
    return space[start : start + n_bytes].view(dtype).reshape(n_rows, width)


def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that an intrinsic's first two arguments name: an array and a flat index."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the element at a flat offset into the cache. It cannot fault.

    Without it, boosting on a million rows takes nearly twice as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = address_of(context, builder, signature, arguments)
        address = builder.bitcast(address, cgutils.voidptr_t)
        for_reading, near, as_data = (cgutils.int32_t(flag) for flag in (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, near, as_data])

    return types.none(array, types.intp), generate
