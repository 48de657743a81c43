"""Raw rows as a model takes them, and what a weight and an exposure may be."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from gradlab.errors import UserError


@dataclass(frozen=True)
class Rows:
    """None stands for a column that the model or the input does not have, and NaN for a blank."""

    features: pd.DataFrame
    target: np.ndarray | None = None
    weight: np.ndarray | None = None
    exposure: np.ndarray | None = None

    def at(self, position: int) -> "Rows":
        one = slice(position, position + 1)
        numbers = (self.target, self.weight, self.exposure)
        features = self.features.iloc[one].reset_index(drop=True)
        return Rows(features, *(None if column is None else column[one] for column in numbers))


def check_range(role: Literal["weight", "exposure"], column: pd.Series, source: str = "") -> None:
    """The column's index holds the row numbers to name."""
    wrong = column[~(column >= 0 if role == "weight" else column > 0)]
    if len(wrong):
        value = "blank" if np.isnan(wrong.iloc[0]) else f"{wrong.iloc[0]:g}"
        more = f" (and {len(wrong) - 1:,} more)" if len(wrong) > 1 else ""
        raise UserError(
            f"{f'{source}, row' if source else 'Row'} {wrong.index[0]}{more}: '{column.name}' is "
            f"{value}, but the {role} must be {'0 or more' if role == 'weight' else 'above 0'}."
            + ("" if source else " Correct it, or drop it with a rule in dataset.cleaning.")
        )
