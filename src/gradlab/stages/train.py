"""Fits a job's models, together where they can share the work."""

import inspect
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from gradlab.config.estimators import build_estimator, estimator_class
from gradlab.config.schema import ModelSpec
from gradlab.histories import record_history
from gradlab.models.base import Estimator
from gradlab.models.contract import DivergenceError, History, OnProgress, TrainingData
from gradlab.record import Record
from gradlab.stages.transform import Features

PREDICTIONS_AT_ONCE = 30_000_000  # bounds their memory when many trials share a fit


@dataclass
class Fit:
    estimator: Any  # None if it diverged
    history: History
    step_name: str
    record: Record
    message: str = ""  # why it diverged
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # by split, as modelled


def summary_settings(model: ModelSpec) -> ModelSpec:
    """The model with only the settings that its summary depends on."""
    needed = getattr(estimator_class(model.target), "prepare_params", ())
    return replace(model, params={key: model.params[key] for key in model.params if key in needed})


def summarise(features: Features, model: ModelSpec) -> Any:
    """The one pass over the rows that fits then share: bins, or XᵀX."""
    is_ours = issubclass(estimator_class(model.target), Estimator)
    return build_estimator(model).prepare(features.for_training) if is_ours else None


def train(
    features: Features, summary: Any, models: Sequence[ModelSpec], on_progress: OnProgress
) -> Iterator[Fit]:
    estimators = [build_estimator(model) for model in models]
    data, step_name = features.for_training, getattr(estimators[0], "step_name", "step")
    start = time.perf_counter()
    if isinstance(estimators[0], Estimator):
        results = estimators[0].fit_together(estimators, data, summary, on_progress)
    else:
        results = [_fit_alone(estimator, data) for estimator in estimators]
    seconds = (time.perf_counter() - start) / len(models)

    at_once = max(1, PREDICTIONS_AT_ONCE // sum(map(len, features.y.values())))
    for first in range(0, len(results), at_once):
        fits = [_as_fit(one, data, step_name, seconds) for one in results[first : first + at_once]]
        _predict([fit for fit in fits if fit.estimator is not None], features)
        yield from fits


def _fit_alone(estimator: Any, data: TrainingData) -> Any:
    try:
        if "X_val" in inspect.signature(estimator.fit).parameters:
            return estimator.fit(data.X, data.y, X_val=data.X_val, y_val=data.y_val)
        return estimator.fit(data.X, data.y)
    except DivergenceError as divergence:
        return divergence


def _as_fit(result: Any, data: TrainingData, step_name: str, seconds: float) -> Fit:
    if isinstance(result, DivergenceError):
        fit = Fit(None, result.history, step_name, record_history(result.history), str(result))
    else:
        history = getattr(result, "history_", History("converged"))
        fit = Fit(result, history, step_name, record_history(history))
    if isinstance(result, Estimator):  # nothing repeatable is known of a foreign one's work
        fit.record.metrics["cost"] = result.cost(data.X)
    fit.record.metrics["train_seconds"] = seconds
    return fit


def _predict(fits: list[Fit], features: Features) -> None:
    estimators = [fit.estimator for fit in fits]
    for name, X in features.X.items():
        if estimators and isinstance(estimators[0], Estimator):
            columns = estimators[0].predict_together(estimators, X)
        else:
            columns = [estimator.predict(X) for estimator in estimators]
        for fit, column in zip(fits, columns, strict=True):
            fit.predictions[name] = np.asarray(column, np.float64)
