"""One fitted estimator with its encoder. A model is the weighted sum of one or more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gradlab.data.encoding import Encoder


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    estimator: Any
    name: str = ""
    weight: float = 1.0

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        """In the units that were modelled, and before its weight."""
        if not len(features):
            return np.empty(0)
        return np.asarray(self.estimator.predict(self.encoder.transform(features)), np.float64)


def blended(weights: Sequence[float], predictions: Sequence[np.ndarray]) -> tuple[Any, Any]:
    """The weighted mean of members' predictions, and their mean distance from it."""
    pairs = list(zip(weights, predictions, strict=True))
    mean = sum(weight * predicted for weight, predicted in pairs)
    return mean, sum(weight * np.abs(predicted - mean) for weight, predicted in pairs)
