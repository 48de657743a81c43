"""From feature columns to what an estimator takes, by statistics of the training rows alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gradlab.data.skew import Bend, learn_shape
from gradlab.data.values.cells import NONE_WORDS
from gradlab.errors import UserError
from gradlab.models.levels import UNSEEN, codes_of, levels_of

MAX_ONE_HOT_WIDTH = 250_000
DENSE_CELLS = 5_000_000  # a larger matrix that is mostly one-hot zeros is kept sparse
BLANK_LEVEL = "(blank)"


@dataclass
class Encoder:
    """Its fields are plain values, so it is stored as JSON."""

    categories: str  # one_hot, ordinal, or native: numbers, blanks and categories as they are
    columns: list[str]
    levels: dict[str, list[str]]  # of each category column, as seen in training
    is_sparse: bool = False
    fill: list[float] = field(default_factory=list)  # for the blanks of each number column
    mean: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    blank_as: dict[str, str] = field(default_factory=dict)  # the level that a column's blanks take
    # Of each number column, and of the skewed ones, if they are tamed.
    bounds: list[tuple[float, float]] = field(default_factory=list)
    bends: dict[str, Bend] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.bends = {name: Bend(*bend) for name, bend in self.bends.items()}  # JSON has only lists
        # In format 1, `fill` goes on with the code of each category column's commonest level.
        self.fill, codes = self.fill[: len(self.numbers)], self.fill[len(self.numbers) :]
        for name, code in zip(self.levels, codes, strict=False):
            self.blank_as[name] = self.levels[name][int(code)]

    @classmethod
    def fit(
        cls,
        train: pd.DataFrame,
        categories: str,
        impute: str | None,
        scale: bool,
        tame: bool = False,
    ) -> Self:
        encoder = cls(categories, list(train.columns), {})
        for name in train.select_dtypes("category"):
            encoder._learn_levels(name, train[name])
        for name in encoder.numbers if tame else ():
            bounds, bend = learn_shape(train[name].to_numpy(np.float64))
            encoder.bounds.append(bounds)
            if bend:
                encoder.bends[name] = bend
        if categories == "one_hot":
            width = encoder._one_hot_width()
            encoder.is_sparse = width > 2 * train.shape[1] and width * len(train) > DENSE_CELLS
        if categories != "native" and encoder.numbers:
            # These take a tenth of a second to import, which trees and `predict` are spared.
            from sklearn.impute import SimpleImputer
            from sklearn.preprocessing import StandardScaler

            imputer = SimpleImputer(strategy=impute, copy=False, keep_empty_features=True)
            numbers = imputer.fit_transform(train[encoder.numbers].to_numpy(np.float64, copy=True))
            encoder.fill = imputer.statistics_.tolist()
            if scale:
                if encoder.bends:
                    numbers = np.column_stack([numbers, *encoder._bent(numbers)])
                scaler = StandardScaler().fit(numbers)
                encoder.mean, encoder.scale = scaler.mean_.tolist(), scaler.scale_.tolist()
        return encoder

    @property
    def numbers(self) -> list[str]:
        return [name for name in self.columns if name not in self.levels]

    @property
    def output_names(self) -> list[str]:
        if self.categories == "native":
            return self.columns
        numbers = self.numbers + [f"{name} (bend)" for name in self.bends]
        if self.categories == "ordinal":
            return [*numbers, *self.levels]
        one_hot = [f"{name} = {level}" for name, seen in self.levels.items() for level in seen]
        return numbers + one_hot

    @property
    def sources(self) -> list[str]:
        """The feature that each encoded column comes from."""
        if self.categories == "native":
            return self.columns
        one_hot = [name for name, seen in self.levels.items() for _ in seen]
        coded = one_hot if self.categories == "one_hot" else self.levels
        return [*self.numbers, *self.bends, *coded]

    def transform(self, frame: pd.DataFrame) -> Any:
        if self.categories == "native":
            # Estimators match levels by value, and must not learn which others the file holds.
            kept = {n: self._labels(frame[n]).cat.remove_unused_categories() for n in self.levels}
            floats = {name: frame[name].astype(np.float64) for name in self.numbers}
            return pd.DataFrame(floats | kept, columns=self.columns, copy=False)
        n_numbers = len(self.numbers) + len(self.bends)
        matrix = np.zeros((len(frame), n_numbers if self.is_sparse else len(self.output_names)))
        numbers, plain = matrix[:, :n_numbers], matrix[:, : len(self.numbers)]
        plain[:] = frame[self.numbers].to_numpy(np.float64)
        np.copyto(plain, self.fill, where=np.isnan(plain))
        if self.bounds:
            np.clip(plain, *np.transpose(self.bounds), out=plain)
        for at, bent in enumerate(self._bent(plain), len(self.numbers)):
            matrix[:, at] = bent
        if self.scale:
            numbers -= self.mean
            numbers /= self.scale
        if self.is_sparse:
            blocks = [self._one_hot(frame[name]) for name in self.levels]
            return sparse.hstack([sparse.csr_matrix(numbers), *blocks], format="csr")
        start = n_numbers
        for name, levels in self.levels.items():
            codes = self._codes(frame[name])
            if self.categories == "ordinal":
                matrix[:, start] = np.maximum(codes, -1)
                start += 1
            else:
                rows = np.flatnonzero(codes >= 0)
                matrix[:, start:][rows, codes[rows]] = 1
                start += len(levels)
        return matrix

    def count_unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        return {name: int((self._codes(frame[name]) == UNSEEN).sum()) for name in self.levels}

    def _bent(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        for at, name in enumerate(self.numbers):
            if name in self.bends:
                yield self.bends[name].of(numbers[:, at])

    def _learn_levels(self, name: str, column: pd.Series) -> None:
        self.levels[name] = levels = levels_of(column).tolist()
        if not column.hasnans:
            # Then a blank to come is most likely one of these words, as pandas.read_csv reads it.
            if words := sorted(NONE_WORDS.intersection(levels)):
                self.blank_as[name] = max(words, key=lambda word: (column == word).sum())
        elif self.categories != "native":
            self.blank_as[name] = BLANK_LEVEL
            self.levels[name] = sorted({*levels, BLANK_LEVEL})

    def _labels(self, column: pd.Series) -> pd.Series:
        """With blanks as training had them. A word such as None that it never saw is a blank."""
        name, labels = str(column.name), column.cat.categories
        if unseen := [w for w in NONE_WORDS if w in labels and w not in self.levels[name]]:
            column = column.cat.remove_categories(unseen)
        if (level := self.blank_as.get(name)) is None or not column.hasnans:
            return column
        return (column if level in labels else column.cat.add_categories(level)).fillna(level)

    def _codes(self, column: pd.Series) -> np.ndarray:
        return codes_of(self._labels(column), np.array(self.levels[str(column.name)], object))

    def _one_hot(self, column: pd.Series) -> sparse.csr_matrix:
        codes = self._codes(column)
        rows, shape = np.flatnonzero(codes >= 0), (len(codes), len(self.levels[str(column.name)]))
        return sparse.csr_matrix((np.ones(len(rows)), (rows, codes[rows])), shape)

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
