"""The metrics of a set of predictions."""

import math

import numpy as np
from sklearn import config_context
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score


def scores(
    actual: np.ndarray, predicted: np.ndarray, tolerance: float | None = None
) -> dict[str, float]:
    """With a tolerance, also the accuracy: the share of rows predicted to within it."""
    with config_context(assume_finite=True, skip_parameter_validation=True):
        mse = mean_squared_error(actual, predicted)
        found = {"mse": mse, "rmse": math.sqrt(mse), "mae": mean_absolute_error(actual, predicted)}
        if len(actual) > 1:
            found["r2"] = r2_score(actual, predicted)
    if tolerance is not None:
        found["accuracy"] = np.mean(np.abs(predicted - actual) < tolerance * np.abs(actual))
    return {name: float(value) for name, value in found.items()}
