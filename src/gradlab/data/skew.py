"""What a linear model needs to cope with skewed numbers and far-out values.

Replacing a skewed column by its logarithm spoils a relation that really is straight. So the column
stays, and a second one lets the model bend the line as far as the training rows ask for.
"""

from typing import NamedTuple

import numpy as np

MIN_SKEWNESS = 1.0
MIN_VALUES = 10  # different ones
MAX_SHARE_OF_ONE_VALUE = 0.75  # beyond it, too few rows would decide the bend
_SAMPLE_ROWS = 50_000


class Bend(NamedTuple):
    """asinh((x - origin) / width) - slope * x: like a logarithm, less its straight part.

    Without that part it is uncorrelated with x, which gradient descent needs.
    """

    origin: float
    width: float
    slope: float

    def of(self, x: np.ndarray) -> np.ndarray:
        return np.arcsinh((x - self.origin) / self.width) - self.slope * x


def learn_shape(column: np.ndarray) -> tuple[tuple[float, float], Bend | None]:
    """The bounds of a column of training values, and its bend if it is skewed."""
    if not len(column := column[~np.isnan(column)]):
        return (0.0, 0.0), None
    low, high = float(column.min()), float(column.max())
    sample = column[:: len(column) // _SAMPLE_ROWS + 1]
    spread = sample.std()
    skewness = np.mean(((sample - sample.mean()) / spread) ** 3) if spread else 0.0
    # A value may lie outside the range by as much again, so that a trend in time goes on.
    bounds = low - (high - low), high + (high - low)
    return bounds, _bend(sample, skewness) if abs(skewness) >= MIN_SKEWNESS else None


def _bend(x: np.ndarray, skewness: float) -> Bend | None:
    _, counts = np.unique(x, return_counts=True)
    if len(counts) < MIN_VALUES or counts.max() > MAX_SHARE_OF_ONE_VALUE * len(x):
        return None
    origin = float(np.quantile(x, 0.01 if skewness > 0 else 0.99))  # the end without a tail
    width = float(np.median(np.abs(x[x != origin] - origin)))
    centred = x - x.mean()
    return Bend(origin, width, float(centred @ Bend(origin, width, 0).of(x) / (centred @ centred)))
