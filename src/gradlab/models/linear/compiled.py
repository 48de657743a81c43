"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

from gradlab.models.compiling import cached

_KERNEL: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}

# For the parts of inner loops: no call, and no counting of references to arrays.
INLINE: Any = _KERNEL | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
inlined: Any = njit(**INLINE)


def kernel(function: Callable[..., Any]) -> Any:
    return cached(function, **_KERNEL)
