"""An axis: its range, its ticks, and where a value falls on it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gradlab.reports.style import brief, shortened

MARGIN = 0.04  # of the range, left free at each end
LARGEST = 1e250  # leaves room to compute with the range


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    log: bool = False

    @classmethod
    def spanning(cls, values: ArrayLike, label: str, log: bool = False, ticks: int = 7) -> Self:
        """An axis over the finite values, with at most about `ticks` round ticks."""
        shown = np.asarray(values, np.float64)
        shown = shown[np.isfinite(shown) & ((shown > 0) | (not log))]
        shown = shown.clip(1 / LARGEST if log else -LARGEST, LARGEST)
        low, high = (float(shown.min()), float(shown.max())) if shown.size else (1.0, 1.0)
        if high - low <= 1e-12 * abs(high) + (0 if log else 1 / LARGEST):
            room = abs(high) / 10 if abs(high) >= 1 / LARGEST else 1
            low, high = low - room, high + room
        if log:
            room = 10 ** (MARGIN * (math.log10(high) - math.log10(low)))
            low, high = low / room, high * room
        else:
            low, high = low - MARGIN * (high - low), high + MARGIN * (high - low)
        choose = _log_ticks if log and high > 8 * low else _even_ticks
        label = f"{label} (log scale)" if log else label
        return cls(label, low, high, choose(low, high, ticks), log)

    @classmethod
    def of_names(cls, names: Sequence[str], label: str = "", letters: int = 24) -> Self:
        """An axis with the names at 0, 1, 2 and so on."""
        ticks = tuple((n, shortened(brief(name), letters)) for n, name in enumerate(names))
        return cls(label, -0.5, len(names) - 0.5, ticks)

    def thinned(self, most: int) -> Self:
        return replace(self, ticks=self.ticks[:: math.ceil(len(self.ticks) / most)])

    def place(self, values: ArrayLike) -> np.ndarray:
        """Positions from 0 to 1. What lies far outside is drawn in, to stay drawable."""
        at, low, high = np.asarray(values, np.float64), self.low, self.high
        with np.errstate(all="ignore"):
            if self.log:
                at, low, high = np.log(np.maximum(at, 0)), math.log(low), math.log(high)
            return np.minimum(np.maximum((at - low) / (high - low), -100), 100)

    def value_at(self, share: float) -> float:
        if self.log:
            return self.low ** (1 - share) * self.high**share
        return self.low + share * (self.high - self.low)


def spans(values: ArrayLike, ratio: float) -> bool:
    """Whether the positive values differ in size by that ratio, and so may suit a log axis."""
    positive = np.asarray(values)[np.asarray(values) > 0]
    return positive.size > 0 and bool(positive.max() / ratio >= positive.min())


def _even_ticks(low: float, high: float, most: int) -> tuple[tuple[float, str], ...]:
    least_step = (high - low) / most
    power = math.floor(math.log10(least_step))
    step = next(
        unit * 10.0**power for unit in (1, 2, 5, 10) if unit >= least_step / 10.0**power - 1e-9
    )
    power = math.floor(math.log10(step) + 1e-9)
    size = math.floor(math.log10(max(abs(low), abs(high))))
    # Just enough digits to tell neighbours apart.
    form = f",.{max(0, -power)}f" if -5 < size < 7 else f".{max(1, size - power + 1)}g"
    values = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return tuple((value, _plain_exponent(format(value, form))) for value in values)


def _log_ticks(low: float, high: float, most: int) -> tuple[tuple[float, str], ...]:
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high))
    decades = math.log10(high) - math.log10(low)
    units = (1, 2, 5) if 3 * decades <= most + 1 else (1, 3) if 2 * decades <= most else (1,)
    powers = range(first, last + 1, math.ceil(decades / most))
    every = (unit * 10.0**power for power in powers for unit in units)
    values = [value for value in every if low <= value <= high]
    if all(1e-4 <= value < 1e7 for value in values):
        return tuple((value, f"{value:,.7g}") for value in values)
    return tuple((value, _plain_exponent(f"{value:.0e}")) for value in values)


def _plain_exponent(number: str) -> str:
    """5e8 for 5e+08."""
    return re.sub(r"e\+?(-?)0?", r"e\1", number)
