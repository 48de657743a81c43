"""Chooses the figures of a fit."""

from typing import Any

import numpy as np

from gradlab.models.contract import History
from gradlab.reports import trial
from gradlab.reports.drivers import Drivers


def loss_figures(history: History, step_name: str, units: str, loss: str) -> dict[str, bytes]:
    if not history.curves:
        return {}
    curves = {name: (np.arange(len(curve)), curve) for name, curve in history.curves.items()}
    traces = history.traces
    updates = (traces["update_epochs"], traces["update_loss"]) if "update_loss" in traces else None
    figure = trial.loss_figure(curves, history.best_step, step_name, units, updates, loss)
    return {"plots/loss.png": figure}


def fit_figures(
    actual: np.ndarray, predicted: np.ndarray, units: str, split: str
) -> dict[str, bytes]:
    return {
        "plots/predicted_vs_actual.png": trial.predictions_figure(actual, predicted, units, split),
        "plots/residuals.png": trial.residuals_figure(actual, predicted, units, split),
    }


def feature_figures(estimator: Any, names: list[str]) -> dict[str, bytes]:
    for kind, attribute in ("importance", "feature_importances_"), ("weight", "coef_"):
        values = np.ravel(getattr(estimator, attribute, ()))
        if len(values) == len(names):
            return {"plots/features.png": trial.weights_figure(names, values, kind)}
    return {}


def driver_figures(drivers: Drivers) -> dict[str, bytes]:
    figures = {"plots/contributions.png": trial.drivers_figure(drivers)}
    if drivers.effects:
        figures["plots/effects.png"] = trial.effects_figure(drivers)
    return figures
