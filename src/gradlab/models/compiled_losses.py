"""The formulas of `losses` for kernels, one row at a time.

numba cannot cache a kernel that takes a function as an argument, so a loss is passed as its
`code_of(loss)` and its `parameter`. The branch is the same for every row, so it costs little.
"""

from typing import Any

from numba import njit

from gradlab.models.losses import (
    LOSS_NAMES,
    Absolute,
    Gamma,
    Huber,
    Loss,
    Poisson,
    Quantile,
    Squared,
    Tweedie,
)

SQUARED, ABSOLUTE, HUBER, QUANTILE, POISSON, GAMMA, TWEEDIE = range(len(LOSS_NAMES))

_formula: Any = njit(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, inline="always")
_part: Any = njit(
    _nrt=False,
    error_model="numpy",
    no_cfunc_wrapper=True,
    no_cpython_wrapper=True,
    forceinline=True,
)


def code_of(loss: Loss) -> int:
    return LOSS_NAMES.index(loss.name)


def _by_code(formula: str) -> Any:
    squared, absolute, huber, quantile, poisson, gamma, tweedie = (
        _formula(getattr(loss, formula))
        for loss in (Squared, Absolute, Huber, Quantile, Poisson, Gamma, Tweedie)
    )

    def chosen(code: int, y: float, raw: float, parameter: float) -> Any:
        if code == SQUARED:
            return squared(y, raw, parameter)
        if code == ABSOLUTE:
            return absolute(y, raw, parameter)
        if code == HUBER:
            return huber(y, raw, parameter)
        if code == QUANTILE:
            return quantile(y, raw, parameter)
        if code == POISSON:
            return poisson(y, raw, parameter)
        if code == GAMMA:
            return gamma(y, raw, parameter)
        return tweedie(y, raw, parameter)

    chosen.__qualname__ = f"loss_{formula}"
    return _part(chosen)


loss_value = _by_code("value")
loss_derivatives = _by_code("derivatives")
