"""Every metric, defined once: its formula, direction, baseline and resampling terms.

A metric is a formula of the means of a few terms, each of which has a value for every row. Sums of
terms add up over batches and can be reweighted, so the same definition scores a split, a file that
is read piece by piece, and a bootstrap resample.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

SEARCHED_ROWS = 100_000  # a baseline that takes a sort is found on this many evenly spaced rows


@dataclass
class Errors:
    """Predictions beside their targets. Each property is a term."""

    actual: np.ndarray
    predicted: np.ndarray
    tolerance: float  # a hit is within this share of the actual value
    centre: float  # near the target's mean, or its variance would cancel badly

    @cached_property
    def absolute_error(self) -> np.ndarray:
        return np.abs(self.predicted - self.actual)

    @property
    def squared_error(self) -> np.ndarray:
        return np.square(self.absolute_error)

    @property
    def hit(self) -> np.ndarray:
        return self.absolute_error < self.tolerance * np.abs(self.actual)

    @property
    def target(self) -> np.ndarray:
        return self.actual - self.centre

    @property
    def squared_target(self) -> np.ndarray:
        return np.square(self.target)

    @property
    def nonzero(self) -> np.ndarray:
        return self.actual != 0

    @property
    def relative_error(self) -> np.ndarray:
        return self.absolute_error / np.where(self.nonzero, np.abs(self.actual), np.inf)

    @property
    def median_error(self) -> np.ndarray:
        """The median plus each row's influence on it, so that a reweighted mean follows it."""
        width = min(0.5, len(self.actual) ** (-1 / 3))  # as Hall and Sheather choose it
        low, median, high = np.quantile(self.absolute_error, [0.5 - width, 0.5, 0.5 + width])
        above = self.absolute_error > median
        return median + (above - above.mean()) * (high - low) / (2 * width)

    def means(self, terms: Iterable[str]) -> dict[str, float]:
        return {term: float(np.mean(getattr(self, term))) for term in terms}


@dataclass(frozen=True)
class Baseline:
    """The constant prediction that is best for a metric."""

    name: str
    of: Callable[[np.ndarray, float], float]  # the training targets and the tolerance


def _sorted_sample(target: np.ndarray) -> np.ndarray:
    return np.sort(target[:: -(-len(target) // SEARCHED_ROWS)])


def _least_relative_error(target: np.ndarray, _: float) -> float:
    values = _sorted_sample(target)
    weights = np.cumsum(1 / np.where(values != 0, np.abs(values), np.inf))
    return values[np.searchsorted(weights, weights[-1] / 2)]


def _least_median_error(target: np.ndarray, _: float) -> float:
    """The middle of the shortest range that holds half of the values."""
    values = _sorted_sample(target)
    lows, highs = values[: len(values) - len(values) // 2], values[len(values) // 2 :]
    shortest = np.argmin(highs - lows)
    return (lows[shortest] + highs[shortest]) / 2


def _most_hits(target: np.ndarray, tolerance: float) -> float:
    values = _sorted_sample(target)
    reach = tolerance * np.abs(values)
    starts, ends = np.sort(values - reach), np.sort(values + reach)
    tried = np.nextafter(starts, np.inf)
    return tried[np.argmax(np.searchsorted(starts, tried) - np.searchsorted(ends, tried, "right"))]


MEAN = Baseline("mean", lambda target, _: target.mean())
MEDIAN = Baseline("median", lambda target, _: np.median(target))


@dataclass(frozen=True)
class Metric:
    terms: tuple[str, ...]
    formula: Callable[..., Any] = lambda mean: mean  # of the terms' means: numbers or arrays
    baseline: Baseline = MEAN
    higher_is_better: bool = False
    is_share: bool = False  # has no units
    has_log_form: bool = True  # is also taken of log(1 + target)

    def of(self, means: Mapping[str, Any]) -> Any:
        """NaN where it is not defined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*(np.asarray(means[term]) for term in self.terms))


def _r2(squared_error: np.ndarray, target: np.ndarray, squared_target: np.ndarray) -> np.ndarray:
    variance = squared_target - target**2
    # A constant target has no variance to explain: only a perfect prediction of it scores.
    return np.where(variance > 0, 1 - squared_error / variance, squared_error == 0)


METRICS = {
    "rmse": Metric(("squared_error",), np.sqrt),
    "mae": Metric(("absolute_error",), baseline=MEDIAN),
    "r2": Metric(
        ("squared_error", "target", "squared_target"), _r2, higher_is_better=True, is_share=True
    ),
    "accuracy": Metric(
        ("hit",),
        baseline=Baseline("constant", _most_hits),
        higher_is_better=True,
        is_share=True,
        has_log_form=False,
    ),
    "mse": Metric(("squared_error",)),
    "mape": Metric(  # over the rows whose target is not zero
        ("relative_error", "nonzero"),
        np.divide,
        Baseline("constant", _least_relative_error),
        is_share=True,
        has_log_form=False,
    ),
    "median_error": Metric(("median_error",), baseline=Baseline("constant", _least_median_error)),
}


def metrics_for(in_log_units: bool) -> dict[str, Metric]:
    """By the names that they are logged under, after the split's."""
    if in_log_units:
        return {f"log_{name}": metric for name, metric in METRICS.items() if metric.has_log_form}
    return METRICS


def terms_of(metrics: Iterable[Metric]) -> list[str]:
    return list(dict.fromkeys(term for metric in metrics for term in metric.terms))


def scores(errors: Errors, metrics: Mapping[str, Metric]) -> dict[str, float]:
    means = errors.means(terms_of(metrics.values()))
    return {name: float(metric.of(means)) for name, metric in metrics.items()}
