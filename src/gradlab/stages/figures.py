"""Chooses the figures of a fit."""

from gradlab.reports import trial
from gradlab.stages.train import Fit
from gradlab.stages.transform import Features


def loss_figures(fit: Fit, units: str) -> dict[str, bytes]:
    losses = {name: curve for name, curve in fit.record.histories.items() if name.endswith("_loss")}
    if not losses:
        return {}
    traces = fit.history.traces
    updates = (traces["update_epochs"], traces["update_loss"]) if "update_loss" in traces else None
    step_name = "epoch" if updates else "step" if "bias" in fit.history.curves else "tree"
    figure = trial.loss_figure(losses, fit.history.best_step, step_name, units, updates)
    return {"plots/loss.png": figure}


def fit_figures(fit: Fit, features: Features, split: str, units: str) -> dict[str, bytes]:
    scatter = features.y[split], fit.predictions[split], units, split
    figures = {
        "plots/predicted_vs_actual.png": trial.predictions_figure(*scatter),
        "plots/residuals.png": trial.residuals_figure(*scatter),
    }
    for kind, attribute in ("weight", "coef_"), ("importance", "feature_importances_"):
        if (values := getattr(fit.estimator, attribute, None)) is not None:
            names = features.encoder.output_names
            figures["plots/features.png"] = trial.weights_figure(names, values.ravel(), kind)
    return figures
