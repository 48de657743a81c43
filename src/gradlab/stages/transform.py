"""Encodes each split as its estimator needs it, learning from the training rows only."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gradlab.config.schema import PreprocessingSpec
from gradlab.data.encoding import Encoder
from gradlab.data.table import Table
from gradlab.models.contract import TrainingData
from gradlab.models.losses import Weights
from gradlab.serving.target import modelled_target
from gradlab.stages.split import BySplit


@dataclass(frozen=True)
class Features:
    X: dict[str, Any]  # by split
    y: dict[str, np.ndarray]  # as it is modelled
    weights: dict[str, Weights]
    encoder: Encoder
    spec: PreprocessingSpec

    @property
    def for_training(self) -> TrainingData:
        """Test rows are no part of it, so no fit can see them."""
        rows = self.X["train"], self.y["train"], self.X.get("val"), self.y.get("val")
        return TrainingData(*rows, self.weights["train"], self.weights.get("val"))


def transform(table: Table, rows: BySplit, spec: PreprocessingSpec, log_target: bool) -> Features:
    columns = table.frame[table.features].reset_index(drop=True)
    train = columns.iloc[rows["train"]]
    encoder = Encoder.fit(train, spec.categories, spec.impute, spec.scale, spec.tame)
    del train  # or it would stay in memory beside its encoded form
    targets = {name: modelled_target(table.targets(at), log_target) for name, at in rows.items()}
    return Features(
        {name: encoder.transform(columns.iloc[at]) for name, at in rows.items()},
        {name: y for name, (y, _) in targets.items()},
        {name: weights for name, (_, weights) in targets.items()},
        encoder,
        spec,
    )
