"""Every metric, defined once: its formula, direction, baseline and resampling terms.

A metric is a formula of the weighted means of a few terms, each of which has a value for every row.
Sums of terms add up over batches and can be reweighted, so the same definition scores a split, a
file that is read piece by piece, and a bootstrap resample.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from gradlab.models.losses import Loss, Weights, make_loss, weighted_quantile

SEARCHED_ROWS = 100_000  # a baseline that takes a sort is found on this many evenly spaced rows
# A deviance is infinite for a prediction of 0 or less, which counts as this share of the mean.
LEAST_PREDICTION = 1e-6


@dataclass
class Errors:
    """Predictions beside their targets. Each property is a term."""

    actual: np.ndarray
    predicted: np.ndarray
    tolerance: float  # a hit is within this share of the actual value
    centre: float  # near the target's mean, or its variance would cancel badly
    weights: Weights = None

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

    @cached_property
    def median_error(self) -> np.ndarray:
        """The median plus each row's influence on it, so that a reweighted mean follows it."""
        width = min(0.5, len(self.actual) ** (-1 / 3))  # as Hall and Sheather choose it
        method: Any = "linear" if self.weights is None else "inverted_cdf"
        low, median, high = np.quantile(
            self.absolute_error,
            [0.5 - width, 0.5, 0.5 + width],
            weights=self.weights,
            method=method,
        )
        above = self.absolute_error > median
        return median + (above - self.mean(above)) * (high - low) / (2 * width)

    def term(self, name: str) -> np.ndarray:
        if (loss := _loss_measured_by(name)) is None:
            return getattr(self, name)
        if loss.link == "identity":
            return loss.of_predictions(self.actual, self.predicted)
        positive = np.maximum(self.predicted, LEAST_PREDICTION * self.centre)
        return 2 * loss.of_predictions(self.actual, positive)  # the loss is half the deviance

    def mean(self, values: np.ndarray) -> float:
        if self.weights is None:
            return float(np.mean(values))
        return float((values * self.weights).sum() / self.weights.sum())

    def means(self, terms: Iterable[str]) -> dict[str, float]:
        return {name: self.mean(self.term(name)) for name in terms}


@dataclass(frozen=True)
class Baseline:
    """The constant prediction that is best for a metric."""

    name: str
    of: Callable[[np.ndarray, Weights, float], Any]  # the training targets, weights and tolerance


def _sorted_sample(target: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    every = slice(None, None, -(-len(target) // SEARCHED_ROWS))
    order = np.argsort(target[every])
    return target[every][order], np.ones(len(order)) if weights is None else weights[every][order]


def _least_relative_error(target: np.ndarray, weights: Weights, _: float) -> float:
    values, weights = _sorted_sample(target, weights)
    below = np.cumsum(weights / np.where(values != 0, np.abs(values), np.inf))
    return values[np.searchsorted(below, below[-1] / 2)]


def _least_median_error(target: np.ndarray, weights: Weights, _: float) -> float:
    """The middle of the shortest range that holds half of the weight."""
    values, weights = _sorted_sample(target, weights)
    below = np.cumsum(weights)
    ends = np.searchsorted(below, below - weights + below[-1] / 2)
    highs = np.append(values, np.inf)[ends]
    shortest = np.argmin(highs - values)
    return (values[shortest] + highs[shortest]) / 2


def _most_hits(target: np.ndarray, weights: Weights, tolerance: float) -> float:
    """Sweep along the line, entering and leaving the range in which each row counts as a hit."""
    values, weights = _sorted_sample(target, weights)
    reach, weights = tolerance * np.abs(values), weights * (values != 0)
    edges = np.concatenate([values + reach, values - reach])
    order = np.argsort(edges, kind="stable")
    best = np.argmax(np.cumsum(np.concatenate([-weights, weights])[order])[:-1])
    return edges[order[best : best + 2]].mean()


def _quantile(name: str, level: float) -> Baseline:
    return Baseline(name, lambda target, weights, _: weighted_quantile(target, level, weights))


MEAN = Baseline("mean", lambda target, weights, _: np.average(target, weights=weights))


@dataclass(frozen=True)
class Metric:
    terms: tuple[str, ...]
    formula: Callable[..., Any] = lambda mean: mean  # of the terms' means: numbers or arrays
    baseline: Baseline = MEAN
    higher_is_better: bool = False
    is_share: bool = False  # has no units
    has_log_form: bool = True  # is also taken of log(1 + target)
    loss: Loss | None = None  # the one that it measures, which may limit the target's range

    def of(self, means: Mapping[str, Any]) -> Any:
        """NaN where it is not defined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*(np.asarray(means[term]) for term in self.terms))

    def score(self, errors: Errors) -> float:
        return float(self.of(errors.means(self.terms)))


def _r2(squared_error: np.ndarray, target: np.ndarray, squared_target: np.ndarray) -> np.ndarray:
    variance = squared_target - target**2
    # A constant target has no variance to explain: only a perfect prediction of it scores.
    return np.where(variance > 0, 1 - squared_error / variance, squared_error == 0)


# Every trial logs these. A loss's own metric is logged where that loss is trained on or ranked by.
METRICS = {
    "rmse": Metric(("squared_error",), np.sqrt),
    "mae": Metric(("absolute_error",), baseline=_quantile("median", 0.5)),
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


def measure_of(loss: Loss) -> str:
    """The name of the metric that a loss is judged by."""
    match loss.name:
        case "squared":
            return "rmse"
        case "absolute" | "huber":
            return "mae"
        case "quantile":
            return f"pinball_{loss.parameter:g}"
        case "tweedie":
            return f"tweedie_deviance_{loss.parameter:g}"
    return f"{loss.name}_deviance"


@cache
def _loss_measured_by(measure: str) -> Loss | None:
    if found := re.fullmatch(r"pinball_(0\.\d*[1-9])", measure):
        return make_loss("quantile", quantile=float(found[1]))
    if found := re.fullmatch(r"tweedie_deviance_(1\.\d*[1-9])", measure):
        return make_loss("tweedie", power=float(found[1]))
    if found := re.fullmatch(r"(poisson|gamma)_deviance", measure):
        return make_loss(found[1])
    return None


def metric_named(measure: str) -> Metric | None:
    if (loss := _loss_measured_by(measure)) is None:
        return METRICS.get(measure)
    baseline = _quantile("quantile", loss.parameter) if loss.name == "quantile" else MEAN
    return Metric((measure,), baseline=baseline, loss=loss)


def metrics_named(measures: Iterable[str], in_log_units: bool = False) -> dict[str, Metric]:
    """Of these, the ones that exist in those units."""
    found = {measure: metric_named(measure) for measure in measures}
    return {name: m for name, m in found.items() if m and (m.has_log_form or not in_log_units)}


def terms_of(metrics: Iterable[Metric]) -> list[str]:
    return list(dict.fromkeys(term for metric in metrics for term in metric.terms))


def scores(errors: Errors, metrics: Mapping[str, Metric]) -> dict[str, float]:
    means = errors.means(terms_of(metrics.values()))
    return {name: float(metric.of(means)) for name, metric in metrics.items()}
