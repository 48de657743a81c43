"""Raw rows in, predictions in the target's own units out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gradlab.data.encoding import Encoder
from gradlab.data.recipe import Recipe


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    encoder: Encoder
    estimator: Any
    log_target: bool
    smearing: float | None = None  # see serving/expected.py
    accuracy_tolerance: float = 0.15

    def predict(self, model_input: pd.DataFrame) -> np.ndarray:
        return self.predict_features(self.recipe.apply(model_input, for_scoring=False).features)

    def predict_features(self, features: pd.DataFrame) -> np.ndarray:
        if features.empty:
            return np.empty(0)
        modelled = self.estimator.predict(self.encoder.transform(features))
        return to_target_units(np.asarray(modelled, np.float64), self.log_target)


def to_target_units(modelled: np.ndarray, log_target: bool) -> np.ndarray:
    return np.expm1(modelled) if log_target else modelled
