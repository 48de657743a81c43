"""How one prediction arose."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gradlab.data.scoring import read_row
from gradlab.errors import UserError
from gradlab.models.mean import MeanRegressor
from gradlab.serving.model import Model


def explain_row(model: Model, rows: Path, number: int) -> str:
    features = read_row(model.recipe, rows, number).features
    encoded, estimator = model.encoder.transform(features), model.estimator
    if hasattr(estimator, "trace"):
        table = _by_tree(estimator.trace(encoded))
    elif hasattr(estimator, "coef_") or isinstance(estimator, MeanRegressor):
        table = _by_feature(estimator, encoded, model.encoder.output_names)
    else:
        raise UserError("Only gradlab's trees and linear models can explain a prediction.")
    values = ", ".join(f"{name} = {_cell(features[name].iloc[0])}" for name in features)
    inverse = " (exp of the last running value, minus 1)" if model.log_target else ""
    prediction = model.predict_features(features)[0]
    return f"\nRow {number}: {values}\n\n{table}\n\nPrediction: {_number(prediction)}{inverse}"


def _by_tree(trace: pd.DataFrame) -> str:
    shown = trace.rename(columns={"prediction": "running"})
    shown.loc[0, ["output", "step"]] = np.nan
    key = "A tree's output estimates target minus prediction, and its step is a share of that.\n"
    return key + shown.to_string(index=False, float_format=_number, na_rep="")


def _by_feature(estimator: Any, encoded: Any, names: list[str]) -> str:
    start = float(np.ravel(estimator.intercept_)[0])
    rows = [("intercept", np.nan, np.nan, start)]
    if hasattr(estimator, "coef_"):
        values = (encoded.toarray() if sparse.issparse(encoded) else np.asarray(encoded))[0]
        weights = np.ravel(estimator.coef_)
        parts = values * weights
        largest_first = [at for at in np.argsort(-np.abs(parts)) if values[at]]
        rows += [(names[at], values[at], weights[at], parts[at]) for at in largest_first]
    table = pd.DataFrame(rows, columns=["feature", "encoded", "weight", "contribution"])
    table["running"] = table["contribution"].cumsum()
    return table.to_string(index=False, float_format=_number, na_rep="")


def _cell(value: Any) -> str:
    return (
        "blank" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)
    )


def _number(value: float) -> str:
    return f"{value:.4f}" if 1e-4 <= abs(value) < 1e9 else f"{value:.4g}"
