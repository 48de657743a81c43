"""Chooses the figures of a fit."""

from typing import Any

import numpy as np

from gradlab.models.contract import History
from gradlab.reports import trial


def loss_figures(history: History, step_name: str, units: str) -> dict[str, bytes]:
    if not history.curves:
        return {}
    curves = {name: (np.arange(len(curve)), curve) for name, curve in history.curves.items()}
    traces = history.traces
    updates = (traces["update_epochs"], traces["update_loss"]) if "update_loss" in traces else None
    return {
        "plots/loss.png": trial.loss_figure(curves, history.best_step, step_name, units, updates)
    }


def fit_figures(
    estimator: Any,
    names: list[str],
    actual: np.ndarray,
    predicted: np.ndarray,
    units: str,
    split: str,
) -> dict[str, bytes]:
    figures = {
        "plots/predicted_vs_actual.png": trial.predictions_figure(actual, predicted, units, split),
        "plots/residuals.png": trial.residuals_figure(actual, predicted, units, split),
    }
    for kind, attribute in ("weight", "coef_"), ("importance", "feature_importances_"):
        if (values := getattr(estimator, attribute, None)) is not None:
            figures["plots/features.png"] = trial.weights_figure(names, values.ravel(), kind)
    return figures
