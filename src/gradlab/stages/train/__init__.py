"""Fits a job's models, together where they can share the work."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace
from sklearn.utils.validation import has_fit_parameter

from gradlab.config.estimators import build_estimator, estimator_class
from gradlab.config.schema import MemberSpec, ModelSpec
from gradlab.errors import UserError
from gradlab.histories import record_history
from gradlab.models.base import Estimator
from gradlab.models.contract import DivergenceError, History, OnProgress, TrainingData
from gradlab.serving.member import Member
from gradlab.stages.train.fit import Fit, Lesson
from gradlab.stages.transform import Features

PREDICTIONS_AT_ONCE = 30_000_000  # bounds their memory when many trials share a fit


def summary_settings(model: ModelSpec) -> ModelSpec:
    """The model with only the settings that its summary depends on."""
    needed = getattr(estimator_class(model.target), "prepare_params", ())
    return replace(model, params={key: model.params[key] for key in model.params if key in needed})


def summarise(features: Features, model: ModelSpec) -> Any:
    """The one pass over the rows that fits then share: bins, or XᵀX."""
    if not issubclass(estimator_class(model.target), Estimator):
        return None
    return build_estimator(model).prepare(features.for_training)


def train(
    features: Features,
    summary: Any,
    models: Sequence[ModelSpec],
    predicted: Sequence[str],
    is_fold: bool,
    on_progress: OnProgress,
) -> Iterator[Fit]:
    """A fit for each model, with its predictions of the named splits."""
    free = getattr(estimator_class(models[0].target), "free_params", ())

    def shared_settings(model: ModelSpec) -> dict[str, Any]:
        return {key: value for key, value in model.params.items() if key not in free}

    splits = {name: features.X[name] for name in predicted if name in features.X}
    at_once = max(1, PREDICTIONS_AT_ONCE // sum(map(len, features.y.values())))
    for _, group in groupby(models, shared_settings):
        fits = _fit_together(features, summary, list(group), is_fold, on_progress)
        while fits:
            batch, fits = fits[:at_once], fits[at_once:]
            _predict([fit for fit in batch if fit.members], splits)
            yield from batch


def _fit_together(
    features: Features,
    summary: Any,
    models: list[ModelSpec],
    is_fold: bool,
    on_progress: OnProgress,
) -> list[Fit]:
    estimators, data = [build_estimator(model) for model in models], features.for_training
    start = time.perf_counter()
    if isinstance(estimators[0], Estimator):
        results = estimators[0].fit_together(estimators, data, summary, on_progress)
    else:
        # It may stop on validation rows unasked, so those that score a fold are kept from it.
        shown = data._replace(X_val=None, y_val=None) if is_fold else data
        results = [_fit_foreign(estimator, shown) for estimator in estimators]
    seconds = (time.perf_counter() - start) / len(models)

    fits, step_name = [], getattr(estimators[0], "step_name", "step")
    for model, result in zip(models, results, strict=True):
        if isinstance(result, DivergenceError):
            record = record_history(result.history)
            fit = Fit([], [], result.history, step_name, record, str(result))
        else:
            history = getattr(result, "history_", History("converged"))
            best_step = None if data.X_val is None else history.best_step
            spec = MemberSpec(model=model, preprocessing=features.spec)
            members = [Member(features.encoder, result, model.name)]
            lessons = [Lesson(spec, best_step, len(data.y))]
            fit = Fit(members, lessons, history, step_name, record_history(history))
        if isinstance(result, Estimator):  # nothing repeatable is known of a foreign one's work
            fit.record.metrics["cost"] = result.cost(data.X)
        fit.record.metrics["train_seconds"] = seconds
        fit.record.metrics["encoded_columns"] = data.X.shape[1]
        fits.append(fit)
    return fits


def _fit_foreign(estimator: Any, data: TrainingData) -> Any:
    extras: dict[str, Any] = {}
    if data.X_val is not None and has_fit_parameter(estimator, "X_val"):
        extras |= {"X_val": data.X_val, "y_val": data.y_val}
        if data.sample_weight_val is not None and has_fit_parameter(estimator, "sample_weight_val"):
            extras["sample_weight_val"] = data.sample_weight_val
    if data.sample_weight is not None:
        if not has_fit_parameter(estimator, "sample_weight"):
            name = type(estimator).__name__
            raise UserError(f"{name} takes no weights, so it cannot have a weight or an exposure.")
        extras["sample_weight"] = data.sample_weight
    try:
        return estimator.fit(data.X, data.y, **extras)
    except DivergenceError as divergence:
        return divergence


def _predict(fits: list[Fit], splits: dict[str, Any]) -> None:
    estimators = [fit.members[0].estimator for fit in fits]
    for name, X in splits.items():
        if estimators and isinstance(estimators[0], Estimator):
            columns = estimators[0].predict_together(estimators, X)
        else:
            columns = [estimator.predict(X) for estimator in estimators]
        for fit, column in zip(fits, columns, strict=True):
            fit.predictions[name] = np.asarray(column, np.float64)
