"""The formulas of `losses` for kernels.

numba cannot cache a kernel that takes a function as an argument, so a loss is passed as its
`code_of(loss)` and its `parameter`.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba.extending import overload

from gradlab.models.compiling import INLINE, inlined, part
from gradlab.models.losses import LOSS_NAMES, LOSSES, Loss, exp

_SQUARED, _ABSOLUTE, _HUBER, _QUANTILE, _POISSON, _GAMMA, _ = range(len(LOSSES))

_LARGEST_EXPONENT = 700.0
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
# ln 2 in two parts, of which the first is short enough to be multiplied without rounding.
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's lowest bits


def code_of(loss: Loss) -> int:
    return LOSS_NAMES.index(loss.name)


@overload(exp, jit_options=INLINE | {"fastmath": {"contract"}}, strict=False)
def _exp(x: Any) -> Any:
    """The C library's takes one number at a time, which would be most of a deviance's cost."""

    def two_to_the_k_times_a_series(x: float) -> float:
        x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
        rounded = x * (1 / math.log(2)) + _ROUNDER
        k = rounded - _ROUNDER
        remainder, series = x - k * _LN2_HEAD - k * _LN2_TAIL, 0.0
        for coefficient in _TAYLOR:
            series = series * remainder + coefficient
        power_of_two = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52)
        return series * power_of_two.view(np.float64)

    return two_to_the_k_times_a_series


def _value(loss: type[Loss]) -> Any:
    objective, constant_term = inlined(loss.objective), inlined(loss.constant_term)

    def value(y: float, raw: float, parameter: float) -> float:
        return objective(y, raw, parameter) + constant_term(y, parameter)

    value.__qualname__ = f"{loss.name}_value"
    return inlined(value)


def _loop(loss: type[Loss]) -> Any:
    """Each loss has a loop of its own, since one that chose for each row would not vectorise."""
    objective, derivatives = inlined(loss.objective), inlined(loss.derivatives)

    def loop(y: np.ndarray, raw: np.ndarray, parameter: float, out: np.ndarray) -> None:
        for row in range(len(raw)):
            value = objective(y[row], raw[row], parameter)
            gradient, hessian = derivatives(y[row], raw[row], parameter)
            out[0, row], out[1, row], out[2, row] = value, gradient, hessian

    loop.__qualname__ = f"{loss.name}_loop"
    return part(loop)


def _by_code(name: str, functions: Iterable[Any]) -> Any:
    squared, absolute, huber, quantile, poisson, gamma, tweedie = functions

    def chosen(code: int, *arguments: Any) -> Any:
        if code == _SQUARED:
            return squared(*arguments)
        if code == _ABSOLUTE:
            return absolute(*arguments)
        if code == _HUBER:
            return huber(*arguments)
        if code == _QUANTILE:
            return quantile(*arguments)
        if code == _POISSON:
            return poisson(*arguments)
        if code == _GAMMA:
            return gamma(*arguments)
        return tweedie(*arguments)

    chosen.__qualname__ = name
    return inlined(chosen)


# Of (code, y, raw, parameter), for one row.
loss_value = _by_code("loss_value", map(_value, LOSSES))
loss_derivatives = _by_code("loss_derivatives", (inlined(loss.derivatives) for loss in LOSSES))
# Of (code, y, raw, parameter, out), for many: `out` gets objectives, gradients and hessians.
evaluate = _by_code("evaluate", map(_loop, LOSSES))
