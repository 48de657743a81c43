"""What drives a model: its contributions by column, and how it moves with its top features."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gradlab.data.rows import Rows
from gradlab.reports.drivers import Drivers, Effect
from gradlab.serving.contributions import NotExplainable
from gradlab.serving.model import Model

SAMPLE_ROWS = 256
TOP_FEATURES = 4
MOST_VALUES = 12  # at which an effect is shown
_AVERAGED_ROWS = 100


def drivers_of(model: Model, sample: Rows, target: str) -> Drivers | None:
    try:
        parts = model.contributions(sample)
    except NotExplainable:
        return None
    importance = {name: float(np.abs(values).mean()) for name, values in parts.by_column.items()}
    effects = []
    for column in sorted(importance, key=importance.__getitem__, reverse=True)[:TOP_FEATURES]:
        features = [name for name, source in model.recipe.sources.items() if source == column]
        if features and importance[column] > 0:
            # Of a date's parts, the one that matters most.
            tried = (_effect(model, sample, feature, target) for feature in features)
            effects.append(max(tried, key=lambda effect: np.ptp(effect.predictions or [0])))
    return Drivers(parts.scale.format(target), importance, [one for one in effects if one.values])


def _effect(model: Model, sample: Rows, feature: str, target: str) -> Effect:
    """Partial dependence: the mean prediction when every row is given one value."""
    column = sample.features[feature].dropna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = column.value_counts()
        values = counts.index[counts > 0][:MOST_VALUES].tolist()
    elif column.nunique() <= MOST_VALUES:
        values = sorted(column.astype(float).unique().tolist())
    else:
        levels = np.linspace(0.025, 0.975, MOST_VALUES)
        values = np.unique(np.quantile(column.astype(float), levels, method="nearest")).tolist()
    n_rows = min(_AVERAGED_ROWS, len(sample.features))
    repeated = np.tile(np.arange(n_rows), len(values))
    features = sample.features.iloc[repeated].reset_index(drop=True)
    features[feature] = pd.Series(np.repeat(values, n_rows)).astype(column.dtype)
    exposure = None if sample.exposure is None else sample.exposure[repeated]
    predicted = model.columns(replace(sample, features=features, exposure=exposure))["prediction"]
    return Effect(feature, target, values, predicted.reshape(-1, n_rows).mean(axis=1).tolist())
