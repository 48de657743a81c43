"""Trials made from predictions of known quality, with scikit-learn's scores."""

from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from gradlab.metrics import METRICS, Errors
from gradlab.verdict.candidates import TrialResult
from gradlab.verdict.resampling import error_sums, resampling_units

ACTUAL = np.random.default_rng(0).normal(10, 2, 2000)


def sums_of(units, actual, predicted):
    return error_sums(
        units, {False: Errors(actual, predicted, 0.15, actual.mean())}, {False: METRICS}
    )


def trial(settings, noise=1.0, *, draw=0, rows=slice(1000), groups=None, model="sgd", **changes):
    """A trial whose errors have the standard deviation `noise`. Equal draws err alike."""
    name = " ".join(f"{key}={value}" for key, value in settings.items())
    ids, actual = np.arange(len(ACTUAL))[rows], ACTUAL[rows]
    predicted = actual + noise * np.random.default_rng(draw + 1).normal(size=len(ACTUAL))[rows]
    metrics = {"cost": 1.0, "steps": 100}
    for prefix, guess in ("", predicted), ("baseline_", np.full_like(actual, 10)):
        for measure, score in [
            ("rmse", root_mean_squared_error(actual, guess)),
            ("mae", mean_absolute_error(actual, guess)),
            ("r2", r2_score(actual, guess)),
        ]:
            for split, factor in ("train", 0.9), ("val", 1), ("test", 1.03):
                metrics[f"{prefix}{split}_{measure}"] = score * factor
    steps = np.arange(101)
    loss = noise**2 / 2 + (2 - noise**2 / 2) * np.exp(-steps / (8 * noise))
    fields = {
        "outcome": "converged",
        "curves": {"train_loss": (steps, 0.9 * loss), "val_loss": (steps, loss)},
        "errors": sums_of(resampling_units(ids, actual, groups), actual, predicted),
        "data": "table",
        "metrics": metrics | changes.pop("metrics", {}),
    }
    settings = {key: str(value) for key, value in settings.items()}
    return TrialResult(name, name, settings, settings.get("model", model), **fields | changes)


def diverged(settings, limit=0.7):
    curve = np.arange(6), 2 * 9.0 ** np.arange(6)
    return TrialResult(
        str(settings),
        str(settings),
        {key: str(value) for key, value in settings.items()},
        "sgd",
        "diverged",
        "The loss grew.",
        {"max_stable_rate": limit},
        {"train_loss": curve, "val_loss": curve},
    )


def failed(settings, message="Out of memory."):
    return replace(diverged(settings), outcome="failed", message=message, metrics={}, curves={})


def rate_sweep():
    noises = {0.0001: 1.9, 0.001: 1.5, 0.003: 1.2, 0.01: 1.02, 0.1: 1.0, 0.3: 1.01}
    return [
        *(diverged({"model.learning_rate": rate}) for rate in (10, 2)),
        *(
            trial({"model.learning_rate": rate}, noise, draw=draw, metrics={"cost": 1 / rate})
            for draw, (rate, noise) in enumerate(noises.items())
        ),
    ]


def grid_sweep():
    return [
        trial(
            {"model.learning_rate": rate, "model.n_trees": trees, "model.max_depth": depth},
            0.8 + 1 / (1 + rate * trees * depth / 4),
            draw=draw,
            model="boosting",
            metrics={"cost": trees * depth},
        )
        for draw, (rate, trees, depth) in enumerate(
            product([0.01, 0.03, 0.1, 0.3], [50, 100, 200, 400], [2, 4, 6])
        )
    ]
