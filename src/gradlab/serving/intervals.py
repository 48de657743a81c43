"""Prediction intervals, by normalised conformal prediction (Papadopoulos et al. 2008).

An interval is the prediction plus the likely size of its error times two quantiles of error ÷ size,
which come from rows that neither the model nor the sizes were learned from.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gradlab.data.rows import Rows
from gradlab.errors import UserError
from gradlab.models.losses import Weights
from gradlab.serving.error_sizes import Clues, ErrorSizes

FEWEST_ROWS = 8
MOST_ROWS = 20_000  # more would cost time, and move no quantile that is asked for
MOST_QUANTILES = 1999  # enough for a level of 0.999
_PARTS, _FEW_ROWS = 4, 2000  # halves of so few rows would learn too little

Limits = tuple[float | None, float | None]  # a target's natural range


@dataclass(frozen=True)
class Intervals:
    sizes: ErrorSizes  # in the units that were modelled
    quantiles: np.ndarray  # of error ÷ size, evenly spaced
    limits: Limits
    log_target: bool
    most_exposure: float | None = None  # of the rows that it was calibrated on

    @classmethod
    def fit(
        cls,
        rows: Rows,
        predicted: np.ndarray,
        spread: np.ndarray,
        unit_of_row: np.ndarray,
        limits: Limits,
        log_target: bool,
    ) -> Self | None:
        """On rows that did not train the model. Each row's size is learned from other units."""
        assert rows.target is not None
        part_of_row = unit_of_row % (_PARTS if len(predicted) < _FEW_ROWS else 2)
        if len(predicted) < FEWEST_ROWS or np.ptp(part_of_row) == 0:
            return None
        centre = _centre(predicted, limits, log_target)
        most_exposure = None if rows.exposure is None else float(rows.exposure.max())
        errors = (_on_scale(rows.target, log_target) - centre) / _growth(rows, most_exposure)
        clues = Clues.of(rows.features, _on_scale(predicted, log_target), spread, rows.exposure)
        sizes, of_rows = ErrorSizes.fit(clues, np.abs(errors), part_of_row)
        quantiles = _evenly_spaced(errors / of_rows, rows.weight)
        return cls(sizes, quantiles, limits, log_target, most_exposure)

    def supports(self, level: float) -> bool:
        return self._rank(level) >= 1

    def around(
        self, rows: Rows, predicted: np.ndarray, spread: np.ndarray, level: float
    ) -> tuple[np.ndarray, ...]:
        """The lower and upper ends, in the target's units."""
        if not 0 < level < 1:
            raise UserError(f"interval must lie between 0 and 1, such as 0.9, not {level:g}.")
        if not self.supports(level):
            n = len(self.quantiles)
            highest = math.floor(1000 * (n - 1) / (n + 1)) / 1000
            cause = f", from its {n:,} validation rows" if n < MOST_QUANTILES else ""
            raise UserError(
                f"Too few rows for interval={level:g}: this model's reach {highest:g}{cause}."
            )
        if not len(predicted):
            return predicted, predicted
        rank, unlimited = self._rank(level), _on_scale(predicted, self.log_target)
        centre = _centre(predicted, self.limits, self.log_target)
        clues = Clues.of(rows.features, unlimited, spread, rows.exposure)
        size = self.sizes.predict(clues) * _growth(rows, self.most_exposure)
        ends = (centre + size * self.quantiles[at] for at in (rank - 1, -rank))
        return tuple(np.clip(np.expm1(e) if self.log_target else e, *self.limits) for e in ends)

    def _rank(self, level: float) -> int:
        """Counted from either end. A new row is as likely to take any of n + 1 places."""
        return math.floor((len(self.quantiles) + 1) * (1 - level) / 2 + 1e-9)


def natural_range(targets: Sequence[Any]) -> Limits:
    """A target that never changes sign keeps it, and shares stay shares."""
    low, high = min(map(np.min, targets)), max(map(np.max, targets))
    if low >= 0:
        return 0.0, 1.0 if 0.9 <= high <= 1 else None
    return None, 0.0 if high <= 0 else None


def _centre(predicted: np.ndarray, limits: Limits, log_target: bool) -> np.ndarray:
    """Within the limits, or a prediction far beyond them would leave no width at all."""
    return _on_scale(np.clip(predicted, *limits), log_target)


def _on_scale(values: np.ndarray, log_target: bool) -> np.ndarray:
    return np.log1p(values) if log_target else values


def _growth(rows: Rows, most_exposure: float | None) -> Any:
    """Chance errors grow as the root of the exposure. Past the largest that was seen, where a
    wrong rate may be the greater part, they are taken to grow in proportion."""
    if rows.exposure is None or most_exposure is None:
        return 1
    return np.sqrt(rows.exposure * np.maximum(1, rows.exposure / most_exposure))


def _evenly_spaced(ratios: np.ndarray, weights: Weights) -> np.ndarray:
    """Few equal rows are simply sorted. Rows of uneven weight are worth fewer, by Kish's count."""
    order = np.argsort(ratios)
    weights = np.ones(len(ratios)) if weights is None else weights[order]
    count = int(np.clip(round(weights.sum() ** 2 / np.square(weights).sum()), 1, MOST_QUANTILES))
    below = np.arange(1, count + 1) / (count + 1) * weights.sum()
    return ratios[order[np.searchsorted(np.cumsum(weights), below)]]
