"""Raw rows in, predictions in the target's own units out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gradlab.data.recipe import Recipe
from gradlab.data.rows import Rows
from gradlab.errors import UserError
from gradlab.serving.contributions import Contributions, contributions_of
from gradlab.serving.expected import expected_values
from gradlab.serving.intervals import Intervals
from gradlab.serving.member import Member, blended
from gradlab.serving.target import to_target_units


@dataclass(frozen=True)
class Calibration:
    """What is learned from a model's errors. A final model takes over that of its trial."""

    smearing: float | None = None  # for a log target
    intervals: Intervals | None = None


@dataclass(frozen=True, repr=False)
class Model:
    recipe: Recipe
    members: list[Member]
    log_target: bool
    calibration: Calibration = field(default_factory=Calibration)
    accuracy_tolerance: float = 0.15

    def predict(
        self,
        rows: pd.DataFrame,
        *,
        interval: float | None = None,
        contributions: bool = False,
        expected: bool = False,
    ) -> Any:
        """An array of predictions; or with any option, a DataFrame with the further columns.

        Parameters
        ----------
        rows : raw rows, with the columns of the training table.
        interval : a level such as 0.9, which adds `lower` and `upper`.
        contributions : adds `contribution.start`, and `contribution.<column>` for each column.
        expected : for a log target, adds the mean, whose total is right.
        """
        if not hasattr(rows, "columns"):
            raise UserError(f"predict takes a DataFrame of raw rows, not a {type(rows).__name__}.")
        read = self.recipe.apply(rows, for_scoring=False)
        columns = self.columns(read, interval, contributions, expected)
        if interval is None and not (contributions or expected):
            return columns["prediction"]
        return pd.DataFrame(columns, read.features.index)

    def columns(
        self,
        rows: Rows,
        interval: float | None = None,
        contributions: bool = False,
        expected: bool = False,
    ) -> dict[str, np.ndarray]:
        """The output for rows that the recipe has read."""
        weights = [member.weight for member in self.members]
        modelled, spread = blended(weights, [one.predict(rows.features) for one in self.members])
        predicted = to_target_units(modelled, rows, self.log_target)
        columns = {"prediction": predicted}
        if expected:
            columns["expected"] = expected_values(predicted, self._smearing())
        if interval is not None:
            ends = self._intervals().around(rows, predicted, spread, interval)
            columns["lower"], columns["upper"] = ends
        if contributions:
            parts = self.contributions(rows)
            columns["contribution.start"] = parts.start
            for name, values in parts.by_column.items():
                # A column of the user's may itself be called "start".
                columns[f"contribution.{name}{'_' * (name == 'start')}"] = values
        return columns

    def contributions(self, rows: Rows) -> Contributions:
        return contributions_of(self.members, self.recipe, rows, self.log_target)

    def __repr__(self) -> str:
        members = (f"{one.weight:.2f} × {type(one.estimator).__name__}" for one in self.members)
        return f"<gradlab model: {' + '.join(members)}>"

    def _smearing(self) -> float:
        if not self.log_target:
            raise UserError("Only a model of a log target has an `expected` beside its prediction.")
        if self.calibration.smearing is None:
            raise UserError(
                "This model is from gradlab 0.1, and has no `expected`. Train it again."
            )
        return self.calibration.smearing

    def _intervals(self) -> Intervals:
        if self.calibration.intervals is None:
            raise UserError(
                "This model has no intervals: it had too few validation rows, or is from gradlab "
                "0.1. Train it again, with split.val above 0."
            )
        return self.calibration.intervals
