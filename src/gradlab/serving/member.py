"""One fitted estimator with its encoder. A model is the weighted sum of one or more."""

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
        return np.asarray(self.estimator.predict(self.encoder.transform(features)), np.float64)
