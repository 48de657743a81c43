"""How the kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))

_KERNEL: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# For the parts of inner loops: no call, and no counting of references to arrays.
INLINE: Any = _KERNEL | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
inlined: Any = njit(**INLINE)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the result on disk where that is possible."""
    # numba's cache would not notice an edit to a part that lives in another file.
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = njit(**_KERNEL)(function)
    with suppress(RuntimeError):  # no folder can be written to
        compiled.enable_caching()
    return compiled
