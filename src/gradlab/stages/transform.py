"""Encodes each split as its estimator needs it, learning from the training rows only."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gradlab.config.schema import PreprocessingSpec
from gradlab.data.encoding import Encoder
from gradlab.data.table import Table
from gradlab.models.contract import TrainingData
from gradlab.record import Record
from gradlab.stages.split import Split


@dataclass(frozen=True)
class Features:
    X: dict[str, Any]  # by split
    y: dict[str, np.ndarray]  # as it is modelled: log(1 + target) for a log target
    encoder: Encoder
    record: Record

    @property
    def for_training(self) -> TrainingData:
        """Test rows are no part of it, so no fit can see them."""
        return TrainingData(self.X["train"], self.y["train"], self.X.get("val"), self.y.get("val"))


def transform(table: Table, split: Split, spec: PreprocessingSpec, log_target: bool) -> Features:
    columns = table.frame[table.features].reset_index(drop=True)
    target = table.frame[table.target].to_numpy()
    if log_target:
        target = np.log1p(target)
    train = columns.iloc[split.rows["train"]]
    encoder = Encoder.fit(train, spec.categories, spec.impute, spec.scale, spec.tame)
    del train  # or it would stay in memory beside its encoded form
    return Features(
        {name: encoder.transform(columns.iloc[at]) for name, at in split.rows.items()},
        {name: target[at] for name, at in split.rows.items()},
        encoder,
        Record(metrics={"encoded_columns": len(encoder.output_names)}),
    )
