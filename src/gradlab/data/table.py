"""A dataset between ingest and split."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gradlab.data.recipe import Recipe
from gradlab.data.rows import Rows
from gradlab.record import Record


@dataclass
class Table:
    # Indexed by row id. Holds the features (numbers with NaN for blanks, or categories), the
    # float64 target, and the columns that later stages asked for, under the names they used.
    frame: pd.DataFrame
    target: str
    features: list[str]
    held_out: np.ndarray | None  # True for the rows of test_path
    duplicates: np.ndarray | None  # equal for identical source rows; None when all differ
    recipe: Recipe
    record: Record
    weight: str | None = None  # these two name float64 columns of the frame
    exposure: str | None = None
    dates: list[str] = field(default_factory=list)  # the source columns that were read as dates
    for_rules: list[str] = field(default_factory=list)  # columns that only cleaning needs

    def targets(self, at: np.ndarray) -> Rows:
        """The rows at these positions, without their features."""
        names = self.target, self.weight, self.exposure
        numbers = (self.frame[name].to_numpy()[at] if name else None for name in names)
        return Rows(pd.DataFrame(), *numbers)

    def rows(self, at: np.ndarray) -> Rows:
        features = self.frame[self.features].iloc[at].reset_index(drop=True)
        return replace(self.targets(at), features=features)
