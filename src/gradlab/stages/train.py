"""Fits a job's models, together where they can share the work."""

import inspect
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from gradlab.config.estimators import build_estimator, estimator_class
from gradlab.config.schema import ModelSpec
from gradlab.models.base import Estimator
from gradlab.models.contract import DivergenceError, History, TrainingData
from gradlab.progress import step_progress
from gradlab.record import Record
from gradlab.stages.histories import record_history
from gradlab.stages.transform import Features

PREDICTIONS_AT_ONCE = 30_000_000  # bounds their memory when many trials share a fit


@dataclass
class Fit:
    estimator: Any  # None if it diverged
    history: History
    record: Record
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # by split, as modelled


def summary_settings(model: ModelSpec) -> ModelSpec:
    """The model with only the settings that its summary depends on."""
    needed = getattr(estimator_class(model.target), "prepare_params", ())
    return replace(model, params={key: model.params[key] for key in model.params if key in needed})


def summarise(features: Features, model: ModelSpec) -> Any:
    """The one pass over the rows that fits then share: bins, or XᵀX."""
    estimator = build_estimator(model)
    return estimator.prepare(features.for_training) if isinstance(estimator, Estimator) else None


def train(features: Features, summary: Any, models: Sequence[ModelSpec]) -> Iterator[Fit]:
    estimators = [build_estimator(model) for model in models]
    data = features.for_training
    start = time.perf_counter()
    if isinstance(estimators[0], Estimator):
        with step_progress(models[0].name) as on_progress:
            results = estimators[0].fit_together(estimators, data, summary, on_progress)
    else:
        results = [_fit_alone(estimator, data) for estimator in estimators]
    seconds = (time.perf_counter() - start) / len(models)

    at_once = max(1, PREDICTIONS_AT_ONCE // sum(map(len, features.y.values())))
    for first in range(0, len(results), at_once):
        fits = [_as_fit(result, data, seconds) for result in results[first : first + at_once]]
        _predict([fit for fit in fits if fit.estimator is not None], features)
        yield from fits


def _fit_alone(estimator: Any, data: TrainingData) -> Any:
    try:
        if "X_val" in inspect.signature(estimator.fit).parameters:
            return estimator.fit(data.X, data.y, X_val=data.X_val, y_val=data.y_val)
        return estimator.fit(data.X, data.y)
    except DivergenceError as divergence:
        return divergence


def _as_fit(result: Any, data: TrainingData, seconds: float) -> Fit:
    if isinstance(result, DivergenceError):
        record = record_history(result.history) | Record(tags={"gradlab.message": str(result)})
        fit = Fit(None, result.history, record)
    else:
        history = getattr(result, "history_", History("converged"))
        fit = Fit(result, history, record_history(history))
        fit.record.metrics["cost"] = _cost(result, fit.record.metrics.get("steps"), data, seconds)
    fit.record.metrics["train_seconds"] = seconds
    return fit


def _cost(estimator: Any, steps: float | None, data: TrainingData, seconds: float) -> float:
    """Roughly the operations that this fit would take alone. Unlike a time, it is repeatable."""
    if not hasattr(estimator, "history_"):
        return seconds * 1e9  # nothing is known of a foreign estimator's work but its time
    n_rows, n_columns = data.X.shape
    one_pass = data.X.nnz if sparse.issparse(data.X) else n_rows * n_columns
    if hasattr(estimator, "max_depth"):
        step = one_pass * (estimator.max_depth or 16)
    elif hasattr(estimator, "batch_size"):
        step = 2 * one_pass
    elif hasattr(estimator, "coef_"):  # through XᵀX where that is smaller than X
        step = min(n_columns**2, 2 * one_pass)
    else:
        return n_rows
    return one_pass * n_columns**0.5 + (steps or 0) * step


def _predict(fits: list[Fit], features: Features) -> None:
    estimators = [fit.estimator for fit in fits]
    for name, X in features.X.items():
        if estimators and isinstance(estimators[0], Estimator):
            columns = estimators[0].predict_together(estimators, X)
        else:
            columns = [estimator.predict(X) for estimator in estimators]
        for fit, column in zip(fits, columns, strict=True):
            fit.predictions[name] = np.asarray(column, np.float64)
