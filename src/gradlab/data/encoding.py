"""From feature columns to what an estimator takes, by statistics of the training rows alone."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gradlab.errors import UserError

MAX_ONE_HOT_WIDTH = 250_000
DENSE_CELLS = 5_000_000  # a larger matrix that is mostly one-hot zeros is kept sparse
BATCH_CELLS = 2_000_000  # bounds scikit-learn's temporary copies
UNSEEN = -1


@dataclass
class Encoder:
    """Its fields are plain values, so it is stored as JSON; the transformer follows from them."""

    categories: str  # one_hot, ordinal, or native: numbers, blanks and categories as they are
    columns: list[str]
    levels: dict[str, list[Any]]  # of each category column, as seen in training
    is_sparse: bool = False
    fill: list[float] = field(default_factory=list)  # for blanks: numbers, then level codes
    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, train: pd.DataFrame, categories: str, impute: str | None, scale: bool) -> Self:
        levels = {name: _levels(train[name]) for name in train.select_dtypes("category")}
        encoder = cls(categories, list(train.columns), levels)
        if categories == "native":
            return encoder
        if categories == "one_hot":
            width = encoder._one_hot_width()
            encoder.is_sparse = width > 2 * train.shape[1] and width * len(train) > DENSE_CELLS
        steps = encoder._unfitted(str(impute), scale).fit(encoder._coded(train)).named_transformers_
        if encoder.numbers:
            encoder.fill += steps["numbers"]["impute"].statistics_.tolist()
            if scale:
                encoder.mean = steps["numbers"]["scale"].mean_.tolist()
                encoder.scale = steps["numbers"]["scale"].scale_.tolist()
        if levels:
            encoder.fill += steps["categories"]["impute"].statistics_.tolist()
        return encoder

    @property
    def numbers(self) -> list[str]:
        return [name for name in self.columns if name not in self.levels]

    @property
    def output_names(self) -> list[str]:
        if self.categories == "native":
            return self.columns
        if self.categories == "ordinal":
            return [*self.numbers, *self.levels]
        one_hot = [f"{name} = {level}" for name, seen in self.levels.items() for level in seen]
        return self.numbers + one_hot

    def transform(self, frame: pd.DataFrame) -> Any:
        if self.categories == "native":
            # Estimators match levels by value, and must not learn which others the file holds.
            kept = {name: frame[name].cat.remove_unused_categories() for name in self.levels}
            numbers = {name: frame[name].astype(np.float64) for name in self.numbers}
            return pd.DataFrame(numbers | kept, columns=self.columns, copy=False)
        rows = max(1, BATCH_CELLS // len(self.columns))
        batches = [slice(start, start + rows) for start in range(0, len(frame), rows)]
        encoded = (self._transformer.transform(self._coded(frame.iloc[at])) for at in batches)
        if self.is_sparse:
            return sparse.vstack(list(encoded), format="csr")
        matrix = np.empty((len(frame), len(self.output_names)))
        for at, batch in zip(batches, encoded, strict=True):
            matrix[at] = batch
        return matrix

    def count_unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        return {name: int((self._codes(frame[name]) == UNSEEN).sum()) for name in self.levels}

    @cached_property
    def _transformer(self) -> ColumnTransformer:
        # Fitted on the one row of fill values, each imputer learns exactly its own again.
        fitted = self._unfitted("mean", bool(self.scale)).fit(np.array([self.fill]))
        if self.scale:
            scaler = fitted.named_transformers_["numbers"]["scale"]
            scaler.mean_, scaler.scale_ = np.array(self.mean), np.array(self.scale)
        return fitted

    def _unfitted(self, impute: str, scale: bool) -> ColumnTransformer:
        numbers = [("impute", SimpleImputer(strategy=impute, copy=False, keep_empty_features=True))]
        if scale:
            numbers.append(("scale", StandardScaler(copy=False)))
        categories = [("impute", SimpleImputer(strategy="most_frequent", keep_empty_features=True))]
        if self.categories == "one_hot":
            codes = [np.arange(len(seen), dtype=np.float64) for seen in self.levels.values()]
            one_hot = OneHotEncoder(
                categories=codes, handle_unknown="ignore", sparse_output=self.is_sparse
            )
            categories.append(("one_hot", one_hot))
        positions, n_numbers = list(range(len(self.columns))), len(self.numbers)
        return ColumnTransformer(
            [
                ("numbers", Pipeline(numbers), positions[:n_numbers]),
                ("categories", Pipeline(categories), positions[n_numbers:]),
            ],
            sparse_threshold=float(self.is_sparse),
        )

    def _coded(self, frame: pd.DataFrame) -> np.ndarray:
        """The numbers, then each level's code: floats are far quicker to encode than text."""
        numbers = frame[self.numbers].to_numpy(np.float64)
        return np.column_stack([numbers, *(self._codes(frame[name]) for name in self.levels)])

    def _codes(self, column: pd.Series) -> np.ndarray:
        known = pd.Index(self.levels[str(column.name)]).get_indexer(column.cat.categories)
        return np.append(known, np.nan)[column.cat.codes]  # a blank's code is -1

    def _one_hot_width(self) -> int:
        width = len(self.numbers) + sum(map(len, self.levels.values()))
        if width > MAX_ONE_HOT_WIDTH:
            widest = max(self.levels, key=lambda name: len(self.levels[name]))
            raise UserError(
                f"One-hot encoding would make {width:,} columns, and the limit is"
                f" {MAX_ONE_HOT_WIDTH:,}: '{widest}' has {len(self.levels[widest]):,} values."
                " Drop it with dataset.drop, or use model=boosting."
            )
        return width


def _levels(column: pd.Series) -> list[Any]:
    seen = sorted(column.cat.remove_unused_categories().cat.categories.tolist())
    return seen or [""]  # an encoder needs one level, even for a column of blanks
